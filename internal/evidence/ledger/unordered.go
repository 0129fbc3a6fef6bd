package ledger

import (
	"iter"
	"slices"
)

// UnorderedWriter returns another node whose write cannot be placed before or after the read, if there is one.
func (r Read) UnorderedWriter() *Node {
	if r.Sequence == 0 {
		return r.Scope.writers.other(r.Branch.Node)
	}
	return r.Scope.past().unsequenced.other(r.Branch.Node)
}

// Accesses holds, for each scope, up to two of a node's branches that touched it, and two that did so without a sequence.
type Accesses map[*Scope]struct{ all, unsequenced branchPair }

// Unsequenced reports whether a read or a write of the branch has no sequence.
func (b *Branch) Unsequenced() bool {
	return slices.ContainsFunc(b.Reads, func(r Read) bool { return r.Sequence == 0 }) ||
		slices.ContainsFunc(b.Writes, func(w Write) bool { return w.Sequence == 0 })
}

// SiblingWrites indexes the writes of one node's branches.
func SiblingWrites(siblings iter.Seq[*Branch]) Accesses {
	writes := Accesses{}
	eachWrite(siblings, func(scope *Scope, write *Write) { writes.add(scope, write.Sequence, write.Branch) })
	return writes
}

// MayPrecede reports whether another branch's write cannot be placed before or after the read.
func (a Accesses) MayPrecede(read Read) bool {
	return a != nil && a.unorderedWith(read.Scope, read.Sequence, read.Branch)
}

// UnorderedKeys returns the keys of the siblings' writes that may precede one of the reads.
func UnorderedKeys(siblings iter.Seq[*Branch], reads []Read) (keys []string) {
	if len(reads) == 0 {
		return nil
	}
	// The relation is symmetric, so the index that found the reads also finds the writes.
	readers := Accesses{}
	for _, read := range reads {
		readers.add(read.Scope, read.Sequence, read.Branch)
	}
	var listed *Write
	eachWrite(siblings, func(scope *Scope, write *Write) {
		if write != listed && readers.unorderedWith(scope, write.Sequence, write.Branch) {
			keys, listed = append(keys, write.Key.Key), write
		}
	})
	return keys
}

func eachWrite(branches iter.Seq[*Branch], visit func(*Scope, *Write)) {
	for b := range branches {
		for i := range b.Writes {
			for scope := range b.Writes[i].Key.withCovering {
				visit(scope, &b.Writes[i])
			}
		}
	}
}

func (a Accesses) add(scope *Scope, sequence uint64, b *Branch) {
	entry := a[scope]
	entry.all.add(b)
	if sequence == 0 {
		entry.unsequenced.add(b)
	}
	a[scope] = entry
}

func (a Accesses) unorderedWith(scope *Scope, sequence uint64, b *Branch) bool {
	if sequence == 0 {
		return a[scope].all.hasOther(b)
	}
	return a[scope].unsequenced.hasOther(b)
}

// branchPair keeps two branches, so that one of them differs from any given branch.
type branchPair [2]*Branch

func (p *branchPair) add(b *Branch) {
	if p[0] != b {
		p[0], p[1] = b, p[0]
	}
}

func (p branchPair) hasOther(than *Branch) bool {
	return p[1] != nil || p[0] != nil && p[0] != than
}
