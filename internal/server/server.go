// Package server serves the arbiter over gRPC and HTTP.
//
// A call passes the interceptors (interceptors.go), is read within the memory budget (receive.go, frames.go),
// decided as a session of one message (call.go, session.go), recorded (record.go) and answered (send.go).
package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/buildinfo"
	"github.com/merge-arbiter/arbiterd/internal/config/reload"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/server/secrets"
)

// stallPatience is how long a shutdown waits for a decision log or a trace collector that takes nothing.
const stallPatience = 3 * time.Second

type server struct {
	Config
	log       *zap.Logger
	unsampled *zap.Logger // for the lines that must all be kept
	queues    sizeQueues
	rules     *arbiter.Arbiter
	budget    *memory.Budget
	metrics   *metrics.Metrics
	health    *health.Server

	gatewayMetrics *metrics.Gateway
	desk           *holds.Desk

	// These are nil unless configured.
	tls          *secrets.TLS
	tokens       *secrets.Tokens
	reviewTokens *secrets.Tokens
	settings     *reload.Files[workflows]
	decisionLog  *decisionlog.Writer
	traces       *sdktrace.TracerProvider
	tracer       trace.Tracer

	// interceptCall is the chain that calls pass, over gRPC and HTTP alike.
	interceptCall grpc.UnaryServerInterceptor

	streams, otherRPCs atomic.Int64
	stopping           atomic.Bool
	// draining ends when open streams should.
	draining   context.Context
	startDrain context.CancelFunc
}

// Run serves until ctx ends, and then shuts down within the grace period.
// A signal on hangups reopens the decision log.
func Run(ctx context.Context, config Config, log *zap.Logger, hangups <-chan os.Signal) error {
	s, err := newServer(config, log)
	if err != nil {
		return err
	}
	services := s.services()
	defer closeListeners(services)
	if err := s.listen(services); err != nil {
		return err
	}
	s.linkToReview(services)
	if err := errors.Join(s.openDecisionLog(), s.startTracing()); err != nil {
		return err
	}

	failed := make(chan error, len(services))
	var fields []zap.Field
	for _, v := range services {
		go func() { failed <- v.serve(v.listener) }()
		fields = append(fields, zap.String(v.name, v.boundAddress()))
	}
	// Programs learn the ports from this line, so it is written at any log level.
	_ = log.Core().Write(zapcore.Entry{Time: time.Now(), Message: "listening"}, append(fields,
		zap.String("version", buildinfo.Version), zap.Int64("memory_budget", config.MemoryBudget)))

	// A file system that hangs must hold up neither the shutdown nor the other of these two.
	following, stopFollowing := context.WithCancel(context.Background())
	defer stopFollowing()
	go s.followFiles(following)
	go s.followHangups(following, hangups)

	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	s.shutDown(services)
	return err
}

func newServer(config Config, log *zap.Logger) (*server, error) {
	// The rules check this limit within a single node's work too, where they do not report to the budget.
	config.Limits.EvidenceBytes = int(min(int64(config.Limits.EvidenceBytes), config.MemoryBudget))
	rules, err := arbiter.New(config.Policy, config.Limits)
	if err != nil {
		return nil, fmt.Errorf("the default policy: %w", err)
	}
	s := &server{
		Config: config, log: Sampled(log), unsampled: log, queues: newSizeQueues(),
		rules: rules, budget: memory.NewBudget(config.MemoryBudget), health: health.NewServer(),
	}
	s.metrics = metrics.New(config.Workflows, s.budget)
	s.gatewayMetrics = metrics.NewGateway(s.metrics.Registry)
	s.draining, s.startDrain = context.WithCancel(context.Background())
	s.desk = s.newDesk()
	if err := errors.Join(s.loadCredentials(), s.loadSettings()); err != nil {
		return nil, err
	}
	return s, s.openDesk()
}

func (s *server) shutDown(services []*service) {
	// The last second of the grace period is kept for telling clients that they are cut off, for the decision log,
	// and for the exit itself.
	last := min(time.Second, (s.ShutdownGrace-s.ShutdownDelay)/4)
	finishBy, cancel := context.WithTimeout(context.Background(), s.ShutdownGrace-last)
	defer cancel()
	cutOffBy, cancel := context.WithTimeout(context.Background(), s.ShutdownGrace-last/2)
	defer cancel()
	flushBy, cancel := context.WithTimeout(context.Background(), s.ShutdownGrace-last/4)
	defer cancel()

	s.stopping.Store(true)
	s.health.Shutdown()
	s.log.Info("shutting down")
	time.Sleep(s.ShutdownDelay)

	s.startDrain()
	if s.decisionLog != nil {
		s.decisionLog.Drain(stallPatience)
	}
	var finishing sync.WaitGroup
	for _, v := range services {
		if v.finish != nil {
			finishing.Go(func() { v.finish(finishBy) })
		}
	}
	finished, markFinished := context.WithCancel(cutOffBy)
	go func() {
		finishing.Wait()
		markFinished()
	}()
	if <-finished.Done(); finishBy.Err() != nil {
		s.log.Warn("the grace period is over; the remaining work was cut off")
	}

	s.closeDecisionLog(flushBy)
	s.stopTracing(flushBy)
	s.log.Info("stopped")
}
