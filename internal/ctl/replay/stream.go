package replay

import (
	"context"
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/ctl/logfile"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type stream struct {
	// session is nil once a record is missing or refused: no decision is made with a piece left out.
	session  *arbiter.Session
	sequence uint64
	// standing holds the last logged answer for each node.
	standing map[string]*pb.Decision
}

func (r *Replay) applyToStream(ctx context.Context, record *decisionlog.Record) ([]Change, error) {
	s := r.streams[record.Stream]
	if s == nil {
		rules, err := logfile.Rules(record.Floor)
		if err != nil {
			r.Totals.Skipped += len(record.Decisions)
			return nil, err
		}
		s = &stream{session: rules.NewSession(), standing: map[string]*pb.Decision{}}
		r.streams[record.Stream] = s
		r.Totals.Streams++
	}
	if record.Kind == decisionlog.KindEnd {
		delete(r.streams, record.Stream)
	}
	var changes []Change
	var err error
	switch due := s.sequence + 1; {
	case s.session == nil:
	case record.Sequence < due:
		// A write that a full disk cut off just before its line break is made again in the next file.
		return nil, nil
	case record.Sequence > due && due == 1:
		err = fmt.Errorf("stream %s is skipped: its start was dropped, or is in an earlier file", record.Stream)
	case record.Sequence > due:
		err = fmt.Errorf("the rest of stream %s is skipped: its record %d is missing", record.Stream, due)
	case record.Kind == decisionlog.KindMessage:
		changes, err = r.applyMessage(ctx, s, record)
	}
	s.sequence = record.Sequence
	if err != nil {
		s.session, s.standing = nil, nil
	}
	if s.session == nil {
		r.Totals.Skipped += len(record.Decisions)
	}
	return changes, err
}

func (r *Replay) applyMessage(ctx context.Context, s *stream, record *decisionlog.Record) ([]Change, error) {
	message := record.Message
	message.Policy, message.Explain = nil, false
	if record.Sequence == 1 {
		message.Policy = policyflag.Override(record.Policy, r.override)
	}
	// Under another policy a node may ripen at another time, so each logged answer is asked for.
	answered := map[string]bool{}
	for _, before := range record.Decisions {
		message.Decide = append(message.Decide, before.GetNodeId())
		answered[before.GetNodeId()] = true
		before.Explanation = nil
		s.standing[before.GetNodeId()] = before
	}
	decisions, err := s.session.Apply(ctx, message)
	if err != nil {
		return nil, refusal(err)
	}
	var changes []Change
	for _, after := range decisions {
		// An answer that the daemon let stand is a change too, if this message would now overturn it.
		if before := s.standing[after.GetNodeId()]; answered[after.GetNodeId()] || before != nil && !same(before, after) {
			changes = r.compare(changes, Change{Time: record.Time, Workflow: s.session.Workflow(), RunID: s.session.RunID(), Before: before, After: after})
		}
	}
	return changes, nil
}
