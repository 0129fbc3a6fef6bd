package evidence

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Input is what was consumed from a dependency.
type Input struct {
	Dep      *Node
	Spelling string
	// Key is the value's form under the dependency's matching.
	Key string
	// Branch is the draft's branch that was named, if any. Where Spelling is empty, Key is that branch's.
	Branch *Branch
}

func byDependency(a, b Input) int { return ByID(a.Dep, b.Dep) }

func (s *Store) resolveInputs(consumer *Node, sent []*pb.Input) ([]Input, *Error) {
	inputs := make([]Input, 0, len(sent))
	for i, in := range sent {
		input, refusal := s.resolveInput(consumer, in)
		if refusal != nil {
			return nil, refusal.at("inputs", i)
		}
		inputs = append(inputs, input)
	}
	slices.SortFunc(inputs, byDependency)
	inputs = slices.Compact(inputs)
	for i := 1; i < len(inputs); i++ {
		if dep := inputs[i].Dep; dep == inputs[i-1].Dep {
			first := sent[slices.IndexFunc(sent, func(in *pb.Input) bool { return in.NodeId == dep.ID })]
			position := slices.IndexFunc(sent, func(in *pb.Input) bool { return in.NodeId == dep.ID && !proto.Equal(in, first) })
			return nil, Invalid("", "is a second, different input from %q", dep.ID).at("inputs", position)
		}
	}
	return inputs, nil
}

func (s *Store) resolveInput(consumer *Node, in *pb.Input) (Input, *Error) {
	dep := consumer.dependency(in.NodeId)
	switch {
	case dep == nil:
		return Input{}, Invalid("node_id", "%q is not a direct dependency of %q", in.NodeId, consumer.ID)
	case dep.Draft() && consumer.Summarized():
		return Input{}, Invalid("node_id", "%q is a draft, and a summary names no input from one; its replicas count its lanes", dep.ID)
	case !dep.Draft() && in.BranchId != "":
		return Input{}, Invalid("branch_id", "is set, but %q is not a draft; name the value that was consumed, or declare that node a draft", dep.ID)
	}
	input := Input{Dep: dep, Spelling: in.Value, Key: match.Of(in.Value, dep.Match).Key}
	if in.BranchId == "" {
		return input, nil
	}
	if input.Branch = s.branches[in.BranchId]; input.Branch == nil || input.Branch.Node != dep {
		return Input{}, Invalid("branch_id", "%q has no branch with the id %q", dep.ID, in.BranchId)
	}
	if in.Value == "" {
		input.Key = input.Branch.Value.Key
	}
	return input, nil
}

// derivedBytes returns the most that a resolved value and its inputs take beside their messages.
func derivedBytes(node *Node, value match.Value, inputs []Input) (bytes int) {
	bytes = heapInput * len(inputs)
	if node.Match != pb.ValueMatch_VALUE_MATCH_EXACT {
		bytes += len(value.Key)
	}
	for _, in := range inputs {
		if in.Dep.Match != pb.ValueMatch_VALUE_MATCH_EXACT && in.Spelling != "" {
			bytes += len(in.Key)
		}
	}
	return bytes
}
