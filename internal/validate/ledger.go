package validate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/evidence/ledger"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func noLedger(b *evidence.Branch) bool { return b.Msg.Ledger == nil && !b.Node.Isolated() }

// checkLedgers asks whether the ledgers are whole enough to rule out entanglement.
func checkLedgers(store *evidence.Store, voters []*evidence.Branch, found *findings) {
	gapStart := store.GapStart()
	inDoubt := func(read ledger.Read) bool { return gapStart.Doubts(read.Sequence) || read.UnorderedWriter() != nil }
	unknown := filter(voters, func(b *evidence.Branch) bool { return noLedger(b) || slices.ContainsFunc(b.Ledger.Reads, inDoubt) })
	if len(unknown) > 0 {
		found.add(pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN, unknown,
			func(*Judgement) (string, []string) { return describeLedgers(store, unknown) })
	}
}

func describeLedgers(store *evidence.Store, unknown []*evidence.Branch) (string, []string) {
	var sentences, nodes, keys []string
	if silent := filter(unknown, noLedger); len(silent) > 0 {
		sentences = append(sentences, fmt.Sprintf("%s %s no ledger, so a read of another branch's write cannot be ruled out. "+
			"Send ledgers, empty if no shared state was touched, or declare the node's isolation.",
			branchNames(silent), agreeing(len(silent), "has", "have")))
	}

	gapStart := store.GapStart()
	var unordered []string
	var latest uint64
	unsequenced := false
	for _, b := range unknown {
		for _, read := range b.Ledger.Reads {
			if writer := read.UnorderedWriter(); writer != nil {
				nodes, unordered = append(nodes, writer.ID), append(unordered, read.Scope.Key)
			}
			if gapStart.Doubts(read.Sequence) {
				keys = append(keys, read.Scope.Key)
				latest, unsequenced = max(latest, read.Sequence), unsequenced || read.Sequence == 0
			}
		}
	}
	if len(unordered) > 0 {
		nodes, unordered = distinct(nodes), distinct(unordered)
		sentences = append(sentences, fmt.Sprintf("Reads of %s may have seen writes made at %s: a read or a write has no sequence, so their order is unknown. "+
			"Record sequences from one counter for the run, or cross-check the value.", namesOf(unordered), namesOf(nodes)))
	}
	if len(keys) > 0 {
		if unsequenced {
			latest = math.MaxUint64
		}
		keys = distinct(keys)
		gaps := store.Gaps(latest, maxSubjects)
		sentences = append(sentences, describeGaps(keys, gaps, unsequenced))
		for _, gap := range gaps {
			if gap != unknown[0].Node {
				nodes = append(nodes, gap.ID)
			}
		}
	}

	// The nodes come first, as that is where the cure lies.
	nodes = subjectsOf(nodes)
	keys = slices.DeleteFunc(distinct(append(keys, unordered...)), func(key string) bool { return key == "" })
	return strings.Join(sentences, " "), subjectsOf(append(nodes, keys[:min(len(keys), maxSubjects-len(nodes))]...))
}

func describeGaps(keys []string, gaps []*evidence.Node, unsequenced bool) string {
	const shown = 3
	var causes []string
	for _, gap := range gaps[:min(len(gaps), shown)] {
		if gap.Pending() > 0 {
			causes = append(causes, fmt.Sprintf("%s has %s pending", nameOf(gap.ID), counted(gap.Pending(), "branch")))
		} else {
			causes = append(causes, nameOf(gap.ID)+" has a branch with no ledger")
		}
	}
	if len(gaps) > shown {
		causes = append(causes, "more nodes have such gaps")
	}
	advice := "If that work began after these reads, set its node's first_sequence."
	if unsequenced {
		advice = "A read has no sequence, so even later work casts doubt on it: record sequences."
	}
	return fmt.Sprintf("Reads of %s may have seen writes that no ledger lists: %s. Send those ledgers; for a branch that crashed, list every write that it may have made. %s",
		namesOf(keys), sentenceList(causes), advice)
}
