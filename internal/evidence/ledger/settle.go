package ledger

import (
	"cmp"
	"slices"
)

// Settle files a message's additions, and touches the nodes whose reads they may bear on.
// One write can fan out over many prefixes, so it asks as it goes whether it may proceed.
func (x *Index) Settle(proceed func() error, touch func(*Node)) error {
	for _, prefix := range x.newPrefixes {
		x.addPrefix(prefix)
		if err := proceed(); err != nil {
			return err
		}
	}
	if x.tree != nil {
		// Sorting once here saves sorting again under each prefix.
		slices.SortFunc(x.newWrites, func(a, b *Write) int { return cmp.Compare(a.Sequence, b.Sequence) })
	}
	for _, write := range x.newWrites {
		if x.addWrite(write); x.tree != nil {
			if err := proceed(); err != nil {
				return err
			}
		}
	}
	x.newPrefixes, x.newWrites = nil, x.newWrites[:0]

	for _, scope := range x.unsettled {
		scope.writes.settle()
		scope.past().readers.settle()
		scope.past().baselines.settle()
	}
	for _, key := range x.unsettled {
		if key.written.open {
			x.spread(key)
		}
	}
	for _, scope := range x.unsettled {
		if scope.reread.open {
			for _, e := range scope.past().readers.between(scope.reread.from, scope.reread.through) {
				touch(e.what)
			}
		}
		scope.written, scope.reread, scope.listed = span{}, span{}, false
	}
	x.unsettled = x.unsettled[:0]

	x.horizons.settle()
	if gapsBefore, gapsAfter := x.gapsBefore, x.gaps.start(); gapsBefore != gapsAfter {
		for _, e := range x.horizons.between(min(gapsBefore.sequence, gapsAfter.sequence), max(gapsBefore.sequence, gapsAfter.sequence)) {
			touch(e.what)
		}
	}
	return nil
}

// spread tells a key's scopes which exposures and reads its new writes and baselines bear on.
func (x *Index) spread(key *Scope) {
	baselines := &key.past().baselines
	outdated := key.written.from
	if previous := key.writes.lastBefore(outdated); previous != 0 && baselines.firstAfter(previous) >= outdated {
		outdated = previous // its exposure now ends sooner
	}
	for _, e := range key.writes.between(outdated, key.written.through) {
		e.what.through = min(key.writes.firstAfter(e.sequence), baselines.firstAfter(e.sequence))
	}
	through := baselines.firstAfter(key.written.through)
	for scope := range key.withCovering {
		x.unsettle(scope)
		scope.exposure = scope.exposure[:min(len(scope.exposure), scope.writes.countBefore(outdated))]
		scope.reread.widen(key.written.from, through)
		if scope.rare != nil {
			scope.rare.lasting = nil
		}
	}
}

func (x *Index) unsettle(scope *Scope) {
	if !scope.listed {
		scope.listed = true
		x.unsettled = append(x.unsettled, scope)
	}
}

// addPrefix files the writes of earlier messages under a new prefix.
func (x *Index) addPrefix(prefix *Scope) {
	if x.tree == nil {
		x.tree = &prefixTree{}
		for _, key := range x.keys {
			if key.writers[0] != nil {
				x.plant(key)
			}
		}
	}
	place := x.tree.descend(prefix.Key, nil)
	place.prefix = prefix
	for key := range place.keys {
		past := key.writablePast()
		past.covering = append(past.covering, prefix)
		for _, e := range key.writes.events {
			x.file(prefix, e.what)
		}
		for _, write := range past.unsequencedWrites {
			x.file(prefix, write)
		}
	}
}

// plant puts a written key in the tree, and tells it of the prefixes that cover it.
func (x *Index) plant(key *Scope) {
	x.tree.descend(key.Key, func(prefix *Scope) {
		past := key.writablePast()
		past.covering = append(past.covering, prefix)
	}).key = key
}

func (x *Index) addWrite(write *Write) {
	key := write.Key
	if key.writers[0] == nil && x.tree != nil {
		x.plant(key)
	}
	if write.Sequence == 0 {
		past := key.writablePast()
		past.unsequencedWrites = append(past.unsequencedWrites, write)
	} else {
		key.written.widen(write.Sequence, write.Sequence)
	}
	if last := cmp.Or(write.Sequence, endOfTime); !write.Reversible && last > key.lastIrreversible {
		// The key's writes since the last irreversible one now last too. Those of this message are in the span already.
		settled := key.writes.inOrder()
		key.written.widen(min(last, settled.firstAfter(key.lastIrreversible)), last)
		key.lastIrreversible = last
	}
	for scope := range key.withCovering {
		x.file(scope, write)
	}
}

// file enters a write under one scope that covers it.
func (x *Index) file(scope *Scope, write *Write) {
	x.unsettle(scope)
	if scope.Prefix {
		x.covers++
	}
	scope.hasIrreversible = scope.hasIrreversible || !write.Reversible
	if scope.writers.add(write.Branch.Node) {
		scope.reread.widen(0, 0)
	}
	if write.Sequence == 0 {
		if scope.writablePast().unsequenced.add(write.Branch.Node) {
			scope.reread.widen(0, endOfTime)
		}
		return
	}
	scope.writes.add(write.Sequence, write)
}
