// Package ledger indexes the reads, writes and baselines of shared state, so that no read has to be
// compared with every write.
package ledger

import (
	"cmp"
	"slices"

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
	horizons    timeline[*Node]
	unsettled   []*Scope
	newReaders  []*Branch
	newWrites   []*Write
	newPrefixes []*Scope

	gaps       gapHeap
	gapsBefore GapStart

	scopes int
	covers int
}

type baseline struct {
	key      *Scope
	sequence uint64
}

// Size returns the number of scopes, and of pairs of a write and a distinct prefix read that covers it.
func (x *Index) Size() (scopes, covers int) { return x.scopes, x.covers }

// Open readies an empty index, with room for ledgers of so many branches that each touch a key or two.
func (x *Index) Open(branches int) {
	x.keys, x.prefixes, x.baselines = make(map[string]*Scope, 3*branches/2), map[string]*Scope{}, map[baseline]bool{}
	x.newReaders, x.newWrites, x.unsettled = make([]*Branch, 0, branches), make([]*Write, 0, branches), make([]*Scope, 0, branches)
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

// Add takes a branch's ledger. It is in effect once the message is settled.
func (x *Index) Add(branch *Branch, ledger *pb.Ledger) {
	branch.Reads = make([]Read, 0, len(ledger.Reads))
	for _, msg := range ledger.Reads {
		var scope *Scope
		if msg.Prefix {
			scope = x.prefix(msg.Key)
		} else {
			scope = x.key(msg.Key)
		}
		branch.Reads = append(branch.Reads, Read{scope, msg.Sequence, branch})
	}
	if len(branch.Reads) > 0 {
		x.newReaders = append(x.newReaders, branch)
	}

	writes := make([]Write, 0, len(ledger.Writes))
	for _, msg := range ledger.Writes {
		writes = append(writes, Write{Key: x.key(msg.Key), Sequence: msg.Sequence, Branch: branch, Reversible: msg.Reversible})
	}
	branch.Writes = distinctWrites(writes)
	for i := range branch.Writes {
		x.newWrites = append(x.newWrites, &branch.Writes[i])
	}
}

func byKeyAndSequence(a, b Write) int {
	return cmp.Or(a.Key.index-b.Key.index, cmp.Compare(a.Sequence, b.Sequence))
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
	scope := &Scope{Key: key, Prefix: prefix, index: x.scopes}
	x.scopes++
	return scope
}

func (x *Index) key(key string) *Scope {
	scope := x.keys[key]
	if scope == nil {
		scope = x.newScope(key, false)
		x.keys[key] = scope
	}
	return scope
}

func (x *Index) prefix(text string) *Scope {
	scope := x.prefixes[text]
	if scope == nil {
		scope = x.newScope(text, true)
		x.prefixes[text], x.newPrefixes = scope, append(x.newPrefixes, scope)
	}
	return scope
}

// AddBaseline reports whether the baseline is new.
func (x *Index) AddBaseline(text string, sequence uint64) (fresh bool) {
	key := x.key(text)
	if x.baselines[baseline{key, sequence}] {
		return false
	}
	x.baselines[baseline{key, sequence}] = true
	key.writablePast().baselines.add(sequence, struct{}{})
	key.written.widen(sequence, sequence)
	x.unsettle(key)
	return true
}
