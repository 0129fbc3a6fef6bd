// Package ledger indexes the reads, writes and baselines of shared state, so that no read has to be
// compared with every write.
package ledger

import (
	"cmp"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/slab"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Node is the index's part of a node.
type Node struct {
	ID          string
	gapPosition int // in Index.gaps, plus one
	gapSequence uint64
}

// Branch is one branch's ledger.
type Branch struct {
	Node   *Node
	Reads  []Read
	Writes []Write // by key, then sequence
}

// Index files every read, write and baseline under its scopes, and knows
// which earlier reads a new write, baseline or gap can bear on.
type Index struct {
	keys     map[string]*Scope
	prefixes map[string]*Scope
	// tree is built when the first prefix is read.
	tree      *prefixTree
	baselines map[baseline]bool
	// horizons holds each reading branch's latest read, which is the first that a gap puts in doubt.
	horizons   timeline[*Node]
	unsettled  []*Scope
	newReaders []*Branch

	gaps       gapHeap
	gapsBefore GapStart

	scopes int
	covers int

	scopeSlab slab.Slab[Scope]
	readSlab  slab.Slab[Read]
	writeSlab slab.Slab[Write]
	eventSlab slab.Slab[event[*Write]]
}

type baseline struct {
	key      *Scope
	sequence uint64
}

// Size returns the number of scopes, and of pairs of a write and a distinct prefix read that covers it.
func (x *Index) Size() (scopes, covers int) { return x.scopes, x.covers }

// Recycle empties the index and keeps its memory.
func (x *Index) Recycle() {
	clear(x.keys)
	*x = Index{
		keys: x.keys, unsettled: slab.Emptied(x.unsettled), newReaders: slab.Emptied(x.newReaders),
		scopeSlab: x.scopeSlab.Recycled(), readSlab: x.readSlab.Recycled(), writeSlab: x.writeSlab.Recycled(), eventSlab: x.eventSlab.Recycled(),
	}
}

// Begin opens a message. It indexes the last message's reads. Only later evidence has to find them, and in a call there is none.
func (x *Index) Begin() {
	x.gapsBefore = x.gaps.start()
	for _, branch := range x.newReaders {
		var horizon uint64
		for _, read := range branch.Reads {
			read.Scope.writablePast().readers.add(read.Sequence, branch.Node)
			x.unsettle(read.Scope)
			horizon = max(horizon, cmp.Or(read.Sequence, endOfTime))
		}
		x.horizons.add(horizon, branch.Node)
	}
	x.newReaders = x.newReaders[:0]
}

// Add files a branch's ledger. It asks withinLimits as it goes, since one entry can fan out over many scopes.
func (x *Index) Add(branch *Branch, ledger *pb.Ledger, withinLimits func() bool) {
	branch.Reads = x.readSlab.Room(len(ledger.Reads))
	for _, msg := range ledger.Reads {
		var scope *Scope
		if !msg.Prefix {
			scope = x.key(msg.Key)
		} else if scope = x.prefixes[msg.Key]; scope == nil {
			scope = x.newPrefix(msg.Key)
			if !withinLimits() {
				return
			}
		}
		branch.Reads = append(branch.Reads, Read{scope, msg.Sequence, branch})
	}
	if len(branch.Reads) > 0 {
		x.newReaders = append(x.newReaders, branch)
	}

	writes := x.writeSlab.Room(len(ledger.Writes))
	for _, msg := range ledger.Writes {
		writes = append(writes, Write{x.key(msg.Key), msg.Sequence, branch, msg.Reversible})
	}
	branch.Writes = distinctWrites(writes)
	for i := range branch.Writes {
		if x.addWrite(&branch.Writes[i]); x.tree != nil {
			if !withinLimits() {
				return
			}
		}
	}
}

// distinctWrites leaves one write for each key and sequence, irreversible if any was.
func distinctWrites(writes []Write) []Write {
	slices.SortFunc(writes, byKeyAndSequence)
	distinct := writes[:0]
	for _, write := range writes {
		if last := len(distinct) - 1; last >= 0 && byKeyAndSequence(distinct[last], write) == 0 {
			distinct[last].Reversible = distinct[last].Reversible && write.Reversible
		} else {
			distinct = append(distinct, write)
		}
	}
	return distinct
}

func (x *Index) newScope(key string, prefix bool) *Scope {
	scope := x.scopeSlab.One()
	scope.Key, scope.Prefix, scope.index = key, prefix, x.scopes
	x.scopes++
	return scope
}

func (x *Index) key(key string) *Scope {
	scope := x.keys[key]
	if scope == nil {
		if x.keys == nil {
			x.keys = map[string]*Scope{}
		}
		scope = x.newScope(key, false)
		x.keys[key] = scope
	}
	return scope
}

func (x *Index) newPrefix(text string) *Scope {
	if x.tree == nil {
		x.tree, x.prefixes = &prefixTree{}, map[string]*Scope{}
		for _, key := range x.keys {
			if key.writers[0] != nil {
				x.plant(key)
			}
		}
	}
	prefix := x.newScope(text, true)
	x.prefixes[text] = prefix
	place := x.tree.descend(text, nil)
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
	return prefix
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
	for scope := range key.WithCovering {
		x.file(scope, write)
	}
}

// file enters a write under one scope that covers it.
func (x *Index) file(scope *Scope, write *Write) {
	x.unsettle(scope)
	if scope.Prefix {
		x.covers++
	}
	if scope.writers.add(write.Branch.Node) {
		scope.reread.widen(0, 0)
	}
	if write.Sequence == 0 {
		if scope.writablePast().unsequenced.add(write.Branch.Node) {
			scope.reread.widen(0, endOfTime)
		}
		return
	}
	x.record(&scope.writes, write)
	if !write.Reversible {
		x.record(&scope.irreversible, write)
	}
}

func (x *Index) record(writes *timeline[*Write], write *Write) {
	if writes.events == nil {
		writes.events = x.eventSlab.Room(1)
	}
	writes.add(write.Sequence, write)
}

// AddBaseline reports whether the baseline is new.
func (x *Index) AddBaseline(text string, sequence uint64) (fresh bool) {
	key := x.key(text)
	if x.baselines[baseline{key, sequence}] {
		return false
	}
	if x.baselines == nil {
		x.baselines = map[baseline]bool{}
	}
	x.baselines[baseline{key, sequence}] = true
	key.writablePast().baselines.add(sequence, struct{}{})
	key.written.widen(sequence, sequence)
	x.unsettle(key)
	return true
}

func (x *Index) unsettle(scope *Scope) {
	if !scope.listed {
		scope.listed = true
		x.unsettled = append(x.unsettled, scope)
	}
}

// Settle puts a message's additions in order, and touches the nodes whose reads they may bear on.
func (x *Index) Settle(touch func(*Node)) {
	for _, scope := range x.unsettled {
		scope.writes.settle()
		scope.past().readers.settle()
		scope.irreversible.settle()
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
}

// spread tells a key's scopes which exposures and reads its new writes and baselines bear on.
func (x *Index) spread(key *Scope) {
	baselines := &key.past().baselines
	outdated := key.written.from
	if previous := key.writes.lastBefore(outdated); previous != 0 && baselines.firstAfter(previous) >= outdated {
		outdated = previous // its exposure now ends sooner
	}
	through := baselines.firstAfter(key.written.through)
	for scope := range key.WithCovering {
		x.unsettle(scope)
		scope.exposure = scope.exposure[:min(len(scope.exposure), scope.writes.countBefore(outdated))]
		scope.reread.widen(key.written.from, through)
	}
}
