package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// A step's rest is the part of its value on which no vote was taken: what a Key leaves out, or a model's text in a
// given step. Later steps read the step's value from a draft beside it, so that the rest has lanes like any free text.

var errOtherKey = errors.New("it was run to give a later step one more lane, but does not hold the committed key")

// keepRest keeps the endorsers of a step with a key, unless they gave one whole value. The vote then covers the rest too.
func (n *node) keepRest(endorsers []*outcome) {
	differs := func(o *outcome) bool { return !bytes.Equal(o.value, endorsers[0].value) }
	if n.hasKey && (n.endorsers != nil || slices.ContainsFunc(endorsers, differs)) {
		n.endorsers = endorsers
	}
}

// restOf returns the draft that holds a settled step's rest, or nil if it has none.
func restOf(source *node) *node {
	if source.rest != nil || source.endorsers == nil {
		return source.rest
	}
	id := source.id + "/rest"
	rest := source.run.newNode(id, plan{draft: true, source: source, timeout: source.timeout, do: source.do, domains: source.domains})
	rest.spec = &pb.Node{
		Id: id, Draft: true, Isolation: pb.Isolation_ISOLATION_PRIVATE_STATE,
		MaxFaults: source.spec.MaxFaults, RequiredObservations: source.spec.GetRequiredObservations(),
	}
	rest.budget.isDefault = true
	if source.given {
		rest.do = func(context.Context, *Branch) (product, error) { return product{}, ErrUnvotedText }
	} else {
		// Further branches must find the store as the endorsers did.
		rest.deps, rest.memo, rest.fromState = slices.Clone(source.deps), source.winner.branch.memo, source.fromState
	}
	source.rest = rest
	return rest
}

// isFixed reports whether the node is the rest of a given step, which runs once and so has no further branch.
func (n *node) isFixed() bool { return n.source != nil && n.source.given }

// copyEndorsers makes each endorser of a step a branch of its rest.
func (n *node) copyEndorsers() {
	if n.source == nil {
		return
	}
	for _, endorser := range n.source.endorsers {
		if endorser.isCopied || n.single && !bytes.Equal(endorser.value, n.source.winner.value) {
			continue
		}
		endorser.isCopied = true
		original := endorser.branch
		b := n.addBranch(original.index)
		b.samples, b.checkpoints = original.samples, original.checkpoints
		b.outcome = &outcome{product: endorser.product, branch: b, ballot: digest(string(endorser.value))}
		b.report = &pb.Branch{
			Id: b.id, NodeId: n.id, Value: b.outcome.ballot, FaultDomain: original.report.GetFaultDomain(),
			ParentStateHash: original.report.GetParentStateHash(), History: proto.CloneOf(original.report.GetHistory()),
		}
		if n.isFixed() {
			b.samples = nil // it has one lane, whatever their ids
		} else {
			b.inputs, b.report.Inputs = original.inputs, endorser.inputs
		}
		if !n.single {
			b.lane = original.lane
		}
		b.report.SampleId, b.report.SampleIds = splitIDs(b.sampleIDs())
		n.lanes[b.lane] = b.outcome
		n.usage.Branches++ // the daemon counts it against the budget
		n.run.evidence.addNode(n)
		n.run.evidence.addBranch(b)
	}
}

// votedCalls returns the replies that further branches of a step get, since the world may have changed after its vote.
// They are those that all endorsers got or, if its own effects have run, all that the winner got.
func (n *node) votedCalls() []toolCall {
	return slices.DeleteFunc(slices.Clone(n.winner.branch.calls), func(call toolCall) bool {
		return len(n.winner.effects) == 0 &&
			slices.ContainsFunc(n.endorsers, func(o *outcome) bool { return !slices.ContainsFunc(o.branch.calls, call.equals) })
	})
}

// holdsKey reports whether a result of a step's rest agrees with the step's COMMIT.
// For any other node it does.
func (n *node) holdsKey(made product) bool {
	return n.source == nil || slices.ContainsFunc(n.source.endorsers, func(endorser *outcome) bool {
		match := n.source.spec.GetValueMatch()
		return n.source.same(ballot(made.answer, "", match), ballot(endorser.answer, "", match))
	})
}

// restsOnText reports whether a given step's branch has a model's unvoted text in it.
func (b *Branch) restsOnText() bool {
	return len(b.samples) > 0 || b.readText || slices.ContainsFunc(b.node.deps, func(dep *node) bool {
		return dep.hasLanes() || dep.endorsers != nil && dep.fewest != 1
	})
}

// oneSample returns ErrUnvotedText if a decision faults the node for reading a given step that holds a model's text.
func (n *node) oneSample(decision *pb.Decision) error {
	for _, dep := range n.deps {
		if dep.isFixed() && slices.ContainsFunc(decision.GetFindings(), func(f *pb.Finding) bool {
			return f.GetNodeId() == dep.id || slices.Contains(f.GetSubjects(), dep.id)
		}) {
			return fmt.Errorf("step %q: %w", dep.source.id, ErrUnvotedText)
		}
	}
	return nil
}
