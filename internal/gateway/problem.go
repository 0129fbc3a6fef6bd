package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/memory"
)

// The codes of the gateway's own errors.
const (
	codeHeld         = "arbiter_held"
	codeUnvotable    = "arbiter_unvotable"
	codeBadRequest   = "arbiter_bad_request"
	codeNotFound     = "arbiter_not_found"
	codeUnauthorized = "arbiter_unauthorized"
	codeTooLarge     = "arbiter_too_large"
	codeOverloaded   = "arbiter_overloaded"
	codeUpstream     = "arbiter_upstream_failed"
	codeUnanswered   = "arbiter_too_few_answers"
	codeInternal     = "arbiter_internal"
)

// problem is an error of the gateway's own, as the agent is to get it.
type problem struct {
	protocol.Problem
	status     int
	retryAfter string
}

func newProblem(status int, code, format string, args ...any) *problem {
	final := status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
	return &problem{status: status, Problem: protocol.Problem{Code: code, Message: "arbiterd: " + fmt.Sprintf(format, args...), Final: final}}
}

func overloaded(cause string) *problem {
	p := newProblem(http.StatusTooManyRequests, codeOverloaded, "%s; try again", cause)
	p.retryAfter = "1"
	return p
}

var (
	errTooManyTurns = overloaded("as many turns are open as --gateway-max-turns allows")
	errBusy         = overloaded("the memory budget is in use")
	errNeverFits    = newProblem(http.StatusRequestEntityTooLarge, codeTooLarge, "this turn needs more memory than --memory-budget allows")
	errPath         = newProblem(http.StatusNotFound, codeNotFound, "after the workflow, the path must end in /chat/completions, "+
		"/responses or /messages (POST). Only lists of models, embeddings and token counts pass through besides")
	errCompressed = newProblem(http.StatusUnsupportedMediaType, codeBadRequest, "send the request without a Content-Encoding")
)

func unauthorized(status int) *problem {
	return newProblem(status, codeUnauthorized, "send a token that may use this workflow, in the header %s", TokenHeader)
}

func badRequest(err error) *problem {
	return newProblem(http.StatusBadRequest, codeBadRequest, "the request cannot be read: %v", err)
}

func unvotable(format string, args ...any) *problem {
	return newProblem(http.StatusBadRequest, codeUnvotable, "this request offers an effect, and cannot be voted on: "+format, args...)
}

// refused is the problem for a request that its protocol turns away.
func refused(refusal *protocol.Problem) *problem {
	p := newProblem(http.StatusBadRequest, codeUnvotable, "%s", refusal.Message)
	p.Details = refusal.Details
	return p
}

// noMemory returns the problem for an error of the memory budget, and nil for any other.
func noMemory(err error) *problem {
	switch {
	case errors.Is(err, memory.ErrBusy):
		return errBusy
	case errors.Is(err, memory.ErrNeverFits):
		return errNeverFits
	}
	return nil
}

// unreceived explains why a request's body could not be taken in.
func (g *Gateway) unreceived(err error) *problem {
	switch {
	case noMemory(err) != nil:
		return noMemory(err)
	case errors.Is(err, errTooLong):
		return newProblem(http.StatusRequestEntityTooLarge, codeTooLarge,
			"the request is longer than --gateway-request-bytes, which is %d", g.RequestBytes)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return newProblem(http.StatusRequestTimeout, codeBadRequest, "the request did not arrive whole within --transfer-timeout")
	}
	return badRequest(err)
}
