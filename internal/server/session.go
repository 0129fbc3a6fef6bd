package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/server/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/server/memory"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// session decides and records the messages of one stream, whatever carries them. It is not safe for concurrent use.
type session struct {
	server *server
	lease  *memory.Lease

	rules         *arbiter.Session    // nil until the first message names the workflow
	log           *decisionlog.Stream // nil without a decision log
	answers       metrics.Answers
	evidenceBytes int // its share of the gauge
}

// newSession starts a session, which the caller must close.
func (s *server) newSession() *session {
	ss := &session{server: s, lease: s.budget.Lease(), answers: metrics.Answers{}}
	if s.decisionLog != nil {
		ss.log = s.decisionLog.NewStream()
	}
	return ss
}

// decide answers a message whose memory is already on the lease.
func (ss *session) decide(ctx context.Context, msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	start := time.Now()
	if ss.rules == nil {
		ss.rules = ss.server.workflow(msg.Workflow).rules.NewSession()
	}
	decisions, err := ss.rules.Apply(ctx, msg)
	if err != nil {
		return nil, err
	}
	took := time.Since(start)
	ss.lease.Promote()
	ss.reportEvidence(ss.rules.EvidenceBytes())
	for _, decision := range decisions {
		decision.DecisionId = newDecisionID()
	}
	response := &pb.ArbitrateStreamResponse{Decisions: decisions}
	if err := ss.lease.Grow(responseFactor * proto.Size(response)); err != nil {
		return nil, err
	}
	if ss.log != nil {
		if err := ss.log.Message(ctx, &decisionlog.Record{Message: msg, Policy: ss.rules.Policy(), Decisions: decisions}); err != nil {
			return nil, err
		}
	}
	for _, decision := range decisions {
		ss.server.record(ctx, ss.rules.Workflow(), decision, took/time.Duration(len(decisions)), ss.answers.Repeats(decision))
	}
	return response, nil
}

// footprint is the memory that the session holds between messages.
func (ss *session) footprint() int {
	if ss.rules == nil {
		return 0
	}
	return ss.rules.Footprint()
}

func (ss *session) reportEvidence(bytes int) {
	ss.server.metrics.EvidenceBytes.Add(float64(bytes - ss.evidenceBytes))
	ss.evidenceBytes = bytes
}

func (ss *session) close() {
	ss.reportEvidence(0)
	if ss.log != nil {
		ss.log.End()
	}
	ss.lease.Release()
}
