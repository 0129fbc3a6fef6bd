package ledger

import (
	"cmp"
	"context"
	"slices"
	"sort"
)

// Sightings are reads of one scope that each saw a foreign write, in order of sequence.
type Sightings []Read

// GroupSightings sorts reads that saw a foreign write, and splits them by scope.
func GroupSightings(reads []Read) []Sightings {
	slices.SortFunc(reads, func(a, b Read) int {
		return cmp.Or(a.Scope.index-b.Scope.index, cmp.Compare(a.Sequence, b.Sequence))
	})
	var groups []Sightings
	for start, i := 0, 1; i <= len(reads); i++ {
		if i == len(reads) || reads[i].Scope != reads[start].Scope {
			groups = append(groups, reads[start:i])
			start = i
		}
	}
	return groups
}

// Irreversible reports whether any write that was seen cannot be undone.
func (reads Sightings) Irreversible(ctx context.Context) (bool, error) {
	scope := reads[0].Scope
	irreversible := &scope.irreversible
	if !scope.Prefix {
		return slices.ContainsFunc(reads, func(r Read) bool {
			return slices.ContainsFunc(irreversible.between(r.cleanAsOf(scope), r.Sequence), func(e event[*Write]) bool {
				return e.what.Branch != r.Branch
			})
		}), nil
	}
	foreign := reads.foreignTo()
	for _, e := range slices.Backward(irreversible.between(0, reads[len(reads)-1].Sequence)) {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		write := e.what
		restored := write.Key.past().baselines.firstAfter(write.Sequence)
		for _, r := range reads[foreign(write):] {
			if r.Sequence > restored {
				break
			}
			if r.Branch != write.Branch && r.cleanAsOf(write.Key) <= write.Sequence {
				return true, nil
			}
		}
	}
	return false, nil
}

// Keys yields the keys of the writes that were seen, some more than once.
func (reads Sightings) Keys(yield func(string) bool) {
	scope := reads[0].Scope
	if !scope.Prefix {
		yield(scope.Key)
		return
	}
	end := scope.writes.countThrough(reads[len(reads)-1].Sequence)
	start := sort.Search(end, func(i int) bool { return scope.exposureOf(i+1).through >= reads[0].Sequence })
	foreign := reads.foreignTo()
	for _, e := range scope.writes.events[start:end] {
		if i := foreign(e.what); i < len(reads) && reads[i].Sequence <= e.what.exposedThrough() && !yield(e.what.Key.Key) {
			return
		}
	}
}

// foreignTo returns a search for the first read, at or after a write, by another branch than the writer.
func (reads Sightings) foreignTo() func(*Write) int {
	nextReader := make([]int, len(reads))
	for i := len(reads) - 1; i >= 0; i-- {
		if nextReader[i] = i + 1; i+1 < len(reads) && reads[i+1].Branch == reads[i].Branch {
			nextReader[i] = nextReader[i+1]
		}
	}
	return func(write *Write) int {
		i := sort.Search(len(reads), func(i int) bool { return reads[i].Sequence >= write.Sequence })
		if i < len(reads) && reads[i].Branch == write.Branch {
			return nextReader[i]
		}
		return i
	}
}

// cleanAsOf returns the last baseline or write of the reader's own to the key before the read, or zero.
func (r Read) cleanAsOf(key *Scope) uint64 {
	clean := key.past().baselines.lastBefore(r.Sequence)
	own := r.Branch.Writes
	if i, _ := slices.BinarySearchFunc(own, Write{Key: key, Sequence: r.Sequence}, byKeyAndSequence); i > 0 && own[i-1].Key == key {
		clean = max(clean, own[i-1].Sequence)
	}
	return clean
}

func byKeyAndSequence(a, b Write) int {
	return cmp.Or(a.Key.index-b.Key.index, cmp.Compare(a.Sequence, b.Sequence))
}
