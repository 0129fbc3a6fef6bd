package evidence

import (
	"cmp"
	"context"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// addNodes takes two passes, because a node may name one that comes later in the message.
func (s *Store) addNodes(ctx context.Context, msgs []*pb.Node) error {
	if len(msgs) == 0 {
		return nil
	}
	known := len(s.nodes)
	if err := apply(ctx, s, "nodes", msgs, s.declareNode); err != nil {
		return err
	}
	err := apply(ctx, s, "nodes", msgs, func(_ int, msg *pb.Node) *Error {
		node := s.nodes[msg.Id]
		if node.linkedIn == s.message {
			return nil
		}
		node.linkedIn = s.message
		if node.Index >= known {
			if fault := s.link(node, msg); fault != nil {
				return fault
			}
		}
		return s.state(node, msg)
	})
	if err != nil {
		return err
	}
	if cycle := s.order(s.change.New); cycle != nil {
		return cycleError(cycle, msgs)
	}
	return nil
}

func (s *Store) declareNode(position int, msg *pb.Node) *Error {
	size, fault := measure(s, msg, (*shape).node)
	if fault != nil {
		return fault
	}
	node := s.nodes[msg.Id]
	switch {
	case node == nil:
		if len(s.nodes) == s.limits.Nodes {
			return Invalid("", "is past the limit of %d nodes", s.limits.Nodes)
		}
		node = s.newNode(msg)
	case node.sentIn == s.message:
		if field := nodeDifference(node.Msg, msg); field != "" {
			return Invalid("id", "two different nodes have the id %q; they differ in %s", msg.Id, field)
		}
		return nil
	case nodeDifference(node.Msg, msg) == "":
		node.sentIn, node.linkedIn = s.message, s.message
		return nil
	default:
		if field := forbiddenNodeChange(node.Msg, msg); field != "" {
			return Invalid(field, "differs from what node %q was sent with before, and may not change this way", msg.Id)
		}
		if node.Given() && !sameOutcome(node.Msg, msg) {
			s.change.Regiven = append(s.change.Regiven, Sent{node, position})
		}
	}
	s.held.remove(node.size)
	s.held.add(size)
	node.Msg, node.size, node.sentIn = msg, size, s.message
	s.touch(node)
	return nil
}

func (s *Store) newNode(msg *pb.Node) *Node {
	node := s.nodeSlab.One()
	node.ID, node.Index = msg.Id, len(s.nodes)
	node.MaxFaults = int(*cmp.Or(msg.MaxFaults, s.policy.MaxFaults))
	node.MaxBranches, node.enforce = int(s.policy.GetMaxBranches()), s.policy.Enforce
	node.HistoryRule = cmp.Or(msg.HistoryRule, s.policy.HistoryRule)
	node.Match = cmp.Or(msg.ValueMatch, s.policy.ValueMatch)
	s.nodes[msg.Id] = node
	s.change.New = append(s.change.New, node)
	return node
}

// link resolves a new node's edges.
func (s *Store) link(node *Node, msg *pb.Node) *Error {
	node.Deps = s.edgeSlab.Room(len(msg.DependsOn))
	for i, id := range msg.DependsOn {
		dep, fault := s.Node("", id)
		if fault != nil {
			return fault.at("depends_on", i)
		}
		node.Deps = append(node.Deps, dep)
	}
	slices.SortFunc(node.Deps, ByID)
	node.Deps = slices.Compact(node.Deps)
	for _, dep := range node.Deps {
		if dep.Dependents == nil {
			dep.Dependents = s.edgeSlab.Room(1)
		}
		dep.Dependents = append(dep.Dependents, node)
	}

	if msg.CrossCheckOf == "" {
		return nil
	}
	checked, fault := s.Node("cross_check_of", msg.CrossCheckOf)
	switch {
	case fault != nil:
		return fault
	case checked.Given():
		return Invalid("cross_check_of", "%q is given, so there is no vote to check", checked.ID)
	case checked.Match != node.Match:
		return Invalid("value_match", "is %v, but the checked node %q has %v", node.Match, checked.ID, checked.Match)
	}
	node.Checked = checked
	checked.Checkers = append(checked.Checkers, node)
	s.touch(checked)
	return nil
}

// state resolves the outcome of a given or summarized node.
func (s *Store) state(node *Node, msg *pb.Node) *Error {
	if msg.Outcome == nil {
		return nil
	}
	field, spelling, sent := "summary", msg.GetSummary().GetValue(), msg.GetSummary().GetInputs()
	if given := msg.GetGiven(); given != nil {
		field, spelling, sent = "given", given.Value, given.Inputs
	}
	inputs, fault := s.resolveInputs(node, sent)
	if fault != nil {
		return fault.within(field)
	}
	if node.Stated != nil {
		clear(node.Stated.Inputs) // or the slab would keep their text alive
	}
	node.Stated = &Statement{Spelling: spelling, Value: s.valueOf(node, spelling), Inputs: inputs}
	return nil
}

func (s *Store) resolveInputs(consumer *Node, sent []*pb.Input) ([]Input, *Error) {
	inputs := s.inputSlab.Room(len(sent))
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
	slices.SortStableFunc(inputs, func(a, b Input) int { return ByID(a.Dep, b.Dep) })
	inputs = slices.Compact(inputs)
	for i := 1; i < len(inputs); i++ {
		if second := inputs[i]; second.Dep == inputs[i-1].Dep {
			position := slices.IndexFunc(sent, func(in *pb.Input) bool { return in.NodeId == second.Dep.ID && in.Value == second.Spelling })
			return nil, Invalid("", "is a second, different input from %q", second.Dep.ID).at("inputs", position)
		}
	}
	return inputs, nil
}

// valueOf remembers each node's last spelling, because most of its voters and consumers repeat it.
func (s *Store) valueOf(node *Node, spelling string) match.Value {
	if spelling == "" || spelling != node.lastSpelling {
		node.lastSpelling, node.lastValue = spelling, match.Of(spelling, node.Match)
		if node.Match != pb.ValueMatch_VALUE_MATCH_EXACT {
			s.canonicalBytes += len(node.lastValue.Key)
		}
	}
	return node.lastValue
}
