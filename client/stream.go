package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const hangUpWait = time.Second

type stream struct {
	pb.ArbiterService_ArbitrateStreamClient
	cancel context.CancelFunc
}

// exchange sends the run's new evidence and notes the decisions that come back.
// If ask is set, it returns the decision on that node, made on all the evidence so far. It lets go of the mutex.
func (r *Run) exchange(ctx context.Context, ask *node) (*pb.Decision, error) {
	r.mu.Unlock()
	defer r.mu.Lock()
	var decisions map[string]*pb.Decision
	var lost []*pb.Decision
	err := r.client.retry(ctx, func(ctx context.Context) (err error) {
		if err := r.link.acquire(ctx); err != nil {
			return err
		}
		defer r.link.release()
		for {
			if decisions, err = r.converse(ctx, ask); err != nil {
				return err
			}
			lost = append(lost, r.note(decisions)...)
			// The remedies are left out of an answer that came among many others.
			if ask == nil || len(decisions) == 1 || !decisions[ask.id].GetAbridged() {
				return nil
			}
		}
	})
	if r.life.Err() != nil {
		return nil, ErrClosed
	}
	if r.options.OnOverturn != nil {
		for _, decision := range lost {
			r.options.OnOverturn(proto.CloneOf(decision))
		}
	}
	if err != nil || ask == nil {
		return nil, err
	}
	if decisions[ask.id] == nil {
		return nil, fmt.Errorf("arbiter: the daemon gave no decision on %q", ask.id)
	}
	return decisions[ask.id], nil
}

// converse is one try at an exchange. It returns the last decision on each node. The caller holds the link.
func (r *Run) converse(ctx context.Context, ask *node) (_ map[string]*pb.Decision, err error) {
	if r.life.Err() != nil {
		return nil, ErrClosed
	}
	messages, anew := r.prepare(ask)
	if anew {
		r.hangUp()
		err = r.open(ctx, messages[0])
	}
	stop := context.AfterFunc(ctx, r.stream.cancel)
	defer func() {
		// After a break there is no telling what the daemon got, so the next stream gets everything.
		if !stop() || err != nil {
			r.stream.cancel()
			r.stream = nil
			r.mu.Lock()
			defer r.mu.Unlock()
			clear(r.knownTerms) // the next daemon may have another policy
		}
	}()
	if err != nil {
		return nil, err
	}

	decisions := map[string]*pb.Decision{}
	for _, message := range messages {
		// A send on a broken stream says only EOF. The cause comes with the receive.
		if err := r.stream.Send(message); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		response, err := r.stream.Recv()
		if err != nil {
			return nil, err
		}
		for _, decision := range response.GetDecisions() {
			decisions[decision.GetNodeId()] = decision
		}
	}
	return decisions, nil
}

// open starts a stream, and fills in what its first message must say. The caller holds the link.
func (r *Run) open(ctx context.Context, first *pb.ArbitrateStreamRequest) (err error) {
	// A stream outlives the call that opens it, so it takes that call's values, such as its trace, but not its deadline.
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(r.client.life, cancel)
	r.stream = &stream{cancel: func() { stop(); cancel() }}
	first.Policy, first.Workflow, first.RunId = r.client.options.Policy, r.options.Workflow, r.id
	first.ReportsSteps = true
	defer context.AfterFunc(ctx, cancel)()
	r.stream.ArbiterService_ArbitrateStreamClient, err = r.client.service.ArbitrateStream(life)
	return err
}

// prepare returns the messages to send, and whether they start a new stream.
func (r *Run) prepare(ask *node) (messages []*pb.ArbitrateStreamRequest, anew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := &r.evidence
	folding := e.held > e.foldAt
	if folding {
		e.fold()
	}
	if anew = folding || e.isStale || r.stream == nil; anew {
		e.rewind()
	}
	if ask != nil {
		e.declare(ask)
		if !ask.given && ask.state != folded && !ask.isCutOff && ask.budget.told != ask.limit() {
			e.addNode(ask)
		}
	}
	// A new stream ends with a message of its own: among many answers, the one that is asked for might be abridged.
	if messages = e.take(); anew || ask != nil && len(messages) == 0 {
		messages = append(messages, &pb.ArbitrateStreamRequest{})
	}
	if ask != nil {
		messages[len(messages)-1].Decide = []string{ask.id}
	}
	if folding {
		e.foldAt = max(e.foldAt, 2*e.held)
	}
	return messages, anew
}

// note keeps each node's latest decision, and returns those that overturn a COMMIT.
func (r *Run) note(decisions map[string]*pb.Decision) (lost []*pb.Decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, decision := range decisions {
		n := r.evidence.declared[id]
		if n == nil {
			continue
		}
		n.hear(decision)
		// A doubt lasts only until another step's running branches have been reported.
		inDoubt := decision.GetVerdict() == pb.Verdict_VERDICT_PROVISIONAL && hasFinding(decision, pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN)
		if n.claim == binding && n.committed != nil && !n.stands() && !inDoubt {
			n.claim = overturned
			lost = append(lost, decision)
		}
	}
	return lost
}

// hangUp ends the stream so that the daemon counts no error. The caller holds the link.
func (r *Run) hangUp() {
	if r.stream == nil {
		return
	}
	defer time.AfterFunc(hangUpWait, r.stream.cancel).Stop()
	if r.stream.CloseSend() == nil {
		_, _ = r.stream.Recv()
	}
	r.stream.cancel()
	r.stream = nil
}
