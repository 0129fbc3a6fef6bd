package responses

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type event struct {
	Type           string              `json:"type"`
	SequenceNumber int                 `json:"sequence_number"`
	Response       *response           `json:"response"`
	OutputIndex    *int                `json:"output_index"`
	ItemID         string              `json:"item_id"`
	Item           jsontext.Value      `json:"item"`
	Error          jsontext.Value      `json:"error"`
	Name           string              `json:"name"`
	Delta          protocol.Arguments  `json:"delta"`
	Arguments      *protocol.Arguments `json:"arguments"`
	Input          *protocol.Arguments `json:"input"`
}

// stream checks that a reply tells one story. It gives each call up to four times: in pieces, as whole arguments,
// as a finished item and in the final response. Different SDKs act on different ones.
type stream struct {
	head, final *response
	items       []*streamedItem
	byID        map[string]*streamedItem
	withholding bool
	sequence    int // of the last event that was not withheld
}

type streamedItem struct {
	added, done *item
	raw         jsontext.Value // the latest that it was sent whole
	pieces      strings.Builder
	wholes      []protocol.Arguments
	// These say which of its events came before the first that was withheld.
	addedPassed, donePassed bool
}

// NewStream implements protocol.Protocol.
func (Protocol) NewStream() protocol.Stream {
	return &stream{head: &response{}, byID: map[string]*streamedItem{}}
}

var errTwoStories = errors.New("its events disagree about a call, so SDKs would read it differently")

func (s *stream) Add(raw protocol.Event) (protocol.Kind, error) {
	if strings.TrimSpace(raw.Data) == "[DONE]" {
		return protocol.Last, nil
	}
	e, err := protocol.ReadReply[event]([]byte(raw.Data))
	if err != nil {
		return 0, err
	}
	if e.Type == "" && (raw.Name == "" || raw.Name == "error") && protocol.IsSet(e.Error) {
		return protocol.Failure, nil
	}
	if err := raw.CheckName(e.Type); err != nil {
		return 0, err
	}
	kind, err := s.add(e)
	if s.withholding {
		return max(kind, protocol.Withheld), err
	}
	s.sequence = e.SequenceNumber
	return kind, err
}

func (s *stream) add(e *event) (protocol.Kind, error) {
	name := strings.TrimPrefix(e.Type, "response.")
	if name == "completed" || name == "incomplete" {
		s.final, s.withholding = e.Response, true
		return protocol.Last, nil
	}
	if e.Response != nil {
		if s.head = e.Response; len(e.Response.reply().Calls) > 0 {
			return 0, errTwoStories
		}
	}
	switch {
	case name == "output_item.added" || name == "output_item.done":
		return protocol.Quiet, s.addItem(e, name == "output_item.done")
	case protocol.IsSet(e.Item):
		return 0, errors.New("an event of an unknown type carries an item")
	case name == "error" || name == "failed":
		return protocol.Failure, nil
	case strings.HasPrefix(name, "function_call_arguments.") || strings.HasPrefix(name, "custom_tool_call_input."):
		return protocol.Withheld, s.addArguments(e)
	case strings.HasSuffix(name, ".delta") && e.Delta != "":
		return protocol.Text, nil
	}
	return protocol.Quiet, nil
}

// find returns the item that an event is about, or nil. SDKs go by its index or by its id, so the two must agree.
func (s *stream) find(index *int, id string) (*streamedItem, error) {
	byID := s.byID[id]
	switch {
	case index == nil:
		return byID, nil
	case *index == len(s.items) && byID == nil:
		return nil, nil
	case *index < 0 || *index >= len(s.items) || byID != nil && byID != s.items[*index]:
		return nil, errTwoStories
	}
	return s.items[*index], nil
}

func (s *stream) addItem(e *event, done bool) error {
	sent, err := protocol.ReadReply[item](e.Item)
	if err != nil {
		return err
	}
	id := sent.key()
	known, err := s.find(e.OutputIndex, id)
	if err != nil || known != nil && (!done || known.done != nil) {
		return errTwoStories
	}
	s.withholding = s.withholding || sent.mayBeCall()
	if known == nil {
		known = &streamedItem{added: sent, addedPassed: !s.withholding}
		if s.items = append(s.items, known); id != "" {
			s.byID[id] = known
		}
	}
	if known.raw = e.Item; done {
		known.done, known.donePassed = sent, !s.withholding
	}
	return nil
}

func (s *stream) addArguments(e *event) error {
	it, err := s.find(e.OutputIndex, e.ItemID)
	if err != nil || it == nil || !it.added.mayBeCall() || it.done != nil || e.Name != "" && e.Name != it.added.Name {
		return errTwoStories
	}
	if e.ItemID != "" && it.added.ID != "" && e.ItemID != it.added.ID && e.ItemID != it.added.CallID {
		return errTwoStories
	}
	it.pieces.WriteString(string(e.Delta))
	for _, whole := range []*protocol.Arguments{e.Arguments, e.Input} {
		if whole != nil {
			it.wholes = append(it.wholes, *whole)
		}
	}
	return nil
}

// finished returns the item as its last event gave it, if its earlier events agree.
func (it *streamedItem) finished() (*item, error) {
	if it.done == nil {
		last := *it.added
		last.Arguments, last.Input = last.Arguments+protocol.Arguments(it.pieces.String()), last.Input+protocol.Arguments(it.pieces.String())
		it.done = &last
	}
	if !it.added.mayBeCall() && !it.done.mayBeCall() {
		return it.done, nil
	}
	start, whole := it.added.text(), it.done.text()
	tellings := it.wholes
	if pieced := start + protocol.Arguments(it.pieces.String()); pieced != "" {
		tellings = append(tellings, pieced)
	}
	if it.added.Type != it.done.Type || it.added.Name != it.done.Name || it.added.Namespace != it.done.Namespace ||
		start != "" && it.pieces.Len() > 0 ||
		slices.ContainsFunc(tellings, func(told protocol.Arguments) bool { return !sameArguments(string(told), string(whole)) }) {
		return nil, errTwoStories
	}
	return it.done, nil
}

func sameArguments(a, b string) bool {
	return a == b || match.Of(a, pb.ValueMatch_VALUE_MATCH_JSON).Key == match.Of(b, pb.ValueMatch_VALUE_MATCH_JSON).Key
}

func sameCall(a, b tools.Call) bool {
	return a.Name == b.Name && a.Namespace == b.Namespace && a.UnknownKind == b.UnknownKind && sameArguments(a.Arguments, b.Arguments)
}

func (s *stream) Reply() (protocol.Reply, error) {
	if s.final == nil {
		return s.head.reply(), protocol.ErrEndedEarly
	}
	streamed := *s.final
	streamed.Output = []item{}
	for _, it := range s.items {
		finished, err := it.finished()
		if err != nil {
			return s.final.reply(), err
		}
		streamed.Output = append(streamed.Output, *finished)
	}
	// Some servers give their items only as events, and some only in the final response.
	final, pieced := s.final.reply(), streamed.reply()
	switch {
	case len(s.final.Output) == 0:
		return pieced, nil
	case len(pieced.Calls) > 0 && !slices.EqualFunc(pieced.Calls, final.Calls, sameCall):
		return final, errTwoStories
	}
	return final, nil
}
