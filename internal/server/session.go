package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/server/counts"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// session decides and records the messages of one stream, whatever carries them. A call is a session of one message.
// It is not safe for concurrent use.
type session struct {
	server *server
	lease  *memory.Lease
	call   *pb.ArbitrateRequest // nil on a stream

	// The first message names the workflow, and so sets these two for good.
	rules *arbiter.Session
	floor *pb.Policy

	counts        *counts.Session     // nil until a message is answered
	log           *decisionlog.Stream // nil until a stream's message is logged
	evidenceBytes int                 // its share of the gauge

	// The records of the gateway's vote wait for the outcome of its turn.
	isTurn   bool
	unlogged []*decisionlog.Record
}

// newSession starts a session, which the caller must close.
func (s *server) newSession() *session { return &session{server: s, lease: s.budget.Lease()} }

// decoder returns a message, and puts its memory on the session's lease.
type decoder func() (*pb.ArbitrateStreamRequest, error)

// answer decides a stream's message of that size.
func (ss *session) answer(ctx context.Context, size int, decode decoder) (_ *pb.ArbitrateStreamResponse, err error) {
	ctx, span := ss.server.startSpan(ctx, pb.ArbiterService_ArbitrateStream_FullMethodName)
	defer func() { endSpan(span, err) }()
	response, err := ss.decide(ctx, size, decode)
	if err == nil {
		ss.reportEvidence(ss.rules.EvidenceBytes())
	}
	return response, err
}

// decide is the one way that every call and message takes: it is decoded, judged and recorded.
func (ss *session) decide(ctx context.Context, size int, decode decoder) (response *pb.ArbitrateStreamResponse, err error) {
	var msg *pb.ArbitrateStreamRequest
	var took time.Duration
	err = ss.server.queues.run(ctx, size, func() (err error) {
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
	if err := ss.lease.Grow(proto.Size(response)); err != nil {
		return nil, err
	}
	for _, decision := range response.Decisions {
		decision.DecisionId = newDecisionID()
		ss.server.metrics.Duration.Observe(took.Seconds() / float64(len(response.Decisions)))
	}
	if err := ss.record(ctx, msg, response.Decisions); err != nil {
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
	if ss.call == nil {
		return ss.rules.Answer(ctx, msg)
	}
	answer, err := ss.rules.Call(ctx, ss.call)
	response := &pb.ArbitrateStreamResponse{Terms: answer.GetTerms()}
	if answer.GetDecision() != nil {
		response.Decisions = []*pb.Decision{answer.Decision}
	}
	return response, err
}

// footprint is the memory that the session holds between messages.
func (ss *session) footprint() int {
	if ss.counts == nil {
		return 0
	}
	return ss.rules.Footprint() + ss.counts.Footprint()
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
