package evidence

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const voted = pb.BranchStatus_BRANCH_STATUS_VOTED

func (s *Store) addBranch(_ int, msg *pb.Branch) *Error {
	size, refusal := measure(s, msg, (*shape).branch)
	if refusal != nil {
		return refusal
	}
	branch := s.branches[msg.Id]
	if branch == nil {
		branch, refusal = s.newBranch(msg)
	} else {
		var amended bool
		if amended, refusal = s.resendBranch(branch, msg); !amended {
			return refusal
		}
	}
	if refusal != nil {
		return refusal
	}

	if branch.Msg != nil {
		s.derivedBytes -= derivedBytes(branch.Node, branch.Value, branch.Inputs)
	}
	firstLedger := msg.Ledger != nil && branch.Msg.GetLedger() == nil
	s.held.remove(branch.size)
	s.held.add(size)
	branch.Msg, branch.size, branch.sentIn, branch.unresolved = msg, size, s.message, true
	s.touch(branch.Node)
	if firstLedger {
		branch.Node.ledgerless--
		s.ledgers.Add(&branch.Ledger, msg.Ledger)
	}
	return nil
}

// resolveBranch reads the inputs of a branch that is new or amended.
func (s *Store) resolveBranch(_ int, msg *pb.Branch) (refusal *Error) {
	branch := s.branches[msg.Id]
	if !branch.unresolved {
		return nil
	}
	branch.unresolved = false
	if branch.Inputs, refusal = s.resolveInputs(branch.Node, msg.Inputs); refusal != nil {
		return refusal
	}
	s.derivedBytes += derivedBytes(branch.Node, branch.Value, branch.Inputs)
	return nil
}

func (s *Store) newBranch(msg *pb.Branch) (*Branch, *Error) {
	node, refusal := s.Node("node_id", msg.NodeId)
	switch {
	case refusal != nil:
		return nil, refusal
	case node.Msg.Outcome != nil:
		return nil, Invalid("node_id", "%q is given or summarized, so it has no branches", node.ID)
	case len(s.branches) == s.limits.Branches:
		return nil, Invalid("", "is past the limit of %d branches", s.limits.Branches)
	case len(node.Branches) == s.limits.BranchesPerNode:
		return nil, Invalid("node_id", "%q is at the limit of %d branches for one node", node.ID, s.limits.BranchesPerNode)
	}
	branch := &Branch{Node: node}
	branch.Ledger.Node = &node.ledger
	branch.Value = match.Of(msg.Value, node.Match)
	if node.Draft() && branch.Value.Flaw != match.Blank {
		branch.Value.Flaw = match.NoFlaw // a draft is free text, even where votes are matched as JSON
	}
	branch.Discarded = msg.Status == pb.BranchStatus_BRANCH_STATUS_DISCARDED
	if msg.FaultDomain != "" && node.Enforces(pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN) {
		branch.Domain = s.domainAt(node, msg.FaultDomain)
	}
	s.branches[msg.Id] = branch

	var held bool
	if len(node.Branches) == 0 {
		const usualVote = 6
		node.Branches = make([]*Branch, 0, usualVote)
	} else if branch.ValueID, held = node.ValueID(branch.Value.Key); !held {
		if node.values == nil {
			node.values = map[string]int{node.Branches[0].Value.Key: 0}
		}
		branch.ValueID = len(node.values)
		node.values[branch.Value.Key] = branch.ValueID
	}
	node.Branches = append(node.Branches, branch)
	node.ledgerless++
	if !node.grown {
		node.grown = true
		s.change.Grown = append(s.change.Grown, node)
	}
	return branch, nil
}

// resendBranch reports whether a branch that was sent again brings anything new.
func (s *Store) resendBranch(branch *Branch, msg *pb.Branch) (bool, *Error) {
	differs := s.forms.compare(branch.Msg, branch.size, msg)
	if differs.field != "" && branch.sentIn == s.message {
		return false, Invalid("id", "two different branches have the id %q; they differ in %s", msg.Id, differs.field)
	}
	branch.sentIn = s.message
	switch {
	case differs.field == "":
		return false, nil
	case cmp.Or(branch.Msg.Status, voted) != cmp.Or(msg.Status, voted) && !restatesDiscard(branch, msg):
		return false, Invalid("status", "differs from what branch %q was sent with before; only discard can change it", msg.Id)
	case differs.forbidden != "":
		return false, Invalid(differs.forbidden, "differs from what branch %q was sent with before; a retry needs an id of its own", msg.Id)
	}
	// The indexes keep text of the first message, and of the one that brought the ledger.
	if !branch.amended || branch.Msg.Ledger == nil && msg.Ledger != nil {
		s.supersededBytes += max(branch.size.bytes, proto.Size(msg.Ledger))
	}
	branch.amended = true
	return true, nil
}

// restatesDiscard lets a discarded branch come again with the status that it has now, or the one that it had.
func restatesDiscard(branch *Branch, msg *pb.Branch) bool {
	const discarded = pb.BranchStatus_BRANCH_STATUS_DISCARDED
	return branch.Discarded && (msg.Status == discarded || branch.Msg.Status == discarded)
}
