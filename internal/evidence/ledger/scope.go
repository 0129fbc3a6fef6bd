package ledger

import "cmp"

// Scope is what one read covers: a key, or every key with a prefix.
//
// A write is exposed from its own sequence through the next write or baseline on its key.
// A read saw a foreign write exactly if it falls within a foreign write's exposure: whatever
// ended an exposure earlier was a baseline, the reader's own write, or itself foreign.
type Scope struct {
	Key    string
	Prefix bool

	index        int
	writes       timeline[*Write] // those with a sequence
	irreversible timeline[*Write]
	// exposure[i] sums up writes[:i+1]. It is cut back on a change and extended on demand.
	exposure []exposure
	writers  leastNodes
	rare     *rareHistory

	written span // the writes and baselines that this message added, for a key
	reread  span // the reads that this message may bear on
	listed  bool // in Index.unsettled
}

// rareHistory holds what most keys never have, so that they stay small.
type rareHistory struct {
	readers           timeline[*Node]
	baselines         timeline[struct{}]
	unsequencedWrites []*Write // for a key
	// unsequenced are the nodes that wrote here without a sequence.
	unsequenced leastNodes
	// covering are the prefixes that cover this key.
	covering []*Scope
}

var noRareHistory rareHistory

func (s *Scope) past() *rareHistory { return cmp.Or(s.rare, &noRareHistory) }

func (s *Scope) writablePast() *rareHistory {
	if s.rare == nil {
		s.rare = &rareHistory{}
	}
	return s.rare
}

// Read is one entry of a ledger.
type Read struct {
	Scope    *Scope
	Sequence uint64
	Branch   *Branch
}

// Write is one entry of a ledger.
type Write struct {
	Key        *Scope
	Sequence   uint64
	Branch     *Branch
	Reversible bool
}

// exposure is the latest end among some exposures, and the latest among other branches' than that one's.
type exposure struct {
	through  uint64
	branch   *Branch
	runnerUp uint64
}

// leastNodes keeps two nodes, so that one of them differs from any given node.
// It keeps those with the least ids, so that the order of arrival never shows.
type leastNodes [2]*Node

// add reports whether the number of nodes kept grew.
func (l *leastNodes) add(node *Node) bool {
	if node == l[0] || node == l[1] {
		return false
	}
	grew := l[1] == nil
	if l[0] == nil || node.ID < l[0].ID {
		l[0], l[1] = node, l[0]
	} else if l[1] == nil || node.ID < l[1].ID {
		l[1] = node
	}
	return grew
}

func (l *leastNodes) other(than *Node) *Node {
	if l[0] == than {
		return l[1]
	}
	return l[0]
}

// WithCovering yields a written key and the prefixes that cover it.
func (s *Scope) WithCovering(yield func(*Scope) bool) {
	if !yield(s) {
		return
	}
	for _, prefix := range s.past().covering {
		if !yield(prefix) {
			return
		}
	}
}

func (w *Write) exposedThrough() uint64 {
	return min(w.Key.writes.firstAfter(w.Sequence), w.Key.past().baselines.firstAfter(w.Sequence))
}

// UnorderedWriter returns another node whose write cannot be placed before or after the read, if there is one.
func (r Read) UnorderedWriter() *Node {
	if r.Sequence == 0 {
		return r.Scope.writers.other(r.Branch.Node)
	}
	return r.Scope.past().unsequenced.other(r.Branch.Node)
}

// SawForeignWrite reports whether the sequences show that the read saw another branch's write.
func (r Read) SawForeignWrite() bool {
	earlier := r.Scope.writes.countThrough(r.Sequence)
	if earlier == 0 {
		return false
	}
	exposed := r.Scope.exposureOf(earlier)
	if exposed.branch == r.Branch {
		return exposed.runnerUp >= r.Sequence
	}
	return exposed.through >= r.Sequence
}

// exposureOf sums up the first n writes.
func (s *Scope) exposureOf(n int) exposure {
	for i := len(s.exposure); i < n; i++ {
		var sum exposure
		if i > 0 {
			sum = s.exposure[i-1]
		}
		write := s.writes.events[i].what
		switch through := write.exposedThrough(); {
		case write.Branch == sum.branch:
			sum.through = max(sum.through, through)
		case through > sum.through:
			sum = exposure{through, write.Branch, sum.through}
		default:
			sum.runnerUp = max(sum.runnerUp, through)
		}
		s.exposure = append(s.exposure, sum)
	}
	return s.exposure[n-1]
}
