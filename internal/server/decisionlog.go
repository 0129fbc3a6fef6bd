package server

import (
	"context"
	"fmt"
	"os"

	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/buildinfo"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
)

func (s *server) openDecisionLog() (err error) {
	options := s.DecisionLog
	if options.Path == "" {
		return nil
	}
	options.Version, options.OnDrop, options.OnError = buildinfo.Version, s.metrics.DecisionLogDrops.Inc, s.decisionLogFailed
	options.Reserve = s.reserveRecord
	if s.decisionLog, err = decisionlog.Open(options); err != nil {
		return fmt.Errorf("--decision-log: %w", err)
	}
	return nil
}

// reserveRecord pays for a record that is too large for the queue. It outlives its call, so it has a lease of its own.
func (s *server) reserveRecord(bytes int) (release func(), err error) {
	lease := s.budget.Lease()
	lease.Promote()
	return lease.Release, lease.Grow(bytes)
}

func (s *server) followHangups(ctx context.Context, hangups <-chan os.Signal) {
	for {
		select {
		case <-hangups:
			s.reopenDecisionLog()
		case <-ctx.Done():
			return
		}
	}
}

func (s *server) reopenDecisionLog() {
	if s.decisionLog == nil {
		return
	}
	if err := s.decisionLog.Reopen(); err != nil {
		s.decisionLogFailed(err)
		return
	}
	s.log.Info("reopened the decision log")
}

func (s *server) closeDecisionLog(ctx context.Context) {
	if s.decisionLog == nil {
		return
	}
	if err := s.decisionLog.Close(ctx); err != nil {
		s.decisionLogFailed(err)
	}
}

func (s *server) decisionLogFailed(err error) {
	s.metrics.DecisionLogErrors.Inc()
	s.log.Error("the decision log failed", zap.Error(err))
}
