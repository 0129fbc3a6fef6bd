package evidence

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Input is what was consumed from a dependency.
type Input struct {
	Dep      *Node
	Spelling string
	// Key is the value's form under the dependency's matching.
	Key string
}

func byDependency(a, b Input) int { return ByID(a.Dep, b.Dep) }

func (s *Store) resolveInputs(consumer *Node, sent []*pb.Input) ([]Input, *Error) {
	inputs := make([]Input, 0, len(sent))
	for i, in := range sent {
		dep := consumer.dependency(in.NodeId)
		if dep == nil {
			return nil, Invalid("node_id", "%q is not a direct dependency of %q", in.NodeId, consumer.ID).at("inputs", i)
		}
		inputs = append(inputs, Input{Dep: dep, Spelling: in.Value, Key: s.valueOf(dep, in.Value).Key})
	}
	if len(inputs) < 2 {
		return inputs, nil
	}
	slices.SortFunc(inputs, byDependency)
	inputs = slices.Compact(inputs)
	for i := 1; i < len(inputs); i++ {
		if dep := inputs[i].Dep; dep == inputs[i-1].Dep {
			first := sent[slices.IndexFunc(sent, func(in *pb.Input) bool { return in.NodeId == dep.ID })]
			position := slices.IndexFunc(sent, func(in *pb.Input) bool { return in.NodeId == dep.ID && in.Value != first.Value })
			return nil, Invalid("", "is a second, different input from %q", dep.ID).at("inputs", position)
		}
	}
	return inputs, nil
}

// recentValues are the last spellings that a message had to bring into their canonical form.
// Most voters and consumers repeat one of them.
type recentValues struct {
	values [4]recentValue
	next   int
}

type recentValue struct {
	spelling string
	rule     pb.ValueMatch
	value    match.Value
}

func (s *Store) valueOf(node *Node, spelling string) match.Value {
	if node.Match == pb.ValueMatch_VALUE_MATCH_EXACT {
		return match.Of(spelling, node.Match)
	}
	recent := &s.recent
	for i := range recent.values {
		if v := &recent.values[i]; v.rule == node.Match && v.spelling == spelling {
			return v.value
		}
	}
	value := match.Of(spelling, node.Match)
	recent.values[recent.next%len(recent.values)] = recentValue{spelling, node.Match, value}
	recent.next++
	return value
}

// canonicalBytes returns the most that a value's and its inputs' canonical forms take beside their spellings.
func canonicalBytes(node *Node, value match.Value, inputs []Input) (bytes int) {
	if node.Match != pb.ValueMatch_VALUE_MATCH_EXACT {
		bytes = len(value.Key)
	}
	for _, in := range inputs {
		if in.Dep.Match != pb.ValueMatch_VALUE_MATCH_EXACT {
			bytes += len(in.Key)
		}
	}
	return bytes
}
