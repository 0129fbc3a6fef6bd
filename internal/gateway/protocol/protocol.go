// Package protocol says what the gateway needs of a model API. Each package below it speaks one.
//
// A reply is read to learn what it asks for, and is never rebuilt: what the agent gets is the provider's own bytes.
// So a reply that an SDK could read in another way than the gateway does is an error.
package protocol

import (
	"errors"
	"maps"
	"net/http"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Protocol is one model API.
type Protocol interface {
	// Request reads what must be known before a request is sent on.
	// It leaves the conversation unread, unless MayAddTools is true.
	Request(Body) (Request, error)
	// MayAddTools is a quick test for a conversation that offers further tools midway.
	MayAddTools(Body) bool
	Conversation(Body) ([]tools.Message, error)

	// Reply reads a reply that is not streamed.
	Reply(body []byte) (Reply, error)
	// NewStream starts to read one that is.
	NewStream() Stream

	// Say returns an ordinary reply of plain text, to stand in place of another.
	Say(inPlaceOf Reply, text string) []byte
	ErrorBody(Problem) []byte
	ErrorEvent(Problem) Event
	// Authorize sets the header in which the provider expects a key.
	Authorize(header http.Header, key string)
}

// Request is the part of a request that bears on whether its turn can be voted on.
type Request struct {
	Offers []tools.Offer
	// Unvotable names a setting under which no vote is possible, and says why. It is empty if there is none.
	Unvotable string
	// Chained is true if earlier turns are kept by the provider, under the id of its last reply.
	Chained bool
	// SilentLimit is a number of output tokens at which a server may cut a reply off without saying so, or else 0.
	SilentLimit uint64
	// Refusal is set if the request is to be refused whatever it offers. Its details are those for the error.
	Refusal *Problem
}

// Stream reads a streamed reply, one event at a time.
type Stream interface {
	Add(Event) (Kind, error)
	// Reply returns what the events add up to, or ErrEndedEarly.
	Reply() (Reply, error)
	// Say returns the events of an ordinary reply of plain text. If begun is true they carry on from the
	// events that came before the first Withheld one, which the agent already has.
	Say(text string, begun bool) []Event
}

// Kind says what an event is to the gateway.
type Kind int

// The kinds of event.
const (
	// Quiet says nothing that another reply could contradict.
	Quiet Kind = iota
	// Text is the model's words or reasoning.
	Text
	// Withheld is part of a call or of the reply's end. It waits for the verdict, and so does all that follows it.
	Withheld
	// Last is Withheld, and ends the reply.
	Last
	// Failure is the provider's own error. It carries no call.
	Failure
)

// ErrEndedEarly means that a stream stopped before it said how the reply ended.
var ErrEndedEarly = errors.New("the stream ended before the reply did")

// Problem is an error of the gateway's own.
type Problem struct {
	Code, Message string
	// Final is true if sending the request again cannot help.
	Final bool
	// Details are further members of the error object.
	Details Object
}

// Object returns the error object, with the members that the SDKs of all the protocols look for.
func (p Problem) Object() Object {
	object := Object{"type": p.Code, "code": p.Code, "message": p.Message, "param": nil}
	maps.Copy(object, p.Details)
	return object
}
