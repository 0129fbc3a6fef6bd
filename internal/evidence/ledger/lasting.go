package ledger

import (
	"slices"
	"sort"
)

// A write is lasting if it is irreversible, or if its key has an irreversible write that is not earlier:
// either way, no restore can take it back.
//
// A read saw a lasting write if it falls in one of two kinds of interval, and the interval is not the reader's own.
// A write before the key's last irreversible one has its exposure. The last irreversible write holds through the
// next baseline, for all but those who write over it. So it is enough to count the intervals that hold a read,
// and those of them that do not bear on its branch.

// SawLastingWrite reports whether any of these reads, which are the branch's own, saw a foreign write that lasts.
func (b *Branch) SawLastingWrite(reads []Read) bool {
	own := map[*Scope]*intervals{}
	for _, read := range reads {
		if read.Scope.hasIrreversible && own[read.Scope] == nil {
			own[read.Scope] = &intervals{}
		}
	}
	if len(own) == 0 {
		return false
	}
	for i := range b.Writes {
		if from, through, exists := b.exemption(i); exists {
			for scope := range b.Writes[i].Key.withCovering {
				if exempt := own[scope]; exempt != nil {
					exempt.add(from, through)
				}
			}
		}
	}
	for _, exempt := range own {
		exempt.sort()
	}
	return slices.ContainsFunc(reads, func(r Read) bool {
		return r.Scope.hasIrreversible && r.Scope.lastingIntervals().holding(r.Sequence) > own[r.Scope].holding(r.Sequence)
	})
}

// exemption returns the part of a lasting interval that, by its ith write, does not bear on the branch.
func (b *Branch) exemption(i int) (from, through uint64, exists bool) {
	write := &b.Writes[i]
	key, last := write.Key, write.Key.lastIrreversible
	if write.Sequence == 0 || last == 0 {
		return 0, 0, false
	}
	if write.Sequence < last {
		return write.Sequence, write.through, true
	}
	through = key.past().baselines.firstAfter(last)
	alone := len(key.writes.between(last, last)) == 1
	if write.Sequence == last {
		return last, through, alone
	}
	var previous uint64
	if i > 0 && b.Writes[i-1].Key == key {
		previous = b.Writes[i-1].Sequence
	}
	exemptAlready := previous > last || previous == last && alone
	return write.Sequence + 1, through, !exemptAlready && write.Sequence < through
}

// lastingIntervals is worked out on demand, and kept until the scope's writes or baselines change.
func (s *Scope) lastingIntervals() *intervals {
	past := s.writablePast()
	if past.lasting == nil {
		past.lasting = &intervals{}
		for _, e := range s.writes.events {
			switch key := e.what.Key; {
			case e.sequence < key.lastIrreversible:
				past.lasting.add(e.sequence, e.what.through)
			case e.sequence == key.lastIrreversible && e.what == key.writes.between(e.sequence, e.sequence)[0].what:
				past.lasting.add(e.sequence, key.past().baselines.firstAfter(e.sequence))
			}
		}
		past.lasting.sort()
	}
	return past.lasting
}

// intervals are closed intervals of sequences.
type intervals struct{ starts, ends []uint64 }

func (in *intervals) add(from, through uint64) {
	in.starts, in.ends = append(in.starts, from), append(in.ends, through)
}

func (in *intervals) sort() {
	slices.Sort(in.starts)
	slices.Sort(in.ends)
}

// holding counts the intervals that hold the sequence.
func (in *intervals) holding(sequence uint64) int {
	ended, _ := slices.BinarySearch(in.ends, sequence)
	return sort.Search(len(in.starts), func(i int) bool { return in.starts[i] > sequence }) - ended
}
