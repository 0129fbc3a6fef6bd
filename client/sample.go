package client

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/sample"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Sample is one response of a model. Fill in what your provider gives.
type Sample struct {
	// ID is the response's id. Never make one up: it is how a cached answer is told from a fresh one.
	ID string
	// Text is all that the model said. Caches hand out hits under new ids, so samples count as one if
	// the answer stands in their text, and what is around it is the same and 200 characters or longer.
	Text string
	// StopReason is the provider's finish or stop reason. A reply that was cut off, filtered, refused
	// or blocked has no vote, and neither has one whose reason the client does not know.
	StopReason string
	// Cached marks a hit in a cache of whole responses, which a header or a usage of zero tokens may show.
	// A cached prompt is not such a hit.
	Cached bool
	// Tokens is what the call used, input and output together.
	Tokens int
}

// Usage is what a step or a run has cost, as far as its branches reported it to [Branch.Record].
type Usage struct {
	Branches   int
	ModelCalls int
	Tokens     int
}

// Sampled records the id of a model response. It is short for [Branch.Record] with that id alone.
func (b *Branch) Sampled(responseID string) {
	if responseID != "" {
		_ = b.Record(Sample{ID: responseID})
	}
}

// Record notes a model response that the branch's answer rests on. Call it for each. Branches that share
// an id count as one. A branch with a sample that has no id needs a cross-check to be committed. So does one with no
// sample, unless it is a draft, a check or a step after a draft, where it is taken for plain code
// as long as no other branch of the step has a sample. In a draft after a draft, other branches may have one.
//
// If the stop reason says that the reply is not whole, the branch loses its vote. Record then returns
// [ErrFailedReply], so that the function can stop early. In shadow mode the first branch gets no such error.
func (b *Branch) Record(response Sample) error {
	n := b.node
	n.run.mu.Lock()
	// A straggler's call costs as much as any other, though its report has gone.
	for _, usage := range []*Usage{&n.usage, &n.run.usage} {
		usage.ModelCalls++
		usage.Tokens += max(response.Tokens, 0)
	}
	if n.account.tokens += uint64(max(response.Tokens, 0)); !b.isCharged {
		n.account.modelCalls++
	}
	if b.isCharged = false; b.report == nil {
		b.samples = append(b.samples, response)
	} else {
		n.report(false)
	}
	n.run.mu.Unlock()
	if sample.IsSoundStop(response.StopReason) {
		return nil
	}
	return b.disqualify(fmt.Errorf("%w: its stop reason is %q", ErrFailedReply, response.StopReason))
}

// passesForCode reports whether the branch has no sample, in a step that may be plain code.
func (b *Branch) passesForCode() bool {
	n := b.node
	return len(b.samples) == 0 && (n.draft || n.isCheck || slices.ContainsFunc(n.deps, func(dep *node) bool { return dep.draft }))
}

// checkSamples refuses a voter that passes for plain code beside a branch that called a model. A cache may have answered it.
// The branches of a draft after lanes read different texts, and only some of those may need a model.
func (n *node) checkSamples() error {
	mayDiffer := n.draft && slices.ContainsFunc(n.deps, (*node).hasLanes)
	if !mayDiffer && slices.ContainsFunc(n.voters(), func(o *outcome) bool { return o.branch.passesForCode() }) &&
		slices.ContainsFunc(n.branches, func(b *Branch) bool { return len(b.samples) > 0 }) {
		return fmt.Errorf("some branches recorded a sample and others none, as if a cache had answered them: %w", ErrNoSampleID)
	}
	return nil
}

// sampleIDs returns the ids by which the daemon tells the branch from a copy.
func (b *Branch) sampleIDs() []string {
	n, result := b.node, b.outcome
	switch {
	case b.passesForCode():
		return []string{"code-" + digest(b.id)} // it is as independent as its lane
	case result == nil:
		return n.copies.IDs(b.id, "", repliesOf(b.samples)...)
	case n.draft && n.source == nil:
		return b.draftIDs()
	}
	replies := repliesOf(b.samples, result.voted()...)
	ids := n.copies.IDs(b.id, result.ballot, replies...)
	if len(ids) > 0 && n.checked != nil && slices.ContainsFunc(replies, sample.Reply.IsHit) {
		ids = append(ids, sample.OriginalID(n.checked.id, result.ballot)) // it may replay the step that it checks
	}
	return ids
}

// draftIDs ties a cache hit to its original by the model's text too, since code may have made their values differ.
func (b *Branch) draftIDs() []string {
	copies, replies := b.node.copies, repliesOf(b.samples) // no answer was picked out of their text
	ids := copies.IDs(b.id, b.outcome.ballot, replies...)
	for i, s := range b.samples {
		if s.Text != "" && len(ids) > 0 && b.outcome.ballot != "" {
			ids = append(ids, copies.Original("text-"+digest(s.Text), replies[i].IsHit())...)
		}
	}
	return ids
}

// repliesOf returns what tells a branch's samples from others. voted is the parts of its result that are voted on.
func repliesOf(samples []Sample, voted ...string) []sample.Reply {
	replies := make([]sample.Reply, len(samples))
	for i, s := range samples {
		replies[i] = sample.Reply{ID: s.ID, Cached: s.Cached, Reasoning: sample.Reasoning(s.Text, voted...)}
	}
	return replies
}

// withholds reports whether a decision's leader may lead only because equal text took votes from another value.
func (n *node) withholds(decision *pb.Decision) bool {
	return n.state != folded && sample.Withholds(n.copies, decision.GetCount().GetTally())
}

// withheld turns a COMMIT that equal text may have handed to its value into an escalation.
func withheld(commit *pb.Decision) *pb.Decision {
	decision := proto.CloneOf(commit)
	decision.Verdict, decision.Value, decision.Endorsers = pb.Verdict_VERDICT_ESCALATE, "", nil
	return decision
}

// splitIDs fits ids to the contract, whose first id has a field of its own.
func splitIDs(ids []string) (first string, rest []string) {
	if len(ids) == 0 {
		return "", nil
	}
	return ids[0], slices.Compact(slices.Sorted(slices.Values(ids[1:])))
}
