// Package replay decides a decision log's evidence again, and finds the answers that change.
package replay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/ctl/logfile"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Change is an answer that would now have another verdict, value or candidate.
type Change struct {
	Time     time.Time
	Workflow string
	RunID    string
	Before   *pb.Decision
	After    *pb.Decision
}

// Totals sum up a replay.
type Totals struct {
	Calls     int `json:"calls"`
	Streams   int `json:"streams"`
	Decisions int `json:"decisions"`
	Changed   int `json:"changed"`
	// Skipped counts the logged decisions that could not be made again.
	Skipped int `json:"skipped"`
	// Transitions is keyed like "COMMIT -> PROVISIONAL".
	Transitions map[string]int `json:"transitions,omitempty"`
}

// Replay takes records in the order in which they were written.
type Replay struct {
	Totals Totals

	override *pb.Policy
	streams  map[string]*stream
}

// New starts a replay in which override replaces what it sets in the logged policies.
func New(override *pb.Policy) *Replay {
	return &Replay{Totals: Totals{Transitions: map[string]int{}}, override: override, streams: map[string]*stream{}}
}

// Apply decides a record again. After an error the record is skipped, and the replay can go on.
func (r *Replay) Apply(ctx context.Context, record *decisionlog.Record) ([]Change, error) {
	if record.Kind != decisionlog.KindCall {
		return r.applyToStream(ctx, record)
	}
	if r.Totals.Calls++; len(record.Decisions) == 0 {
		return nil, nil // It had only plans or reports.
	}
	record.Request.Policy, record.Request.Explain = policyflag.Override(record.Policy, r.override), false
	var after *pb.Decision
	rules, err := logfile.Rules(record.Floor)
	if err == nil {
		after, err = rules.Arbitrate(ctx, record.Request)
	}
	if err != nil {
		r.Totals.Skipped++
		return nil, refusal(err)
	}
	return r.compare(nil, Change{Time: record.Time, Workflow: record.Request.GetWorkflow(), RunID: record.Request.GetRunId(), Before: record.Decisions[0], After: after}), nil
}

func refusal(err error) error {
	if _, ok := errors.AsType[*evidence.Error](err); ok {
		return fmt.Errorf("the evidence would now be refused: %w", err)
	}
	return err
}

func (r *Replay) compare(changes []Change, c Change) []Change {
	r.Totals.Decisions++
	if same(c.Before, c.After) {
		return changes
	}
	r.Totals.Changed++
	r.Totals.Transitions[render.Name(c.Before.GetVerdict())+" -> "+render.Name(c.After.GetVerdict())]++
	return append(changes, c)
}

func same(a, b *pb.Decision) bool {
	return a.GetVerdict() == b.GetVerdict() && a.GetValue() == b.GetValue() && a.GetCandidate() == b.GetCandidate()
}
