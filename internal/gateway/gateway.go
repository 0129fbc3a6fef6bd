// Package gateway stands between an agent and its model, as docs/gateway-reference.md describes. A reply
// that would change the world is put to a vote among further samples, and the agent gets one real reply, or none.
//
// A request is routed (route.go), checked (intake.go) and becomes a turn (turn.go). Its samples are sent for
// (upstream.go), read (draw.go) and voted on (vote.go). The agent then gets an endorser's reply (answer.go) or a
// hold (hold.go).
package gateway

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/merge-arbiter/arbiterd/internal/config"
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
	DecisionIDHeader = headerPrefix + "Decision-Id"
	BranchesHeader   = headerPrefix + "Branches"
	TokensHeader     = headerPrefix + "Tokens-Spent"
)

// Options are the gateway's limits. docs/operations.md describes each under its flag's name.
type Options struct {
	RequestBytes, ReplyBytes int
	MaxTurns, MaxShadowVotes int
	SampleTimeout, Keepalive time.Duration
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
	// Seats is how many samples that agree it takes to commit, under the workflow's policy and floor.
	Seats uint32
	// MaxBranches is nil if the operator has not set it.
	MaxBranches *uint32
}

// Session is one ArbitrateStream to the arbiter in this process.
type Session interface {
	Apply(context.Context, *pb.ArbitrateStreamRequest) ([]*pb.Decision, error)
	Close()
}

// Gateway is an http.Handler. It keeps nothing from one turn that another needs.
type Gateway struct {
	Options
	daemon    Daemon
	transport http.RoundTripper
	notices   notices
	recent    recentRequests

	turns, shadowVotes *semaphore.Weighted
	// background ends the shadow votes, which outlive their requests.
	background     context.Context
	stopBackground context.CancelFunc
}

// New returns a gateway, which the caller must close.
func New(options Options, daemon Daemon) *Gateway {
	g := &Gateway{
		Options: options, daemon: daemon, transport: newTransport(options.MaxTurns),
		turns: semaphore.NewWeighted(int64(options.MaxTurns)), shadowVotes: semaphore.NewWeighted(int64(options.MaxShadowVotes)),
	}
	g.background, g.stopBackground = context.WithCancel(context.Background())
	return g
}

// Close lets the shadow votes finish until ctx ends, and then cancels them. No request may be in flight.
func (g *Gateway) Close(ctx context.Context) {
	defer g.stopBackground()
	_ = g.shadowVotes.Acquire(ctx, int64(g.MaxShadowVotes))
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t := g.newTurn(w, r)
	defer t.agent.close()
	defer t.memory.release()
	if refusal := t.admit(); refusal != nil {
		t.refuse(refusal)
		return
	}
	if t.isTurn {
		t.ctx, t.span = g.daemon.StartSpan(t.ctx, "gateway.turn", t.name, t.runID)
		defer t.span.End()
	}
	if !g.turns.TryAcquire(1) {
		t.refuse(errTooManyTurns)
		return
	}
	defer g.turns.Release(1)
	g.daemon.Metrics.OpenTurns.Inc()
	defer g.daemon.Metrics.OpenTurns.Dec()

	switch {
	case !t.isTurn:
		t.proxy(nil)
	case t.workflow.OnHold == config.Shadow:
		t.shadow()
	default:
		t.gate()
	}
}
