package evidence

import (
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// addNodes takes two passes, because a node may name one that comes later in the message.
func (s *Store) addNodes(proceed func() error, msgs []*pb.Node) error {
	if len(msgs) == 0 {
		return nil
	}
	known := len(s.nodes)
	if err := apply(proceed, s, "nodes", msgs, s.declareNode); err != nil {
		return err
	}
	err := apply(proceed, s, "nodes", msgs, func(position int, msg *pb.Node) *Error {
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
		return s.state(position, node, msg)
	})
	if err != nil {
		return err
	}
	if cycle := s.order(s.change.New); cycle != nil {
		return cycleError(cycle, msgs)
	}
	return nil
}

func (s *Store) declareNode(_ int, msg *pb.Node) *Error {
	size, fault := measure(s, msg, (*shape).node)
	if fault != nil {
		return fault
	}
	node := s.nodes[msg.Id]
	if node == nil {
		if len(s.nodes) == s.limits.Nodes {
			return Invalid("", "is past the limit of %d nodes", s.limits.Nodes)
		}
		node = s.newNode(msg)
	} else if amended, fault := s.resendNode(node, msg); !amended {
		return fault
	}
	s.held.remove(node.size)
	s.held.add(size)
	node.Msg, node.size, node.sentIn = msg, size, s.message
	node.Settings = s.settingsFor(msg)
	s.touch(node)
	return nil
}

// resendNode reports whether a node that was sent again brings anything new.
func (s *Store) resendNode(node *Node, msg *pb.Node) (bool, *Error) {
	switch differs := s.forms.compare(node.Msg, node.size, msg); {
	case differs.field == "":
		if node.sentIn != s.message {
			node.sentIn, node.linkedIn = s.message, s.message
		}
		return false, nil
	case node.sentIn == s.message:
		return false, Invalid("id", "two different nodes have the id %q; they differ in %s", msg.Id, differs.field)
	case differs.forbidden != "":
		return false, Invalid(differs.forbidden, "differs from what node %q was sent with before, and may not change this way", msg.Id)
	default:
		return true, nil
	}
}

func (s *Store) newNode(msg *pb.Node) *Node {
	node := &Node{}
	node.ID, node.Index, node.ledger.ID = msg.Id, len(s.nodes), msg.Id
	s.nodes[msg.Id] = node
	s.change.New = append(s.change.New, node)
	return node
}

// link resolves a new node's edges.
func (s *Store) link(node *Node, msg *pb.Node) *Error {
	node.Deps = make([]*Node, 0, len(msg.DependsOn))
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
