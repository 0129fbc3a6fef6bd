// Package scriptedmodel is a model server whose replies come from a function. It speaks Chat Completions, Responses
// and Anthropic's Messages, streamed and not, in the shapes that the providers' SDKs expect.
//
// It shares no code with the gateway, so that a mistake in one shows against the other.
//
//	model := scriptedmodel.New(func(r *scriptedmodel.Request) scriptedmodel.Reply {
//		if len(r.Results()) == 0 {
//			return scriptedmodel.Calling("refund", `{"order_id": "A-17"}`)
//		}
//		return scriptedmodel.Reply{Text: "Done."}
//	})
//	server := httptest.NewServer(model) // the base URL is server.URL, with or without /v1
package scriptedmodel

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"time"
)

// Script answers one request. It is called from many goroutines at once, and may block.
type Script func(*Request) Reply

// Reply is what the model says, in no protocol's shape.
type Reply struct {
	Reasoning string // comes with a signature, as state that only this model can take back
	Text      string
	Calls     []Call
	Stop      Stop

	ID       string // unique unless set
	CallID   string // of the first call, unique unless set
	NoTokens bool   // the usage is zero, as a cache reports it
	Header   http.Header

	// Delay passes before the first byte.
	Delay time.Duration
	// Pause, if set, stops a stream after its text until the channel is closed.
	Pause <-chan struct{}

	// A Status other than 0 and 200 makes the reply an error.
	Status int
	// Raw, if set, is the whole body. It is a stream if the request asked for one and Status is not set.
	Raw string
}

// Call is a tool call. Its arguments are JSON.
type Call struct{ Name, Arguments string }

// Calling returns a reply that makes one call.
func Calling(name, arguments string) Reply { return Reply{Calls: []Call{{name, arguments}}} }

// Stop says why a reply ended.
type Stop int

// The reasons. Each protocol has its own words for them.
const (
	Finished Stop = iota
	CutOff
	Filtered
)

// The usage of every reply.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// Server is an http.Handler.
type Server struct {
	script Script
	name   string // keeps its ids apart from those of other servers
	calls  atomic.Int64
}

// New returns a server that follows a script.
func New(script Script) *Server { return &Server{script: script, name: rand.Text()[:8]} }

// Calls returns how many turns it has been asked for.
func (s *Server) Calls() int { return int(s.calls.Load()) }

type object = map[string]any

// event is a server-sent event. Its data is a string or an object. One with no data marks where a stream may pause.
type event struct {
	name string
	data any
}

func named(name string, data object) event {
	data["type"] = name
	return event{name, data}
}

// speech is a reply with all that a protocol needs to spell it.
type speech struct {
	Reply
	model  string
	serial string
}

func (s speech) id(prefix string) string { return cmp.Or(s.ID, s.partID(prefix, 0)) }

func (s speech) partID(prefix string, part int) string {
	return fmt.Sprintf("%s%s%02d", prefix, s.serial, part)
}

func (s speech) callID(prefix string, index int) string {
	if index == 0 && s.CallID != "" {
		return s.CallID
	}
	return s.partID(prefix, index)
}

func (s speech) tokens() (input, output int) {
	if s.NoTokens {
		return 0, 0
	}
	return InputTokens, OutputTokens
}

// pieces splits a text as a stream delivers it.
func pieces(text string) []string {
	const length = 12
	var split []string
	for runes := []rune(text); len(runes) > 0; runes = runes[min(length, len(runes)):] {
		split = append(split, string(runes[:min(length, len(runes))]))
	}
	return split
}

var speakers = map[Protocol]struct {
	whole  func(speech) object
	events func(speech) []event
}{
	Chat:      {chatCompletion, chatEvents},
	Responses: {response, responseEvents},
	Messages:  {message, messageEvents},
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	request, err := readRequest(r)
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	request.Number = int(s.calls.Add(1))
	said := speech{s.script(request), request.Model, fmt.Sprintf("%s%08d", s.name, request.Number)}
	select {
	case <-time.After(said.Delay):
	case <-r.Context().Done():
		return
	}
	if request.Stream && said.Status == 0 {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	maps.Copy(w.Header(), said.Header)
	switch status := cmp.Or(said.Status, http.StatusOK); {
	case said.Raw != "":
		w.WriteHeader(status)
		fmt.Fprint(w, said.Raw)
	case status != http.StatusOK:
		writeError(w, status, cmp.Or(said.Text, http.StatusText(status)))
	case request.Stream:
		writeEvents(w, r, speakers[request.Protocol].events(said), said.Pause)
	default:
		fmt.Fprint(w, encode(speakers[request.Protocol].whole(said)))
	}
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprint(w, encode(object{"type": "error", "error": object{"type": "scripted_error", "message": message}}))
}

func writeEvents(w http.ResponseWriter, r *http.Request, events []event, pause <-chan struct{}) {
	for _, e := range events {
		if e.name != "" {
			fmt.Fprintf(w, "event: %s\n", e.name)
		}
		if e.data != nil {
			fmt.Fprintf(w, "data: %s\n\n", encode(e.data))
		}
		_ = http.NewResponseController(w).Flush() // A caller that has left is no fault.
		if e.data == nil && pause != nil {
			select {
			case <-pause:
			case <-r.Context().Done():
				return
			}
		}
	}
}

func encode(data any) string {
	if text, ok := data.(string); ok {
		return text
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		panic(fmt.Errorf("the script's reply cannot be written: %w", err))
	}
	return string(encoded)
}
