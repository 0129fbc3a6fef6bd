package validate

import (
	"context"
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/evidence/ledger"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// entanglement is the voters' reads that saw a foreign write.
type entanglement struct {
	node *evidence.Node
	// ordered are the reads for which sequences show it.
	ordered []ledger.Sightings
	// unordered are those that count as having seen a sibling's write, for want of sequences.
	unordered []ledger.Read
}

// checkEntanglement asks whether a voter read another branch's write.
func checkEntanglement(node *evidence.Node, voters []*evidence.Branch, found *findings) *entanglement {
	siblings := siblingWrites(node)
	var ordered, unordered []ledger.Read
	readers := filter(voters, func(b *evidence.Branch) bool {
		before := len(ordered) + len(unordered)
		for _, read := range b.Ledger.Reads {
			if read.SawForeignWrite() {
				ordered = append(ordered, read)
			}
			if siblings != nil && siblings.mayPrecede(read) {
				unordered = append(unordered, read)
			}
		}
		return len(ordered)+len(unordered) > before
	})
	if len(readers) == 0 {
		return nil
	}

	tangle := &entanglement{node, ledger.GroupSightings(ordered), unordered}
	lasting := len(unordered) > 0
	for i := 0; i < len(tangle.ordered) && !lasting; i++ {
		lasting, _ = tangle.ordered[i].Irreversible(context.Background())
	}
	found.addGraveIf(lasting, pb.FindingCode_FINDING_CODE_ENTANGLED, readers, func() (string, []string) { return tangle.describe(readers, lasting) })
	return tangle
}

// keys returns the keys of the writes that were seen, in byte order.
func (e *entanglement) keys() []string {
	var keys []string
	for _, sightings := range e.ordered {
		keys = slices.AppendSeq(keys, sightings.Keys)
	}
	// The relation is symmetric, so the index that found the reads also finds the writes.
	readers := accesses{}
	for _, read := range e.unordered {
		readers.add(read.Scope, read.Sequence, read.Branch)
	}
	if len(readers) > 0 {
		eachWrite(e.node, func(scope *ledger.Scope, write *ledger.Write) {
			if readers.unorderedWith(scope, write.Sequence, write.Branch) {
				keys = append(keys, write.Key.Key)
			}
		})
	}
	return distinct(keys)
}

func (e *entanglement) describe(readers []*evidence.Branch, lasting bool) (string, []string) {
	keys := e.keys()
	message := fmt.Sprintf("%s read what another branch wrote to %s, so the votes are not independent. ", branchNames(readers), namesOf(keys))
	switch {
	case len(e.unordered) > 0:
		message += "A read or a sibling's write has no sequence, so the read counts as later and no restore could be shown to help. " +
			"Review the effects, and record sequences from one counter for the run."
	case lasting:
		message += "The write cannot be undone, so running again would meet it too. Review the effects, and hold such writes back until after COMMIT."
	default:
		message += "Restore the keys, report each as a baseline, and run the voters again with scratch space of their own."
	}
	return message, subjectsOf(keys)
}

// accesses holds, for each scope, up to two of a node's branches that touched it, and two that did so without a sequence.
type accesses map[*ledger.Scope]struct{ all, unsequenced branchPair }

// branchPair keeps two branches, so that one of them differs from any given branch.
type branchPair [2]*ledger.Branch

func (p *branchPair) add(b *ledger.Branch) {
	if p[0] != b {
		p[0], p[1] = b, p[0]
	}
}

func (p branchPair) hasOther(than *ledger.Branch) bool {
	return p[1] != nil || p[0] != nil && p[0] != than
}

func (a accesses) add(scope *ledger.Scope, sequence uint64, b *ledger.Branch) {
	entry := a[scope]
	entry.all.add(b)
	if sequence == 0 {
		entry.unsequenced.add(b)
	}
	a[scope] = entry
}

// unorderedWith reports whether another branch's access cannot be placed before or after this one.
func (a accesses) unorderedWith(scope *ledger.Scope, sequence uint64, b *ledger.Branch) bool {
	if sequence == 0 {
		return a[scope].all.hasOther(b)
	}
	return a[scope].unsequenced.hasOther(b)
}

func (a accesses) mayPrecede(read ledger.Read) bool {
	return a.unorderedWith(read.Scope, read.Sequence, read.Branch)
}

// siblingWrites indexes the node's own writes. It is nil if every access has a sequence.
func siblingWrites(node *evidence.Node) accesses {
	if !slices.ContainsFunc(node.Branches, func(b *evidence.Branch) bool {
		return slices.ContainsFunc(b.Ledger.Reads, func(r ledger.Read) bool { return r.Sequence == 0 }) ||
			slices.ContainsFunc(b.Ledger.Writes, func(w ledger.Write) bool { return w.Sequence == 0 })
	}) {
		return nil
	}
	writes := accesses{}
	eachWrite(node, func(scope *ledger.Scope, write *ledger.Write) { writes.add(scope, write.Sequence, write.Branch) })
	return writes
}

func eachWrite(node *evidence.Node, visit func(*ledger.Scope, *ledger.Write)) {
	for _, b := range node.Branches {
		for i := range b.Ledger.Writes {
			for scope := range b.Ledger.Writes[i].Key.WithCovering {
				visit(scope, &b.Ledger.Writes[i])
			}
		}
	}
}
