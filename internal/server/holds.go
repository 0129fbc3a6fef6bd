package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"

	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/review"
	"github.com/merge-arbiter/arbiterd/internal/server/secrets"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// HoldsConfig says where holds are kept and answered. docs/holds.md describes each setting under its flag's name.
type HoldsConfig struct {
	StoreURL                                 string // empty for a store in the process
	ReviewListen, ReviewTokenFile, ReviewURL string
}

func (s *server) newDesk() *holds.Desk {
	desk := &holds.Desk{Gateways: s.gateways, Logged: s.logHold, ReviewURL: s.Holds.ReviewURL, Log: s.log}
	desk.Metrics = metrics.NewHolds(s.metrics.Registry, desk.Backlogs)
	return desk
}

// openDesk gives the desk its store and its reviewers. It needs the credentials and the settings to be loaded.
func (s *server) openDesk() (err error) {
	if s.desk.Store, err = store.Open(s.Holds.StoreURL, storeObserver{s.desk.Metrics, s.log}); err != nil {
		return fmt.Errorf("--gateway-store: %w", err)
	}
	if s.Holds.ReviewListen == "" {
		return nil
	}
	if s.settings == nil {
		return errors.New("--review-listen: needs --config, the file that names the workflows")
	}
	if s.reviewTokens, err = secrets.LoadTokens(s.Holds.ReviewTokenFile); err != nil {
		return fmt.Errorf("--review-token-file: %w", err)
	}
	if s.tokens != nil && s.tokens.Overlaps(s.reviewTokens) {
		return errors.New("--review-token-file: a token is also in --token-file, so an agent could approve its own calls")
	}
	return nil
}

func (s *server) gateways() map[string]*config.Gateway {
	gateways := map[string]*config.Gateway{}
	if s.settings != nil {
		for name, entry := range *s.settings.Current() {
			if entry.Gateway != nil {
				gateways[name] = entry.Gateway
			}
		}
	}
	return gateways
}

func (s *server) reviewService() *service {
	web := s.newHTTPServer(review.Handler(s.desk, s.identifyReviewer))
	web.WriteTimeout = s.TransferTimeout
	return &service{
		name: "review", flag: "--review-listen", address: s.Holds.ReviewListen, optional: true,
		// Its own tokens are always required, so beyond loopback TLS is all that it lacks.
		unguarded:   s.tls != nil,
		connections: s.MaxConnections, serve: s.secured(web.Serve), finish: finishHTTP(web),
	}
}

// linkToReview lets notices link to the review listener's own address, unless --review-url names another.
// An address such as 0.0.0.0 would lead a reviewer nowhere.
func (s *server) linkToReview(services []*service) {
	for _, v := range services {
		if address, isTCP := v.listener.Addr().(*net.TCPAddr); v.name == "review" && isTCP && !address.IP.IsUnspecified() {
			scheme := map[bool]string{false: "http://", true: "https://"}[s.tls != nil]
			s.desk.ReviewURL = cmp.Or(s.desk.ReviewURL, scheme+v.boundAddress())
		}
	}
}

// identifyReviewer refuses an agent's token even if a reload has since put it in both files.
func (s *server) identifyReviewer(authorization string) *review.Reviewer {
	grant, known := s.reviewTokens.Grant(authorization)
	if known && s.tokens != nil {
		_, isAgents := s.tokens.Grant(authorization)
		known = !isAgents
	}
	if !known {
		return nil
	}
	digest := sha256.Sum256([]byte(strings.Fields(authorization)[1]))
	return &review.Reviewer{Name: cmp.Or(grant.Name, fmt.Sprintf("token-%x", digest[:3])), Allows: grant.Allows}
}

// logHold records a new hold or its answer, which the store has already taken.
func (s *server) logHold(ctx context.Context, hold holds.Hold) {
	header := decisionlog.Header{
		Kind: decisionlog.KindHold, Workflow: hold.Workflow, RunID: hold.RunID, Caller: grantOf(ctx).Name, TraceID: traceID(ctx),
	}
	if answer := hold.Answer; answer != nil {
		header.Kind = decisionlog.KindAnswer
		s.unsampled.Info("a hold was answered", zap.String("hold_id", hold.ID), zap.String("workflow", hold.Workflow),
			zap.String("answer", answer.Word()), zap.String("by", answer.By))
	}
	if s.decisionLog == nil {
		return
	}
	header.Hold = new(json.RawMessage(holds.Encode(hold.WithoutExcerpts())))
	if err := s.decisionLog.Hold(context.WithoutCancel(ctx), header); err != nil {
		s.decisionLogFailed(err)
	}
}

type storeObserver struct {
	metrics *metrics.Holds
	log     *zap.Logger
}

func (o storeObserver) Forgot(kind, workflow string, entries int) {
	o.metrics.Forgotten.WithLabelValues(workflow, kind).Add(float64(entries))
}

func (o storeObserver) Failed(err error) {
	o.metrics.StoreErrors.Inc()
	o.log.Error("the gateway's store failed", zap.Error(err))
}
