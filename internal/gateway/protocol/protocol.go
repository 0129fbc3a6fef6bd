// Package protocol says what the gateway needs of a model API. Each package below it speaks one. No code outside them
// names a provider's members, headers or paths.
//
// A reply's text goes on as the provider wrote it. The calls of a stream are written anew from what the gateway read,
// so that no SDK can put them together in another way. A reply that the gateway itself could read in two ways is an error.
package protocol

import (
	"errors"
	"net/http"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol is one model API.
type Protocol interface {
	// Request reads the settings that only this protocol has. RequestReader adds the rest.
	Request(Body) Request
	Conversation(Body) ([]tools.Message, error)

	// Further changes the settings that only this protocol has, for a further sample. Resample changes the rest.
	Further(Body, Witness) Body
	// Authorize sets the header in which the provider expects a key.
	Authorize(header http.Header, key string)

	// Read reads a reply that is not streamed.
	Read(body []byte, into *Reply) error
	// NewStream starts to read one that is.
	NewStream(into *Reply) Stream

	// Say returns an ordinary reply of plain text, to stand in place of another.
	Say(inPlaceOf *Reply, text string) []byte
	ErrorBody(*Problem) []byte
	ErrorEvent(*Problem) Event
}

// OpenAI is what OpenAI's two protocols have in common.
type OpenAI struct{}

// Authorize implements Protocol.
func (OpenAI) Authorize(header http.Header, key string) { header.Set("Authorization", "Bearer "+key) }

// ErrorBody implements Protocol.
func (OpenAI) ErrorBody(problem *Problem) []byte {
	return Encode(Object{"error": problem.OpenAIObject()})
}

// Request is the part of a request that bears on whether its turn can be voted on.
type Request struct {
	Offers []tools.Offer
	// Model is empty if the body names none.
	Model    string
	Streamed bool
	// MayAddTools is true if the protocol lets a conversation offer further tools midway.
	MayAddTools bool
	// Unvotable names a setting under which no vote is possible, and says why. It is empty if there is none.
	Unvotable string
	// Chained names the setting by which the provider keeps the earlier turns, if there is one.
	Chained string
	// SilentLimit is a number of output tokens at which a server may cut a reply off without saying so, or else 0.
	SilentLimit float64
	// Refusal is set if the request is to be refused whatever it offers. Only its message and details count.
	Refusal *Problem
}

// Stream reads a streamed reply, one event at a time. It adds the events that the agent is to get to the reply's
// recording. Up to the first Withheld event, it adds each one at once.
type Stream interface {
	Add(Event) (Kind, error)
	// End completes the reply and its recording, or returns ErrEndedEarly.
	End() error
	// Pulse returns an event that says nothing, to keep a client waiting. If begun is true, the client has the events
	// before the first Withheld one. Otherwise it has at most the one that opens the stream.
	Pulse(begun bool) Event
	// Say returns the events of an ordinary reply of plain text. begun is as for Pulse.
	Say(text string, begun bool) []Event
}

// Kind says what an event is to the gateway.
type Kind int

// The kinds of event.
const (
	// Idle only keeps the connection alive, and shows no progress.
	Idle Kind = iota
	// Passable is text, reasoning or progress. It can go out before the verdict.
	Passable
	// Withheld is part of a call or of the reply's end. It waits for the verdict, and so does all that follows it.
	Withheld
	// Last is Withheld, and ends the reply.
	Last
	// Failure is the provider's own error. It carries no call, and is not recorded.
	Failure
)

// ErrEndedEarly means that a reply broke off, or that its stream stopped with an error that carries a call.
var ErrEndedEarly = errors.New("the response ended before the reply did")
