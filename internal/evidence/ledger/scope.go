package ledger

import (
	"cmp"
	"slices"
)

// Scope is what one read covers: a key, or every key with a prefix.
//
// A write is exposed from its own sequence through the next write or baseline on its key.
// A read saw a foreign write exactly if it falls within a foreign write's exposure: whatever
// ended an exposure earlier was a baseline, the reader's own write, or itself foreign.
type Scope struct {
	Key             string
	Prefix          bool
	hasIrreversible bool

	index  int
	writes timeline[*Write] // those with a sequence
	// lastIrreversible is, for a key, the sequence of its last irreversible write. One without a sequence may be the very last.
	lastIrreversible uint64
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
	lasting  *intervals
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
	// through is the end of its exposure.
	through uint64
}

// exposure points at the write that is exposed the longest, and at the longest exposed of any other branch.
type exposure struct{ latest, runnerUp int32 }

const none = -1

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

// withCovering yields a written key and the prefixes that cover it.
func (s *Scope) withCovering(yield func(*Scope) bool) {
	if !yield(s) {
		return
	}
	for _, prefix := range s.past().covering {
		if !yield(prefix) {
			return
		}
	}
}

// SawForeignWrite reports whether the sequences show that the read saw another branch's write.
func (r Read) SawForeignWrite() bool {
	earlier := r.Scope.writes.countThrough(r.Sequence)
	if earlier == 0 {
		return false
	}
	exposed := r.Scope.exposureOf(earlier)
	if latest := r.Scope.write(exposed.latest); latest.Branch != r.Branch {
		return latest.through >= r.Sequence
	}
	return exposed.runnerUp != none && r.Scope.write(exposed.runnerUp).through >= r.Sequence
}

func (s *Scope) write(position int32) *Write { return s.writes.events[position].what }

// exposureOf sums up the first n writes.
func (s *Scope) exposureOf(n int) exposure {
	s.exposure = slices.Grow(s.exposure, max(0, n-len(s.exposure)))
	for i := int32(len(s.exposure)); int(i) < n; i++ {
		sum := exposure{i, none}
		if i > 0 {
			sum = s.exposure[i-1]
		}
		switch write, latest := s.write(i), s.write(sum.latest); {
		case write.Branch == latest.Branch:
			if write.through > latest.through {
				sum.latest = i
			}
		case write.through > latest.through:
			sum = exposure{i, sum.latest}
		case sum.runnerUp == none || write.through > s.write(sum.runnerUp).through:
			sum.runnerUp = i
		}
		s.exposure = append(s.exposure, sum)
	}
	return s.exposure[n-1]
}
