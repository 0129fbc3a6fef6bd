// Package gateway stands between an agent and its model, as docs/gateway-reference.md describes. A reply
// that would change the world is put to a vote among further samples, and the agent gets one real reply, or none.
//
// turn.go has the steps of a turn. A request is routed (route.go) and checked (intake.go). Each sample is sent for
// (draw.go, upstream.go) and read (read.go). The package vote decides the outcome (voting.go), which is then counted
// (record.go) and given to the agent (answer.go, hold.go).
package gateway

import (
	"context"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The gateway's own headers. None that starts like these passes through it, either way.
const (
	headerPrefix = "X-Arbiter-"

	TokenHeader = headerPrefix + "Token"
	RunIDHeader = headerPrefix + "Run-Id"

	VerdictHeader    = headerPrefix + "Verdict"
	HeldHeader       = headerPrefix + "Held"
	HoldIDHeader     = headerPrefix + "Hold-Id"
	DecisionIDHeader = headerPrefix + "Decision-Id"
	BranchesHeader   = headerPrefix + "Branches"
	TokensHeader     = headerPrefix + "Tokens-Spent"
)

// Options are the gateway's limits. docs/operations.md describes each under its flag's name.
type Options struct {
	RequestBytes, ReplyBytes            int
	MaxTurns, MaxShadowVotes            int
	SampleTimeout, RetryWait, Keepalive time.Duration
}

// Daemon is what the gateway needs of the daemon around it.
type Daemon struct {
	// Admit checks a caller's token. It returns the context for the turn, or the status to refuse it with.
	Admit func(r *http.Request, token, workflow string) (ctx context.Context, status int, err error)
	// Workflow returns what holds for a workflow now.
	Workflow    func(name string) Workflow
	OpenSession func() Session
	// StartSpan begins a span, and DescribeDecision puts a verdict and its findings on it.
	StartSpan        func(ctx context.Context, name, workflow, runID string) (context.Context, trace.Span)
	DescribeDecision func(trace.Span, *pb.Decision)
	// CallerFields name the caller and its trace in a log line.
	CallerFields func(context.Context) []zap.Field
	// Recovered logs a panic.
	Recovered func(cause any) error

	// Desk keeps the holds, and has the store.
	Desk *holds.Desk
	// Draining ends when the daemon starts to shut down.
	Draining context.Context

	Budget          *memory.Budget
	IDBytes         int
	TransferTimeout time.Duration
	Metrics         *metrics.Gateway
	Log             *zap.Logger
}

// Workflow is a workflow's settings. Gateway is nil if it has none.
type Workflow struct {
	*config.Gateway
	// Entry is the name under which the operator's file lists it.
	Entry string
	// Peers counts the file's other entries that have a gateway, with which it shares the limits.
	Peers int
	// Seats is how many samples that agree it takes to commit, under the workflow's policy and floor.
	Seats uint32
	// MaxBranches is nil if the operator has not set it.
	MaxBranches *uint32
}

// Session is one ArbitrateStream to the arbiter in this process.
type Session interface {
	vote.Arbiter
	// Log writes the stream to the decision log, with the outcome of its turn. After an error, withhold that outcome.
	Log(context.Context, *decisionlog.Turn) error
	Close()
}

// Gateway is an http.Handler.
type Gateway struct {
	Options
	daemon          Daemon
	direct, proxied http.RoundTripper
	notices         notices
	requests        protocol.RequestReader
	rateLimits      rateLimits

	turnShares, shadowShares, memoryShares shares
	shadowVotes                            sync.WaitGroup
	// running ends with Interrupt.
	running   context.Context
	interrupt context.CancelFunc
}

// New returns a gateway, which the caller must close.
func New(options Options, daemon Daemon) *Gateway {
	g := &Gateway{
		Options: options, daemon: daemon,
		direct: newTransport(options.MaxTurns, nil), proxied: newTransport(options.MaxTurns, http.ProxyFromEnvironment),
	}
	g.running, g.interrupt = context.WithCancel(context.Background())
	return g
}

// Interrupt ends each open turn with an error that tells its agent to try again, and cancels the shadow votes.
func (g *Gateway) Interrupt() { g.interrupt() }

// Close waits for the shadow votes, and for the notices of holds. No request may be in flight.
func (g *Gateway) Close() {
	g.shadowVotes.Wait()
	g.daemon.Desk.AwaitNotices()
}

func (g *Gateway) untilInterrupted(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(g.running, func() { cancel(errShuttingDown) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t := g.newTurn(w, r)
	defer t.agent.close()
	defer func() { t.memory.release() }() // A shadow vote may take the account over.
	if refusal := t.admit(); refusal != nil {
		t.conclude(refuse(refusal))
		return
	}
	var cancel context.CancelFunc
	t.ctx, cancel = g.untilInterrupted(t.ctx)
	defer cancel()
	if t.isTurn {
		t.ctx, t.span = g.daemon.StartSpan(t.ctx, "gateway.turn", t.name, t.runID)
		defer t.span.End()
	}
	if !g.turnShares.take(t.workflow, 0, 1, g.MaxTurns) {
		t.conclude(refuse(errTooManyTurns))
		return
	}
	defer g.turnShares.giveBack(t.workflow, 1)
	g.daemon.Metrics.OpenTurns.Inc()
	defer g.daemon.Metrics.OpenTurns.Dec()

	if t.isTurn {
		t.play()
	} else {
		t.conclude(t.passUnread())
	}
}
