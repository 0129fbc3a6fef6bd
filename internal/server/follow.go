package server

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/config/reload"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// reloadEvery is how often the credential files and the operator's file are read.
const reloadEvery = reload.Quiet / 8

func (s *server) followFiles(ctx context.Context) {
	ticks := time.NewTicker(reloadEvery)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			s.reloadAll()
		case <-ctx.Done():
			return
		}
	}
}

func (s *server) reloadAll() {
	if s.tls != nil {
		s.reload("tls", s.tls, s.metrics.TLSReloads)
	}
	if s.tokens != nil {
		s.reload("tokens", s.tokens, s.metrics.TokenReloads)
	}
	if s.reviewTokens != nil {
		s.reload("review_tokens", s.reviewTokens, s.metrics.ReviewTokenReloads)
	}
	if s.settings != nil {
		s.reload("config", s.settings, s.metrics.ConfigReloads)
	}
}

type reloadable interface {
	Reload(now time.Time) (changed bool, err error)
	Failing() bool
}

func (s *server) reload(source string, files reloadable, reloads metrics.Reloads) {
	changed, err := files.Reload(time.Now())
	if files.Failing() {
		reloads.Failing.Set(1)
	} else {
		reloads.Failing.Set(0)
	}
	if err != nil {
		reloads.Failures.Inc()
		s.log.Error("reload failed; keeping the last good files", zap.String("source", source), zap.Error(err))
	} else if changed {
		s.log.Info("reloaded", zap.String("source", source))
	}
}
