// Package evidence indexes nodes, branches and ledgers, and refuses what is malformed or too large.
package evidence

import (
	"cmp"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence/ledger"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Store is the evidence of one call or stream. It keeps the messages that it is given,
// which must not change afterwards. After an error it must not be used again.
type Store struct {
	limits        *Limits
	policy, floor *pb.Policy
	lastSettings  *Settings

	nodes       map[string]*Node
	branches    map[string]*Branch
	checkpoints checkpointTree
	ledgers     ledger.Index
	domains     domains
	// tied has the first draft branch that was seen with each sample id and fault domain.
	tied map[tie]*Branch

	message      int // counts from one
	change       Change
	shape        shape
	forms        forms
	sent         size // this message, repeats included
	held         size
	derivedBytes int
	// supersededBytes is the text of the branches that were amended, to which the indexes still refer.
	supersededBytes int
}

// Change says what a message touched. It is valid until the next message.
type Change struct {
	// New lists the nodes that were not known before, in order of Index.
	New []*Node
	// Stale lists the nodes whose own evidence changed, or whose reads the change may bear on.
	Stale []*Node
	// Grown lists the nodes that got a new branch.
	Grown []*Node
	// Replaced lists the nodes whose given was replaced. Whether they had a reason is for the caller to judge.
	Replaced []Replacement
}

// Replacement is a given node that was replaced.
type Replacement struct {
	Node     *Node
	Position int // in the message
	// Consumed are the inputs that it named before.
	Consumed []Input
}

// Open readies an empty store. The policy must have its defaults filled in. The floor may be nil.
func (s *Store) Open(policy, floor *pb.Policy, limits *Limits) {
	s.policy, s.floor, s.limits, s.shape.limits = policy, floor, limits, limits
}

// Node returns the node with the id, or an error for the field that named it.
func (s *Store) Node(field, id string) (*Node, *Error) {
	if node := s.nodes[id]; node != nil {
		return node, nil
	}
	return nil, s.unknown(field, "node", id)
}

// GapStart returns the earliest first_sequence among the nodes with a gap in their ledgers.
func (s *Store) GapStart() ledger.GapStart { return s.ledgers.GapStart() }

// Gaps returns up to limit of the nodes whose gaps cast doubt on a read with this sequence, earliest first.
func (s *Store) Gaps(sequence uint64, limit int) []*Node {
	var nodes []*Node
	for _, gap := range s.ledgers.Gaps(sequence, limit) {
		nodes = append(nodes, s.nodes[gap.ID])
	}
	return nodes
}

func (s *Store) unknown(field, kind, id string) *Error {
	if refusal := CheckID(field, id, s.limits); refusal != nil {
		return refusal
	}
	return Invalid(field, "no %s has the id %q", kind, id)
}

// Add applies a message's nodes, branches, checkpoints and baselines, then its discards. It only checks
// the plans and reports. It calls proceed as it goes, and stops at its error.
func (s *Store) Add(msg *pb.ArbitrateStreamRequest, proceed func() error) (*Change, error) {
	if refusal := s.begin(msg); refusal != nil {
		return nil, refusal
	}
	if err := apply(proceed, s, "plans", msg.Plans, checkOnly(s, (*shape).node)); err != nil {
		return nil, err
	}
	if err := apply(proceed, s, "reports", msg.Reports, checkOnly(s, (*shape).report)); err != nil {
		return nil, err
	}
	s.ledgers.Begin()
	if err := s.addNodes(proceed, msg.Nodes); err != nil {
		return nil, err
	}
	if err := apply(proceed, s, "branches", msg.Branches, s.addBranch); err != nil {
		return nil, err
	}
	// An input may name a branch that comes later in the message.
	if err := apply(proceed, s, "nodes", msg.Nodes, s.resolveStatement); err != nil {
		return nil, err
	}
	if err := apply(proceed, s, "branches", msg.Branches, s.resolveBranch); err != nil {
		return nil, err
	}
	if err := apply(proceed, s, "checkpoints", msg.Checkpoints, s.addCheckpoint); err != nil {
		return nil, err
	}
	if err := apply(proceed, s, "baselines", msg.Baselines, s.addBaseline); err != nil {
		return nil, err
	}
	if err := apply(proceed, s, "discard", msg.Discard, s.discard); err != nil {
		return nil, err
	}

	s.forms = nil
	for _, node := range s.change.Grown {
		node.grown = false
		slices.SortFunc(node.Branches, BranchesByID)
		for place, branch := range node.Branches {
			branch.Place = place
		}
	}
	for _, node := range s.change.Stale {
		s.ledgers.SetGap(&node.ledger, !node.Isolated() && (node.Pending() > 0 || node.ledgerless > 0), node.Msg.FirstSequence)
	}
	mayGrow := func() error {
		if refusal := s.withinLimits(); refusal != nil {
			return refusal
		}
		return proceed()
	}
	return &s.change, s.ledgers.Settle(mayGrow, func(reader *ledger.Node) { s.touch(s.nodes[reader.ID]) })
}

func (s *Store) begin(msg *pb.ArbitrateStreamRequest) *Error {
	refusal := cmp.Or(atMost("nodes", msg.Nodes, s.limits.Nodes), atMost("plans", msg.Plans, s.limits.Nodes),
		atMost("reports", msg.Reports, s.limits.Nodes), atMost("branches", msg.Branches, s.limits.Branches))
	if refusal != nil {
		return refusal
	}
	s.sent = size{elements: len(msg.Decide) + len(msg.Discard) + len(msg.Checkpoints) + len(msg.Baselines) + len(msg.Policy.GetEnforce())}
	if s.sent.elements > s.limits.Elements {
		return Invalid("", "the message has at least %d list elements; the limit is %d", s.sent.elements, s.limits.Elements)
	}
	// Growing these step by step would cost a small call time, and a large one memory.
	nodes, branches := len(msg.Nodes), len(msg.Branches)
	if s.message++; s.message == 1 {
		s.nodes, s.branches = make(map[string]*Node, nodes), make(map[string]*Branch, branches)
		s.ledgers.Open(min(branches, 64)) // the branches of a large call may have no ledgers
	}
	s.change = Change{New: make([]*Node, 0, nodes), Stale: make([]*Node, 0, nodes), Grown: make([]*Node, 0, min(nodes, branches))}
	return nil
}

func atMost[T any](field string, list []T, limit int) *Error {
	if len(list) > limit {
		return Invalid(field, "has %d entries; the limit is %d", len(list), limit)
	}
	return nil
}

// apply adds each element of a list, and stops at a refusal, a limit or proceed's error.
func apply[T any](proceed func() error, s *Store, field string, list []T, add func(int, T) *Error) error {
	for i, element := range list {
		if i%64 == 0 {
			if err := proceed(); err != nil {
				return err
			}
		}
		refusal := add(i, element)
		if refusal == nil {
			refusal = s.withinLimits()
		}
		if refusal != nil {
			return refusal.at(field, i)
		}
	}
	return nil
}

// measure checks one element's shape and returns its size.
func measure[T any](s *Store, element T, check func(*shape, T)) (size, *Error) {
	s.shape.size = size{}
	check(&s.shape, element)
	s.sent.add(s.shape.size)
	if s.shape.refusal != nil {
		return size{}, s.shape.refusal
	}
	return s.shape.size, s.withinLimits()
}

// checkOnly takes the place of adding, for what is not evidence.
func checkOnly[T any](s *Store, check func(*shape, T)) func(int, T) *Error {
	return func(_ int, element T) *Error {
		_, refusal := measure(s, element, check)
		return refusal
	}
}

func (s *Store) touch(node *Node) {
	if node.changedIn != s.message {
		node.changedIn = s.message
		s.change.Stale = append(s.change.Stale, node)
	}
}

func (s *Store) addCheckpoint(_ int, msg *pb.Checkpoint) *Error {
	text, refusal := measure(s, msg, (*shape).checkpoint)
	if refusal != nil {
		return refusal
	}
	fresh, refusal := s.checkpoints.add(msg.Hash, msg.ParentHash)
	if fresh {
		s.held.add(size{1, text.bytes})
	}
	return refusal
}

func (s *Store) addBaseline(_ int, msg *pb.Baseline) *Error {
	text, refusal := measure(s, msg, (*shape).baseline)
	if refusal == nil && s.ledgers.AddBaseline(msg.Key, msg.Sequence) {
		s.held.add(size{1, text.bytes})
	}
	return refusal
}

func (s *Store) discard(_ int, id string) *Error {
	branch := s.branches[id]
	if branch == nil {
		return s.unknown("", "branch", id)
	}
	if !branch.Discarded {
		branch.Discarded = true
		s.touch(branch.Node)
	}
	return nil
}
