package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// Output is all that a node's consumers need to know of it.
type Output struct {
	// Sound means that the node holds no consumer back. It is settled, or would be if it did not rest on one sample.
	Sound bool
	// ambiguous means that a consumer has to say what it took.
	ambiguous bool
	// opaque marks an ambiguous given that states no value, against which no input can be checked.
	opaque bool
	// hasSole means that a consumer who names nothing has taken the node's one value, and rejectsSilence that this poisons it.
	hasSole, rejectsSilence bool
	// inLanes means that the consumers' lanes depend on evidence further up, of which the output shows nothing.
	inLanes bool

	accepts  acceptance
	value    string // the key that onlyValue accepts
	accepted []bool // by ValueID for heldValues, and by Place for usableBranches
	// bottleneck is a node that puts all consumers in one lane: this one, or one above it.
	bottleneck *evidence.Node
}

type acceptance uint8

const (
	anyValue acceptance = iota
	onlyValue
	heldValues
	usableBranches
	nothing
)

func outputOf(j *Judgement, g *Graph) Output {
	node := j.Node
	var output Output
	switch {
	case node.Stated != nil:
		output = statedOutput(j, g)
	case node.Draft():
		output = draftOutput(j)
	default:
		output = votedOutput(j)
	}
	output.rejectsSilence = output.hasSole && output.rejects(evidence.Input{Dep: node, Key: soleKey(node)})
	output.Sound = j.Settled()
	if output.inLanes = node.NearestDraft != nil; output.inLanes {
		output.bottleneck = bottleneckAbove(node, g)
		if node.Given() || output.bottleneck == nil && output.hasSole {
			output.bottleneck = node
		}
	}
	return output
}

func soleKey(node *evidence.Node) string {
	if node.Stated != nil {
		return node.Stated.Value.Key
	}
	return node.Branches[0].Value.Key
}

func votedOutput(j *Judgement) Output {
	node := j.Node
	output := Output{ambiguous: node.Pending() > 0 || node.Values() > 1}
	output.hasSole = !output.ambiguous && len(node.Branches) > 0
	switch {
	case j.Settled():
		output.accepts, output.value = onlyValue, winningKey(j)
	case len(node.Branches) > 0 && node.Pending() == 0:
		output.accepts, output.accepted = heldValues, make([]bool, node.Values())
		for _, voter := range j.Voters {
			output.accepted[voter.ValueID] = true
		}
	}
	return output
}

func draftOutput(j *Judgement) Output {
	node := j.Node
	output := Output{ambiguous: len(node.Branches) != 1 || node.Pending() > 0, accepts: usableBranches, accepted: make([]bool, len(node.Branches))}
	output.hasSole = !output.ambiguous
	for _, b := range j.Voters {
		output.accepted[b.Place] = true
	}
	return output
}

func statedOutput(j *Judgement, g *Graph) Output {
	node := j.Node
	output := Output{ambiguous: !node.Given() || node.Stated.Replaced || mayVary(node, g)}
	stated := node.Stated.Spelling != ""
	output.hasSole = !output.ambiguous && stated
	output.opaque = output.ambiguous && !stated
	switch {
	case j.Poisoned:
		output.accepts = nothing
	case stated:
		output.accepts, output.value = onlyValue, node.Stated.Value.Key
	}
	return output
}

// mayVary reports whether a dependency could have handed the node more than one value.
func mayVary(node *evidence.Node, g *Graph) bool {
	return slices.ContainsFunc(node.Deps, func(dep *evidence.Node) bool { return g.Judged(dep).Output.ambiguous })
}

// Equal reports whether consumers are sure to be judged alike under both outputs.
func (o *Output) Equal(other *Output) bool {
	return !o.inLanes && o.Sound == other.Sound && o.ambiguous == other.ambiguous && o.accepts == other.accepts &&
		o.value == other.value && o.hasSole == other.hasSole && o.opaque == other.opaque &&
		slices.Equal(o.accepted, other.accepted)
}

// rejects reports whether the input poisons its consumer.
func (o *Output) rejects(in evidence.Input) bool {
	switch o.accepts {
	case onlyValue:
		return in.Key != o.value
	case heldValues:
		id, found := in.Dep.ValueID(in.Key)
		return !found || !o.accepted[id]
	case usableBranches:
		taken := in.Branch
		if o.hasSole {
			taken = in.Dep.Branches[0]
		}
		return taken != nil && (!o.accepted[taken.Place] || in.Spelling != "" && in.Key != taken.Value.Key)
	default:
		return o.accepts == nothing
	}
}

// leavesUnknown reports whether the input, though it is named, does not show what was consumed.
func (o *Output) leavesUnknown(in evidence.Input) bool {
	return o.opaque || o.ambiguous && o.accepts == usableBranches && in.Branch == nil
}
