package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// The codes of the gateway's own errors.
const (
	codeHeld         = "arbiter_held"
	codeAnswered     = "arbiter_answered"
	codeDenied       = "arbiter_denied"
	codeUnvotable    = "arbiter_unvotable"
	codeBadRequest   = "arbiter_bad_request"
	codeNotFound     = "arbiter_not_found"
	codeUnauthorized = "arbiter_unauthorized"
	codeTooLarge     = "arbiter_too_large"
	codeOverloaded   = "arbiter_overloaded"
	codeUpstream     = "arbiter_upstream_failed"
	codeUnanswered   = "arbiter_too_few_answers"
	codeUnavailable  = "arbiter_unavailable"
	codeInternal     = "arbiter_internal"
)

func newProblem(status int, code, format string, args ...any) *protocol.Problem {
	p := &protocol.Problem{Status: status, Code: code, Message: "arbiterd: " + fmt.Sprintf(format, args...)}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		p.RetryAfter = time.Second
	} else {
		p.Final = status < http.StatusInternalServerError && status != http.StatusRequestTimeout
	}
	return p
}

// refuse is the outcome of a turn that the gateway will not or cannot take.
func refuse(p *protocol.Problem) vote.Outcome {
	return vote.Outcome{Kind: metrics.TurnRefused, Problem: p}
}

func overloaded(cause string) *protocol.Problem {
	return newProblem(http.StatusTooManyRequests, codeOverloaded, "%s; try again", cause)
}

// unavailable is for what the daemon lacks at the moment, such as its store.
func unavailable(cause string) *protocol.Problem {
	return newProblem(http.StatusServiceUnavailable, codeUnavailable, "%s; try again", cause)
}

var (
	errTooManyTurns = overloaded("this workflow has as many turns open as its share of --gateway-max-turns allows")
	errBusy         = overloaded("the memory budget, or this workflow's share of it, is in use")
	errNeverFits    = newProblem(http.StatusRequestEntityTooLarge, codeTooLarge, "this turn needs more memory than --memory-budget allows")
	errStoreDown    = unavailable("the gateway's store does not answer")
	errCompressed   = newProblem(http.StatusUnsupportedMediaType, codeBadRequest, "send the request without a Content-Encoding")

	errShuttingDown = errors.New("the daemon is shutting down")
)

func unauthorized(status int) *protocol.Problem {
	return newProblem(status, codeUnauthorized, "send a token that may use this workflow, in the header %s", TokenHeader)
}

func badRequest(err error) *protocol.Problem {
	return newProblem(http.StatusBadRequest, codeBadRequest, "the request cannot be read: %v", err)
}

func unvotable(format string, args ...any) *protocol.Problem {
	return newProblem(http.StatusBadRequest, codeUnvotable, "this request offers an effect, and cannot be voted on: "+format, args...)
}

// noMemory returns the problem for an error of the memory budget, and nil for any other.
func noMemory(err error) *protocol.Problem {
	switch {
	case errors.Is(err, memory.ErrBusy):
		return errBusy
	case errors.Is(err, memory.ErrNeverFits):
		return errNeverFits
	}
	return nil
}

// unreceived explains why a request's body could not be taken in.
func (g *Gateway) unreceived(err error) *protocol.Problem {
	switch {
	case noMemory(err) != nil:
		return noMemory(err)
	case errors.Is(err, memory.ErrTooLong):
		return newProblem(http.StatusRequestEntityTooLarge, codeTooLarge,
			"the request is longer than --gateway-request-bytes, which is %d", g.RequestBytes)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return newProblem(http.StatusRequestTimeout, codeBadRequest, "the request did not arrive whole within --transfer-timeout")
	}
	return badRequest(err)
}

// cancelled is the outcome of a turn whose context has ended.
func (t *turn) cancelled() vote.Outcome {
	if cause := context.Cause(t.ctx); errors.Is(cause, errShuttingDown) {
		return refuse(unavailable(cause.Error()))
	}
	return vote.Outcome{Kind: metrics.Abandoned, Problem: unavailable("the turn was cancelled")}
}

// upstreamFailed tells the agent that its own call failed: in the provider's words if there are any, so that its
// retries work as before. A redirect is not among them, as the agent would follow it around the gateway.
func (t *turn) upstreamFailed(first *vote.Sample) vote.Outcome {
	outcome := vote.Outcome{Kind: metrics.UpstreamFailed}
	switch failure := first.Failure; {
	case noMemory(failure.Err) != nil:
		return refuse(noMemory(failure.Err))
	case failure.Cause == metrics.Unreadable:
		// It is a habit of the server, so neither a further sample nor another try would do better.
		outcome.Problem = newProblem(http.StatusFailedDependency, codeUpstream, "the model's reply cannot be read safely: %v", failure.Err)
	case errors.Is(failure.Err, errInReply) || errors.Is(failure.Err, errInStream) || first.Recording.Status >= http.StatusBadRequest && first.Recording.Body != nil:
		outcome.Reply = &vote.Reply{Recording: first.Recording}
	default:
		outcome.Problem = newProblem(http.StatusBadGateway, codeUpstream, "the call to the model failed: %v", failure.Err)
	}
	return outcome
}

// undecided explains why a vote came to no outcome. The arbiter has logged its own errors.
func (t *turn) undecided(err error) vote.Outcome {
	unanswered, isUnanswered := errors.AsType[*vote.Unanswered](err)
	switch {
	case t.ctx.Err() != nil:
		return t.cancelled()
	case isUnanswered:
		return vote.Outcome{Kind: metrics.Unanswered, Problem: t.tooFewAnswers(unanswered)}
	case noMemory(err) != nil:
		return refuse(noMemory(err))
	case status.Code(err) == codes.ResourceExhausted:
		return refuse(overloaded("the arbiter has no room for this vote"))
	}
	return refuse(newProblem(http.StatusInternalServerError, codeInternal, "the vote could not be decided: %v", err))
}

// complaintWidth is the most characters of a provider's error that the gateway passes on.
const complaintWidth = 1000

func (t *turn) tooFewAnswers(u *vote.Unanswered) *protocol.Problem {
	said := ""
	if words := u.Failure.Words; words != "" {
		// A provider may quote the key that it refuses, and the agent must not learn a witness's.
		for _, witness := range t.workflow.Witnesses {
			if witness.Key != "" {
				words = strings.ReplaceAll(words, witness.Key, "[key]")
			}
		}
		said = " The provider said: " + printable.Clip(words, complaintWidth)
	}
	if u.Failure.Lasting {
		return newProblem(http.StatusFailedDependency, codeUpstream, "%v.%s", u, said)
	}
	p := newProblem(http.StatusServiceUnavailable, codeUnanswered, "%v; try again later.%s", u, said)
	// Once the gateway has waited in vain, an SDK's own retries would only multiply the calls to a busy provider.
	p.RetryAfter, p.Final = max(p.RetryAfter, u.Failure.RetryAfter), u.Failure.Cause == metrics.RateLimited && u.Waited
	return p
}
