package evidence

import (
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// addNodes takes two passes, because a node may name one that comes later in the message.
func (s *Store) addNodes(proceed func() error, msgs []*pb.Node) error {
	if err := apply(proceed, s, "nodes", msgs, s.declareNode); err != nil {
		return err
	}
	if err := apply(proceed, s, "nodes", msgs, s.link); err != nil {
		return err
	}
	if cycle := s.order(s.change.New); cycle != nil {
		return cycleError(cycle, msgs)
	}
	return nil
}

func (s *Store) declareNode(_ int, msg *pb.Node) *Error {
	size, refusal := measure(s, msg, (*shape).node)
	if refusal != nil {
		return refusal
	}
	node := s.nodes[msg.Id]
	if node == nil {
		if len(s.nodes) == s.limits.Nodes {
			return Invalid("", "is past the limit of %d nodes", s.limits.Nodes)
		}
		node = s.newNode(msg)
	} else if amended, refusal := s.resendNode(node, msg); !amended {
		return refusal
	}
	s.held.remove(node.size)
	s.held.add(size)
	node.Msg, node.size, node.sentIn, node.unresolved = msg, size, s.message, msg.Outcome != nil
	node.Settings = s.settingsFor(node)
	s.touch(node)
	return nil
}

// resendNode reports whether a node that was sent again brings anything new.
func (s *Store) resendNode(node *Node, msg *pb.Node) (bool, *Error) {
	switch differs := s.forms.compare(node.Msg, node.size, msg); {
	case differs.field == "":
		node.sentIn = s.message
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
func (s *Store) link(_ int, msg *pb.Node) *Error {
	node := s.nodes[msg.Id]
	if linked := node.Deps != nil; linked {
		return nil
	}
	node.Deps = make([]*Node, 0, len(msg.DependsOn))
	for i, id := range msg.DependsOn {
		dep, refusal := s.Node("", id)
		if refusal != nil {
			return refusal.at("depends_on", i)
		}
		node.Deps = append(node.Deps, dep)
	}
	slices.SortFunc(node.Deps, ByID)
	node.Deps = slices.Compact(node.Deps)
	for _, dep := range node.Deps {
		dep.Dependents = append(dep.Dependents, node)
	}
	if slices.ContainsFunc(node.Deps, (*Node).Draft) {
		node.Settings = s.settingsFor(node)
	}

	if msg.CrossCheckOf == "" {
		return nil
	}
	checked, refusal := s.Node("cross_check_of", msg.CrossCheckOf)
	switch {
	case refusal != nil:
		return refusal
	case checked.Given():
		return Invalid("cross_check_of", "%q is given, so there is no vote to check", checked.ID)
	case checked.Draft():
		return Invalid("cross_check_of", "%q is a draft, so there is no vote to check", checked.ID)
	case checked.Match != node.Match:
		return Invalid("value_match", "is %v, but the checked node %q has %v", node.Match, checked.ID, checked.Match)
	}
	node.Checked = checked
	checked.Checkers = append(checked.Checkers, node)
	s.touch(checked)
	return nil
}
