package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// session decides and records the messages of one stream, whatever carries them. It is not safe for concurrent use.
type session struct {
	server *server
	lease  *memory.Lease

	// The first message names the workflow, and so sets these two for good.
	rules *arbiter.Session
	floor *pb.Policy

	log           *decisionlog.Stream // nil without a decision log
	history       metrics.Stream
	evidenceBytes int // its share of the gauge
}

// newSession starts a session, which the caller must close.
func (s *server) newSession() *session {
	ss := &session{server: s, lease: s.budget.Lease()}
	if s.decisionLog != nil {
		ss.log = s.decisionLog.NewStream()
	}
	return ss
}

// answer decides a message of that size. decode must put the message's memory on the lease.
func (ss *session) answer(ctx context.Context, size int, decode func() (*pb.ArbitrateStreamRequest, error)) (_ *pb.ArbitrateStreamResponse, err error) {
	ctx, span := ss.server.startSpan(ctx, pb.ArbiterService_ArbitrateStream_FullMethodName)
	defer func() { endSpan(span, err) }()

	var msg *pb.ArbitrateStreamRequest
	var took time.Duration
	var response *pb.ArbitrateStreamResponse
	err = ss.server.lanes.run(ctx, size, func() (err error) {
		if msg, err = decode(); err != nil {
			return err
		}
		start := time.Now()
		response, err = ss.judge(meterOn(ctx, ss.lease), msg)
		took = time.Since(start)
		return err
	})
	if err != nil {
		return nil, err
	}
	ss.lease.Promote()
	ss.reportEvidence(ss.rules.EvidenceBytes())
	if err := ss.lease.Grow(proto.Size(response)); err != nil {
		return nil, err
	}
	if err := ss.record(ctx, msg, response.Decisions, took); err != nil {
		return nil, err
	}
	return response, nil
}

func (ss *session) judge(ctx context.Context, msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	if ss.rules == nil {
		if err := authorize(ctx, msg.Workflow); err != nil {
			return nil, err
		}
		workflow := ss.server.workflow(msg.Workflow)
		ss.rules, ss.floor = workflow.rules.NewSession(), workflow.Floor
	}
	response, err := ss.rules.Answer(ctx, msg)
	for _, decision := range response.GetDecisions() {
		decision.DecisionId = newDecisionID()
	}
	return response, err
}

func (ss *session) record(ctx context.Context, msg *pb.ArbitrateStreamRequest, decisions []*pb.Decision, took time.Duration) error {
	from := originOf(ctx, ss.rules.Workflow(), ss.rules.RunID())
	if ss.log != nil {
		if err := ss.log.Message(ctx, &decisionlog.Record{
			Header: from.header(), Message: msg, Policy: ss.rules.Policy(), Floor: ss.floor, Decisions: decisions,
		}); err != nil {
			return err
		}
	}
	ss.server.metrics.Spend(from.workflow, ss.history.Take(msg))
	ss.server.record(ctx, from, decisions, took, ss.history.Answer)
	return nil
}

// footprint is the memory that the session holds between messages.
func (ss *session) footprint() int {
	if ss.rules == nil {
		return 0
	}
	return ss.rules.Footprint() + ss.history.Footprint()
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
