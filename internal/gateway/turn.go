package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/chat"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// turn is one request of an agent, from its arrival to its answer.
type turn struct {
	*Gateway
	// ctx ends when the caller hangs up, or when the daemon can wait no longer to shut down.
	ctx     context.Context
	span    trace.Span
	request *http.Request
	agent   *answer

	name  string // of the workflow
	path  string // after the workflow
	runID string
	// isTurn is false for a request that only passes through. Its errors take the shape of Chat Completions.
	isTurn   bool
	protocol protocol.Protocol

	// admit sets these.
	workflow Workflow
	counters *metrics.GatewayWorkflow
	memory   *account

	// takeIn sets these.
	header       http.Header
	raw          []byte
	buffer       *requestBuffer // behind raw
	isReceived   bool           // raw is the whole body
	body         protocol.Body
	asked        protocol.Request
	offersEffect bool

	// conversation is nil until readConversation has been called, which most turns with no effect never do.
	conversation []tools.Message
	// first is the answer to the agent's own call, once that has been made. firstStream is nil unless it was streamed.
	first       *vote.Sample
	firstStream protocol.Stream
	// hold is the turn's own or, if it was sent before, that of the earlier request. It is nil if there is none.
	hold *holds.Record
}

func (g *Gateway) newTurn(w http.ResponseWriter, r *http.Request) *turn {
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	t := &turn{
		Gateway: g, ctx: r.Context(), span: noop.Span{}, request: r, name: name, runID: r.Header.Get(RunIDHeader),
		buffer: &requestBuffer{},
		agent:  &answer{w: timedWriter{w, g.daemon.TransferTimeout}, interval: g.Keepalive},
	}
	// A base URL that ends in a slash leaves two of them with some SDKs.
	t.path = "/" + strings.TrimLeft(path, "/")
	t.protocol = known.ByPath(t.path)
	if t.isTurn = t.protocol != nil && r.Method == http.MethodPost; t.protocol == nil {
		t.protocol = chat.Protocol{}
	}
	return t
}

func (t *turn) isShadow() bool {
	return t.workflow.Gateway != nil && t.workflow.OnHold == config.Shadow
}

// play answers a turn so that no effect call reaches the agent without a COMMIT. Shadow mode takes the same steps,
// but its agent gets the first reply as it comes, and does not wait for the rest.
func (t *turn) play() {
	outcome, isDecided := t.begin()
	if t.isShadow() && t.first != nil && t.first.Failure == nil {
		_ = t.remember(t.first.AsReply()) // The agent already has the reply, and the store reports its own failures.
	}
	switch {
	case isDecided:
		t.conclude(t.remembered(outcome))
		t.buffer.recycle()
	case t.isShadow():
		t.voteBehind()
	default:
		t.agent.flush()
		t.conclude(t.vote())
	}
}

// begin takes the request in and makes the agent's own call. It decides each turn that needs no vote.
func (t *turn) begin() (_ vote.Outcome, isDecided bool) {
	if refusal := t.takeIn(); refusal != nil && t.isShadow() {
		return t.passUnread(), true
	} else if refusal != nil {
		return refuse(refusal), true
	}
	if t.offersEffect && !t.isShadow() {
		if outcome, isDecided := t.earlierHold(); isDecided {
			return outcome, true
		}
	}
	t.drawFirst()
	first := t.first
	switch {
	// In shadow mode an agent may hang up as soon as it has the last event.
	case t.ctx.Err() != nil && (first.Failure != nil || !t.isShadow()):
		return t.cancelled(), true
	// A reply that carries an error has no vote, but another sample may take its place.
	case (first.Failure == nil || errors.Is(first.Failure.Err, errInReply)) && slices.ContainsFunc(first.Calls, t.workflow.Tools.IsEffect):
		return vote.Outcome{}, false
	case first.Failure != nil:
		return t.upstreamFailed(first), true
	}
	return vote.Outcome{Kind: metrics.Passed, Reply: first.AsReply()}, true
}

// conclude counts an outcome that is final, and gives it to the agent.
func (t *turn) conclude(outcome vote.Outcome) {
	t.conversation = nil
	t.record(outcome)
	if t.hold != nil {
		outcome = t.resolveHold(outcome)
	}
	t.agent.give(t.protocol, outcome)
}
