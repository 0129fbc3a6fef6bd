package protocol

import (
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"
)

// Problem is an error of the gateway's own, as the agent is to get it.
type Problem struct {
	Status        int
	Code, Message string
	// Final is true if the agent's SDK should not send the request again.
	Final bool
	// RetryAfter is zero if there is no advice on when to try again.
	RetryAfter time.Duration
	// Details are further members of the error object.
	Details Object
}

// Object returns the error object, with the members that the SDKs of all the protocols look for.
func (p *Problem) Object() Object {
	object := Object{"type": p.Code, "code": p.Code, "message": p.Message, "param": nil}
	maps.Copy(object, p.Details)
	return object
}

// OpenAIObject gives a final problem the type that OpenAI gives its own. An error in a stream has no status, so the
// Vercel AI SDK goes by the type, and would retry one that it does not know.
func (p *Problem) OpenAIObject() Object {
	object := p.Object()
	if p.Final {
		object["type"] = "invalid_request_error"
	}
	return object
}

// Header returns the headers of the error's response.
func (p *Problem) Header() http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "X-Content-Type-Options": {"nosniff"}}
	if p.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(p.RetryAfter.Seconds()))))
	}
	if p.Final {
		header.Set(shouldRetryHeader, "false")
	}
	return header
}
