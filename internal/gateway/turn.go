package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/chat"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	"github.com/merge-arbiter/arbiterd/internal/input/enum"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// turn is one request of an agent, from its arrival to its answer.
type turn struct {
	*Gateway
	ctx     context.Context
	span    trace.Span
	request *http.Request
	agent   *answer
	memory  *account

	name        string // of the workflow
	path, query string // after the workflow
	runID       string
	// isTurn is false for a request that only passes through. Its errors take the shape of Chat Completions.
	isTurn   bool
	protocol protocol.Protocol

	// admit sets these.
	workflow Workflow
	counters *metrics.GatewayWorkflow

	// receive and inspect set these.
	header http.Header
	raw    []byte
	body   protocol.Body
	asked  protocol.Request
}

func (g *Gateway) newTurn(w http.ResponseWriter, r *http.Request) *turn {
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	t := &turn{
		Gateway: g, ctx: r.Context(), span: noop.Span{}, request: r, name: name, query: r.URL.RawQuery, runID: r.Header.Get(RunIDHeader),
		agent:  &answer{w: timedWriter{w, g.daemon.TransferTimeout}, interval: g.Keepalive},
		memory: &account{lease: g.daemon.Budget.Lease()},
	}
	// A base URL that ends in a slash leaves two of them with some SDKs.
	t.path = "/" + strings.TrimLeft(path, "/")
	t.protocol = known.ByPath(t.path)
	if t.isTurn = t.protocol != nil; !t.isTurn {
		t.protocol = chat.Protocol{}
	}
	return t
}

// gate answers a turn so that no effect call reaches the agent without a COMMIT.
func (t *turn) gate() {
	if refusal := t.receive(); refusal != nil {
		t.refuse(refusal)
		return
	}
	if refusal := t.inspect(); refusal != nil {
		t.refuse(refusal)
		return
	}
	first := &sample{}
	t.draw(t.ctx, first, t.agent)
	t.countFailure(first)
	switch {
	case t.ctx.Err() != nil:
		t.count(metrics.Abandoned)
	case t.needsVote(first):
		t.agent.flush()
		start := time.Now()
		result := t.vote(t.ctx, first)
		t.counters.AddedLatency.Observe(time.Since(start).Seconds())
		t.conclude(result)
	case first.failure != nil:
		t.failUpstream(first)
	default:
		t.count(metrics.Passed)
		t.agent.relay(first)
	}
}

// needsVote is also true of a first reply that cannot be read, as it may hold a call. A sound sample can still take
// its place, unless its text has gone out.
func (t *turn) needsVote(first *sample) bool {
	if first.failure != nil {
		return first.failure.cause == metrics.Unreadable && !first.spoke && t.checkVotable() == nil
	}
	return slices.ContainsFunc(first.reply.Calls, t.workflow.Tools.IsEffect)
}

// conclude gives the agent the result of a vote.
func (t *turn) conclude(r result) {
	t.record(r)
	if r.decision != nil {
		t.agent.label(VerdictHeader, enum.Name(r.decision.Verdict))
		t.agent.label(DecisionIDHeader, r.decision.DecisionId)
		t.agent.label(BranchesHeader, strconv.Itoa(r.branches))
		t.agent.label(TokensHeader, strconv.FormatUint(r.tokens, 10))
	}
	switch {
	case r.winner != nil:
		if r.winner.witness.IsKeyedApart() {
			r.winner.header.Del("Set-Cookie") // The agent would send it on to its own provider.
		}
		t.agent.relay(r.winner)
	case r.hold != nil:
		t.agent.label(HeldHeader, string(r.hold.reason))
		if t.workflow.OnHold == config.Ask {
			t.agent.relay(t.question(r.hold))
		} else {
			t.agent.fail(t.protocol, r.hold.problem(r.decision))
		}
	default:
		t.agent.fail(t.protocol, r.problem)
	}
}

// failUpstream tells the agent that its own call failed: in the provider's words if there are any, so that its
// retries work as before. A redirect is not among them, as the agent would follow it around the gateway.
func (t *turn) failUpstream(first *sample) {
	if refusal := noMemory(first.failure.err); refusal != nil {
		t.refuse(refusal)
		return
	}
	t.count(metrics.UpstreamFailed)
	if first.status >= http.StatusBadRequest && first.body != nil || errors.Is(first.failure.err, errInStream) {
		t.agent.relay(first)
		return
	}
	t.agent.fail(t.protocol, first.failure.problem())
}

func (f *failure) problem() *problem {
	if f.cause == metrics.Unreadable {
		return newProblem(http.StatusBadGateway, codeUpstream, "the model's reply cannot be read safely: %v", f.err)
	}
	return newProblem(http.StatusBadGateway, codeUpstream, "the call to the model failed: %v", f.err)
}

func (t *turn) refuse(p *problem) {
	if t.counters == nil {
		t.counters = t.daemon.Metrics.Workflow("none")
	}
	t.count(metrics.TurnRefused)
	if p.Code != codeUnauthorized { // Admit has logged that.
		t.log(zap.InfoLevel, "refused", zap.String("method", "gateway"), zap.String("reason", p.Code))
	}
	t.agent.fail(t.protocol, p)
}
