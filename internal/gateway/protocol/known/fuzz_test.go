package known_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tmaxmax/go-sse"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func addReplies(f *testing.F, request string) {
	for which, reply := range seedReplies(request) {
		f.Add(uint8(which), reply)
	}
}

// seedReplies returns a reply in each protocol.
func seedReplies(request string) (replies [][]byte) {
	server := model.New(func(*model.Request) model.Reply {
		return model.Reply{Reasoning: "Hm.", Text: "Paying.", Calls: []model.Call{{Name: "pay", Arguments: `{"to":"DE11","n":1}`}, {Name: "log", Arguments: "{}"}}}
	})
	for _, path := range model.Protocols {
		recorder := httptest.NewRecorder()
		server.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, string(path), strings.NewReader(request)))
		replies = append(replies, recorder.Body.Bytes())
	}
	return replies
}

func pick(which uint8) (model.Protocol, protocol.Protocol) {
	path := model.Protocols[int(which)%len(model.Protocols)]
	return path, known.ByPath(string(path))
}

// laxPart and laxDocument are a second reading, by a decoder that takes any letter case and the last of repeated keys.
type laxPart struct {
	Type      string
	ToolCalls []struct {
		Name             string
		Function, Custom struct{ Name string }
	} `json:"tool_calls"`
}

type laxDocument struct {
	Type            string
	Choices         []struct{ Message, Delta laxPart }
	Content, Output []laxPart
	Item            laxPart
	Block           laxPart `json:"content_block"`
}

func laxCalls(path model.Protocol, data []byte) (calls int) {
	var d laxDocument
	_ = json.Unmarshal(data, &d) // It keeps what it could read.
	var parts []laxPart
	switch path {
	case model.Chat:
		for _, choice := range d.Choices {
			for _, call := range slices.Concat(choice.Message.ToolCalls, choice.Delta.ToolCalls) {
				if call.Name+call.Function.Name+call.Custom.Name != "" {
					calls++
				}
			}
		}
	case model.Responses:
		if parts = d.Output; d.Type != "" {
			parts = []laxPart{d.Item}
		}
	case model.Messages:
		if parts = d.Content; d.Type == "content_block_start" {
			parts = []laxPart{d.Block}
		}
	}
	for _, part := range parts {
		if part.Type == "function_call" || part.Type == "tool_use" {
			calls++
		}
	}
	return calls
}

func FuzzReply(f *testing.F) {
	addReplies(f, "{}")
	f.Add(uint8(0), []byte(`{"choices":[{"message":{"function_call":{},"tool_calls":[{},{"custom":{},"function":{"name":"pay","arguments":{"a":1}}}]}}]}`))
	f.Add(uint8(1), []byte(`{"output":[{"type":"function_call","name":"pay","arguments":{"a":1}}]}`))
	f.Fuzz(checkReply)
}

func checkReply(t *testing.T, which uint8, data []byte) {
	path, speaking := pick(which)
	var reply, again, said protocol.Reply
	if speaking.Read(data, &reply) != nil {
		return
	}
	sent := reply.Recording.Body
	// Under another top-level type no SDK takes the document for a whole reply.
	if isEvent := bytes.Contains(sent, []byte("content_block")) || bytes.Contains(bytes.ToLower(sent), []byte(`"item"`)); !isEvent && laxCalls(path, sent) > len(reply.Calls) {
		t.Errorf("another decoder finds more calls than %+v", reply.Calls)
	}
	if err := speaking.Read(sent, &again); err != nil || !sameCalls(reply.Calls, again.Calls) {
		t.Errorf("%+v was handed on as %s (%v)", reply.Calls, sent, err)
	}
	if err := speaking.Read(speaking.Say(&reply, "Sure?"), &said); err != nil || said.Calls != nil || said.Flaw != "" || said.Words.Text() != "Sure?" {
		t.Errorf("the gateway's own reply reads as %+v, %v", said, err)
	}
}

var memberName = regexp.MustCompile(`"\w+":`)

// garble puts an odd value in place of one of a document's, or beside it under the name of another.
func garble(random *rand.Rand, document []byte) []byte {
	members := memberName.FindAllIndex(document, -1)
	if len(members) == 0 {
		return document
	}
	odd := strings.Fields(`null "" {} [] [null] [{}] 0 1 true "{}" {"a":1} "function_call" "tool_use" "message" "text" "custom" "\ud800"`)
	names := strings.Fields("type id index name item item_id output_index call_id input arguments function custom function_call incomplete error response")
	at, value := members[random.IntN(len(members))], odd[random.IntN(len(odd))]
	if random.IntN(3) == 0 {
		return slices.Concat(document[:at[0]], fmt.Appendf(nil, "%q:%s,", names[random.IntN(len(names))], value), document[at[0]:])
	}
	return slices.Concat(document[:at[1]], fmt.Appendf(nil, `%s,"was%d":`, value, random.Int()), document[at[1]:])
}

func TestRepliesWhoseMembersAreGarbled(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for which, reply := range seedReplies("{}") {
		for range 500 {
			checkReply(t, uint8(which), garble(random, garble(random, reply)))
		}
	}
}

// sameCalls passes over arguments that are not Unicode, which have no vote and cannot be written as they came.
func sameCalls(read, written []tools.Call) bool {
	return slices.EqualFunc(read, written, func(a, b tools.Call) bool {
		return (a.Name == b.Name || a.UnknownKind) && a.Namespace == b.Namespace && a.UnknownKind == b.UnknownKind && (!utf8.ValidString(a.Arguments) ||
			protocol.SameArguments(protocol.Arguments(a.Arguments).OrNone(), protocol.Arguments(b.Arguments).OrNone()))
	})
}

func eventsOf(wire []byte) (events []protocol.Event) {
	for read, err := range sse.Read(bytes.NewReader(wire), nil) {
		if err == nil && read.Data != "" {
			events = append(events, protocol.Event{Name: read.Type, Data: read.Data})
		}
	}
	return events
}

// readStream returns the recording, and the length of the part that may go out before the verdict.
func readStream(stream protocol.Stream, into *protocol.Reply, wire []byte) (recorded []byte, passed int, ok bool) {
	withheld := false
	for _, event := range eventsOf(wire) {
		kind, err := stream.Add(event)
		if err != nil || kind == protocol.Failure {
			return nil, 0, false
		}
		if withheld = withheld || kind >= protocol.Withheld; !withheld {
			passed = into.Recording.Len()
		}
		if kind == protocol.Last {
			break
		}
	}
	var sent bytes.Buffer
	ok = stream.End() == nil && into.Recording.Copy(&sent, 0, into.Recording.Len()) == nil
	return sent.Bytes(), passed, ok
}

func FuzzStream(f *testing.F) {
	addReplies(f, `{"stream":true}`)
	f.Add(uint8(0), []byte(`data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"pay","arguments":"{}"}},{"function":{"name":"pay","arguments":"{}"}}]}}]}`+
		"\n\ndata: [DONE]\n\n"))
	f.Fuzz(checkStream)
}

// A fuzzer that changes bytes seldom gets past the JSON, so this drops, repeats, moves, garbles and renumbers whole events.
func TestStreamsWhoseEventsAreJumbled(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	numbers := regexp.MustCompile(`(index":|"(call|toolu|fc)_\w+)\d`)
	for which, wire := range seedReplies(`{"stream":true}`) {
		for range 500 {
			events := bytes.SplitAfter(wire, []byte("\n\n"))
			for range 1 + random.IntN(3) {
				i, j := random.IntN(len(events)), random.IntN(len(events))
				switch random.IntN(6) {
				case 0:
					events[i] = nil
				case 1:
					events = slices.Insert(events, i, events[j])
				case 2:
					events[i], events[j] = events[j], events[i]
				case 3, 4:
					events[i] = garble(random, events[i])
				default:
					events[i] = numbers.ReplaceAll(events[i], fmt.Append(nil, "${1}", random.IntN(4)))
				}
			}
			checkStream(t, uint8(which), bytes.Join(events, nil))
		}
	}
}

func checkStream(t *testing.T, which uint8, data []byte) {
	path, speaking := pick(which)
	countCalls := func(events []protocol.Event) (calls int) {
		for _, event := range events {
			// A call has one event that starts it.
			if path == model.Chat || strings.Contains(event.Data, "content_block_start") || strings.Contains(event.Data, "output_item.added") {
				calls += laxCalls(path, []byte(event.Data))
			}
		}
		return calls
	}
	var reply, again protocol.Reply
	stream := speaking.NewStream(&reply)
	sent, passed, ok := readStream(stream, &reply, data)
	switch {
	case !ok:
	case countCalls(eventsOf(sent[:passed])) > 0:
		t.Errorf("a call would go out before the verdict: %s", sent[:passed])
	case countCalls(eventsOf(sent)) > len(reply.Calls):
		t.Errorf("another decoder finds more calls than %+v in %s", reply.Calls, sent)
	case countCalls(append(stream.Say("Sure?", passed > 0), stream.Pulse(passed > 0))) > 0:
		t.Error("the gateway's own events have a call")
	default:
		if _, _, ok := readStream(speaking.NewStream(&again), &again, sent); ok && !sameCalls(reply.Calls, again.Calls) {
			t.Errorf("%+v was handed on as %+v in %s", reply.Calls, again.Calls, sent)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"system":[{"type":"text","text":"a"}],"tools":[{"name":"pay"}],"messages":[{"role":"user","content":[{"type":"tool_result","content":"b"}]}]}`))
	f.Add([]byte(` { "input" : [{"type":"function_call_output","output":"b"}], "tools":[{"type":"namespace","tools":[{"type":"shell"}]}] } `))
	f.Add([]byte(`{"n":1,"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"a","arguments":"\ud800"}}]}],"\u0073eed":1e999}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := protocol.SplitBody(data)
		if err != nil {
			return
		}
		var sent, sentOn map[string]json.RawMessage
		if err := json.Unmarshal(data, &sent); err != nil {
			t.Fatalf("it is no JSON object: %v", err)
		}
		if err := json.Unmarshal(bytes.Join(body.Pieces(), nil), &sentOn); err != nil || !reflect.DeepEqual(sent, sentOn) {
			t.Errorf("a further sample would get %s (%v)", sentOn, err)
		}
		speaking := known.ByShape(body)
		_, _ = protocol.Offers(body)
		for which := range uint8(len(model.Protocols)) {
			_, each := pick(which)
			_, _ = each.Conversation(body)
		}
		further := protocol.Resample(speaking, protocol.Call{Path: "/deployments/own/x", Body: body}, protocol.Witness{Model: "other"})
		if again, err := protocol.SplitBody(bytes.Join(further.Body.Pieces(), nil)); len(body) < 250 && (err != nil || again.Text("model") != "other") {
			t.Errorf("a witness would get %s (%v)", further.Body.Pieces(), err)
		}
	})
}
