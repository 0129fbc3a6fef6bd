package holds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// The ways in which an answer can be refused, besides ErrUnknown.
var (
	ErrAnswered = errors.New("this hold already has an answer")
	ErrProposal = errors.New("proposal")
)

// Answer gives an open hold its answer. An approval need not name its proposal if there is only one.
// With ErrAnswered it returns the hold too, with the answer that came first.
func (d *Desk) Answer(ctx context.Context, id string, answer Answer) (*Record, error) {
	for {
		r, err := d.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if r.Answer != nil {
			return r, fmt.Errorf("%w: %s %s it", ErrAnswered, r.Answer.By, r.Answer.Word())
		}
		if err := r.take(answer); err != nil {
			return nil, err
		}
		if saved, err := d.save(ctx, r); err != nil {
			return nil, err
		} else if saved {
			d.Logged(ctx, r.Hold)
			d.Metrics.Answers.WithLabelValues(r.Entry, answer.Word()).Inc()
			d.wakeWaiters(id)
			return r, nil
		}
	}
}

// take sets the answer, and lets go of the replies that nobody can get any more.
func (r *Record) take(answer Answer) error {
	kept := make([]jsontext.Value, len(r.Replies))
	if answer.Approved {
		if answer.Proposal == nil && len(r.Proposals) == 1 {
			answer.Proposal = new(0)
		}
		switch chosen := answer.Proposal; {
		case len(r.Proposals) == 0:
			return fmt.Errorf("%w: this hold has none, so it can only be denied", ErrProposal)
		case chosen == nil || *chosen < 0 || *chosen >= len(r.Proposals):
			return fmt.Errorf("%w: name the one to approve, from 0 to %d", ErrProposal, len(r.Proposals)-1)
		case !r.Proposals[*chosen].Approvable:
			return fmt.Errorf("%w: the reply behind proposal %d is not kept, so it cannot be approved", ErrProposal, *chosen)
		}
		kept[*answer.Proposal] = r.Replies[*answer.Proposal]
	}
	answer.Time = time.Now().UTC()
	r.Answer, r.Replies, r.Decision = &answer, kept, nil
	return nil
}

// Claim marks an approved reply as handed on. It reports true to one caller, on whichever replica.
// A caller that has left does not use the reply up, so its retry can have it.
func (d *Desk) Claim(ctx context.Context, approved *Record) (bool, error) {
	if approved.Delivered {
		return false, nil
	}
	if err := cmp.Or(d.vouchForTargets(ctx, approved), ctx.Err()); err != nil {
		return false, err
	}
	delivered := *approved
	delivered.Delivered, delivered.Replies = true, nil
	return d.save(ctx, &delivered)
}

// vouchForTargets remembers a reviewer's approved targets under each approved call.
// An answer in a chat covers the call that was shown, and nothing after it.
func (d *Desk) vouchForTargets(ctx context.Context, r *Record) error {
	proposal := r.Proposals[*r.Answer.Proposal]
	if r.Answer.InChat || len(proposal.Unvouched) == 0 {
		return nil
	}
	var targets []string
	for _, target := range proposal.Unvouched {
		targets = append(targets, target.Value)
	}
	value := Encode(targets)
	var entries []store.Entry
	for _, call := range proposal.Calls {
		key, err := d.callKey(ctx, r.Workflow, tools.Call{ID: call.ID, Name: call.Name, Arguments: string(call.Arguments)})
		if err != nil {
			return err
		}
		entries = append(entries, store.Entry{Key: key, Value: value})
	}
	shelf := r.shelf()
	shelf.Kind = "approved_calls"
	return d.Store.Put(ctx, shelf, entries...)
}

// ApprovedTargets returns the targets that reviewers approved along with any of these calls.
func (d *Desk) ApprovedTargets(ctx context.Context, workflow string, calls []tools.Call) (targets []string, err error) {
	keys := make([]string, len(calls))
	for i, call := range calls {
		if keys[i], err = d.callKey(ctx, workflow, call); err != nil {
			return nil, err
		}
	}
	values, err := d.Store.Renew(ctx, keys...)
	for _, value := range values {
		var approved []string
		_ = json.Unmarshal(value, &approved) // Most calls have no entry.
		targets = append(targets, approved...)
	}
	return targets, err
}

// callKey has the arguments, since some servers give every call the same id. Frameworks write them anew, in
// another order and with other spacing, when they send a call back.
func (d *Desk) callKey(ctx context.Context, workflow string, call tools.Call) (string, error) {
	hash, err := d.Hash(ctx, []byte(workflow), []byte(call.ID), []byte(call.Name), canonical([]byte(call.Arguments)))
	return "approved:" + hash, err
}
