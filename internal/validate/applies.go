package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/evidence/ledger"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The checks of step 2, which ask whether the vote applies.

// checkParents asks whether the voters were forked from one state.
func checkParents(j *Judgement) {
	first := ""
	for _, voter := range j.Voters {
		hash := voter.Msg.ParentStateHash
		if first == "" {
			first = hash
		} else if hash != "" && hash != first {
			j.Findings.add(pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED, j.Voters)
			return
		}
	}
}

func knownLog(b *evidence.Branch) bool { return b.Msg.History != nil || b.Node.Sealed() }

// logOf returns the observations that the vote depended on.
func logOf(b *evidence.Branch) []*pb.Observation {
	history := b.Msg.History.GetObservations()
	if !slices.ContainsFunc(history, (*pb.Observation).GetUnused) {
		return history
	}
	return slices.DeleteFunc(slices.Clone(history), (*pb.Observation).GetUnused)
}

// checkHistories asks whether the voters lived in one world, by the node's history rule.
func checkHistories(j *Judgement) {
	// Equal logs satisfy both rules, and are the cheaper thing to check.
	_, differ := firstDifference(j.Voters)
	if differ && (j.Node.HistoryRule == pb.HistoryRule_HISTORY_RULE_SAME_HISTORY || len(conflictsOf(j.Voters)) > 0) {
		j.Findings.add(pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED, j.Voters)
	}
}

// firstDifference returns the first position at which two known logs differ.
func firstDifference(voters []*evidence.Branch) (position int, differ bool) {
	var first []*pb.Observation
	started := false
	for _, voter := range voters {
		if !knownLog(voter) {
			continue
		}
		log := logOf(voter)
		if !started {
			first, started, position = log, true, len(log)
		}
		same := 0
		for same < min(position, len(log)) && log[same].Key == first[same].Key && log[same].Digest == first[same].Digest {
			same++
		}
		position = same
		differ = differ || same < len(first) || same < len(log)
	}
	return position, differ
}

// question is the nth time, from zero, that a log asks a key.
type question struct {
	key string
	nth int
}

// conflictsOf returns the questions that got different answers, in the order in which that shows.
func conflictsOf(voters []*evidence.Branch) []question {
	type record struct {
		digests    []string // the first answer to each asking
		asker      *evidence.Branch
		asked      int // by asker so far
		conflicted bool
	}
	records := map[string]*record{}
	var conflicts []question
	for _, voter := range voters {
		for _, seen := range logOf(voter) {
			r := records[seen.Key]
			if r == nil {
				r = &record{}
				records[seen.Key] = r
			}
			if r.asker != voter {
				r.asker, r.asked = voter, 0
			}
			if r.asked == len(r.digests) {
				r.digests = append(r.digests, seen.Digest)
			} else if r.digests[r.asked] != seen.Digest && !r.conflicted {
				r.conflicted = true
				conflicts = append(conflicts, question{seen.Key, r.asked})
			}
			r.asked++
		}
	}
	return conflicts
}

// checkRequired asks whether every voter used the observations that the node requires.
func checkRequired(j *Judgement) {
	if required := j.Node.Msg.RequiredObservations; len(required) > 0 {
		lacking, _ := missing(required, j.Voters)
		j.Findings.addAbout(pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING, lacking)
	}
}

// missing returns the voters whose logs lack a required key, and the keys that any of them lacks.
func missing(required []string, voters []*evidence.Branch) (lacking []*evidence.Branch, keys []string) {
	type usage struct {
		last  *evidence.Branch
		users int
	}
	usages := make(map[string]*usage, len(required))
	for _, key := range required {
		usages[key] = &usage{}
	}
	known := filter(voters, knownLog)
	lacking = filter(known, func(b *evidence.Branch) bool {
		used := 0
		for _, seen := range logOf(b) {
			if u := usages[seen.Key]; u != nil && u.last != b {
				u.last = b
				u.users++
				used++
			}
		}
		return used < len(usages)
	})
	return lacking, slices.DeleteFunc(slices.Clone(required), func(key string) bool { return usages[key].users == len(known) })
}

// entanglement is the voters' reads that saw a foreign write.
type entanglement struct {
	// ordered are the reads for which sequences show it.
	ordered ledger.Sightings
	// unordered are those that count as having seen a sibling's write, for want of sequences.
	unordered []ledger.Read
}

// checkEntanglement asks whether a voter read another branch's write.
func checkEntanglement(j *Judgement) {
	var siblings ledger.Accesses
	if slices.ContainsFunc(j.Node.Branches, func(b *evidence.Branch) bool { return b.Ledger.Unsequenced() }) {
		siblings = ledger.SiblingWrites(j.Node.Ledgers)
	}
	var ordered, unordered []ledger.Read
	lasting := false // no restore can take back what was seen
	readers := filter(j.Voters, func(b *evidence.Branch) bool {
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
	if len(readers) > 0 {
		j.entanglement = &entanglement{ledger.GroupSightings(ordered), unordered}
		j.Findings.addGraveIf(lasting, pb.FindingCode_FINDING_CODE_ENTANGLED, readers)
	}
}

// keys returns the keys of the writes that were seen, in byte order.
func (e *entanglement) keys(node *evidence.Node) []string {
	return distinct(append(e.ordered.Keys(), ledger.UnorderedKeys(node.Ledgers, e.unordered)...))
}

func noLedger(b *evidence.Branch) bool { return b.Msg.Ledger == nil && !b.Node.Isolated() }

// checkLedgers asks whether the ledgers are whole enough to rule out entanglement.
func checkLedgers(j *Judgement, store *evidence.Store) {
	gapStart := store.GapStart()
	inDoubt := func(read ledger.Read) bool { return gapStart.Doubts(read.Sequence) || read.UnorderedWriter() != nil }
	unknown := filter(j.Voters, func(b *evidence.Branch) bool { return noLedger(b) || slices.ContainsFunc(b.Ledger.Reads, inDoubt) })
	j.Findings.addAbout(pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN, unknown)
}

func noSample(b *evidence.Branch) bool  { return b.Msg.SampleId == "" && len(b.Msg.SampleIds) == 0 }
func noParent(b *evidence.Branch) bool  { return !b.Node.Sealed() && b.Msg.ParentStateHash == "" }
func noHistory(b *evidence.Branch) bool { return !knownLog(b) }

// checkProvenance asks whether every voter brought what the other checks need.
func checkProvenance(j *Judgement) {
	lacking := filter(j.Voters, func(b *evidence.Branch) bool { return noSample(b) || noParent(b) || noHistory(b) })
	j.Findings.addAbout(pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN, lacking)
}
