package ledger

import (
	"cmp"
	"slices"
	"sort"
)

// Sightings are reads that each saw a foreign write, in groups by scope and then in order of sequence.
type Sightings []sightings

type sightings []Read

// GroupSightings takes the reads over.
func GroupSightings(reads []Read) Sightings {
	slices.SortFunc(reads, func(a, b Read) int {
		return cmp.Or(a.Scope.index-b.Scope.index, cmp.Compare(a.Sequence, b.Sequence))
	})
	var groups Sightings
	for start, i := 0, 1; i <= len(reads); i++ {
		if i == len(reads) || reads[i].Scope != reads[start].Scope {
			groups = append(groups, reads[start:i])
			start = i
		}
	}
	return groups
}

// Keys returns the keys of the writes that were seen, each once.
func (groups Sightings) Keys() (keys []string) {
	listed := map[*Scope]bool{}
	list := func(key *Scope) { keys, listed[key] = append(keys, key.Key), true }
	for _, reads := range groups {
		if scope := reads[0].Scope; !scope.Prefix {
			if !listed[scope] {
				list(scope)
			}
			continue
		}
		foreign := reads.foreignTo()
		for _, e := range reads.candidates() {
			if write := e.what; write.through >= reads[0].Sequence && !listed[write.Key] {
				if i := foreign(write); i < len(reads) && reads[i].Sequence <= write.through {
					list(write.Key)
				}
			}
		}
	}
	return keys
}

// Effort returns the number of writes that Keys looks at. A scan can have seen far more than its own evidence lists.
func (groups Sightings) Effort() (writes int) {
	for _, reads := range groups {
		if reads[0].Scope.Prefix {
			writes += len(reads.candidates())
		}
	}
	return writes
}

// candidates returns the writes from the first that was still exposed to the reads through the last before them.
func (reads sightings) candidates() []event[*Write] {
	scope := reads[0].Scope
	end := scope.writes.countThrough(reads[len(reads)-1].Sequence)
	start := sort.Search(end, func(i int) bool { return scope.write(scope.exposureOf(i+1).latest).through >= reads[0].Sequence })
	return scope.writes.events[start:end]
}

// foreignTo returns a search for the first read, at or after a write, by another branch than the writer.
func (reads sightings) foreignTo() func(*Write) int {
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
