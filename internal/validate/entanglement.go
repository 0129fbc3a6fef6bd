package validate

import (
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
	ordered ledger.Sightings
	// unordered are those that count as having seen a sibling's write, for want of sequences.
	unordered []ledger.Read
	// lasting means that no restore can take back what was seen.
	lasting bool
}

// checkEntanglement asks whether a voter read another branch's write.
func checkEntanglement(node *evidence.Node, voters []*evidence.Branch, found *findings) *entanglement {
	var siblings ledger.Accesses
	if slices.ContainsFunc(node.Branches, func(b *evidence.Branch) bool { return b.Ledger.Unsequenced() }) {
		siblings = ledger.SiblingWrites(node.Ledgers)
	}
	var ordered, unordered []ledger.Read
	lasting := false
	readers := filter(voters, func(b *evidence.Branch) bool {
		first, before := len(ordered), len(ordered)+len(unordered)
		for _, read := range b.Ledger.Reads {
			if read.SawForeignWrite() {
				ordered = append(ordered, read)
			}
			if siblings.MayPrecede(read) {
				unordered = append(unordered, read)
			}
		}
		lasting = lasting || len(unordered) > 0 || len(ordered) > first && b.Ledger.SawLastingWrite(ordered[first:])
		return len(ordered)+len(unordered) > before
	})
	if len(readers) == 0 {
		return nil
	}
	tangle := &entanglement{node, ledger.GroupSightings(ordered), unordered, lasting}
	found.addGraveIf(lasting, pb.FindingCode_FINDING_CODE_ENTANGLED, readers, func(*Judgement) (string, []string) { return tangle.describe(readers) })
	return tangle
}

// keys returns the keys of the writes that were seen, in byte order.
func (e *entanglement) keys() []string {
	return distinct(append(e.ordered.Keys(), ledger.UnorderedKeys(e.node.Ledgers, e.unordered)...))
}

func (e *entanglement) describe(readers []*evidence.Branch) (string, []string) {
	keys := e.keys()
	message := fmt.Sprintf("%s read what another branch wrote to %s, so the votes are not independent. ", branchNames(readers), namesOf(keys))
	switch {
	case len(e.unordered) > 0:
		message += "A read or a sibling's write has no sequence, so the read counts as later and no restore could be shown to help. " +
			"Review the effects, and record sequences from one counter for the run."
	case e.lasting:
		message += "That write, or a later one to the same key, cannot be undone, so the key cannot be restored for another run. " +
			"Review the effects, and hold such writes back until after COMMIT."
	default:
		message += "Restore the keys, report each as a baseline, and run the voters again with scratch space of their own."
	}
	return message, subjectsOf(keys)
}
