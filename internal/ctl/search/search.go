// Package search finds decisions in a decision log, and ranks what is behind them. Its memory does not grow with the log.
package search

import (
	"cmp"

	"github.com/merge-arbiter/arbiterd/internal/ctl/logfile"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	turnvote "github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Entry is a logged decision. Its evidence is that of its moment only until the search takes the next record.
type Entry struct {
	logfile.Record
	// Decision is ESCALATE if the gateway held its turn on it, even where the rules said otherwise of the vote.
	Decision *pb.Decision
	// Overturns is the id of the earlier COMMIT that this decision takes back, if any.
	Overturns string

	ruled    *pb.Decision // as the rules gave it
	evidence *evidence
}

func (e *Entry) setDecision(ruled *pb.Decision) {
	e.Decision, e.ruled = ruled, ruled
	if e.isHeld() && ruled.GetVerdict() != pb.Verdict_VERDICT_ESCALATE {
		e.Decision = turnvote.Escalated(ruled)
	}
}

func (e *Entry) isHeld() bool {
	return e.Turn != nil && e.Turn.Held != "" && e.Turn.DecisionID == e.ruled.GetDecisionId()
}

// WorkflowName returns the workflow, or "unnamed" if the request named none.
func (e *Entry) WorkflowName() string { return cmp.Or(e.Workflow, "unnamed") }

// Search takes records in the order in which they were written.
type Search struct {
	filter  *Filter
	streams *streams
}

// New starts a search.
func New(filter *Filter) *Search { return &Search{filter, newStreams(mostHeldBytes)} }

// Take returns those of a record's decisions that fit the filter.
func (s *Search) Take(record logfile.Record) []*Entry {
	if s.filter.rulesOut(record.Header) {
		s.streams.forget(record.Stream)
		return nil
	}
	var seen *evidence
	switch record.Kind {
	case decisionlog.KindEnd:
		s.streams.forget(record.Stream)
		return nil
	case decisionlog.KindCall:
		seen = evidenceOfCall(record.Request)
	case decisionlog.KindMessage:
		if seen = s.streams.take(record.Record); seen == nil {
			return nil
		}
	}
	// Older records have these only in the evidence, and a stream's only in its first message.
	record.Workflow, record.RunID = cmp.Or(record.Workflow, seen.workflow), cmp.Or(record.RunID, seen.runID)
	var found []*Entry
	for _, decision := range record.Decisions {
		entry := &Entry{Record: record, Overturns: seen.answer(decision), evidence: seen}
		if entry.setDecision(decision); s.filter.fits(entry) {
			found = append(found, entry)
		}
	}
	return found
}
