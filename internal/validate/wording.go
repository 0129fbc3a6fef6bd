package validate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Describe returns the node's findings in words, by code. The path above the node may add a note.
// The words never quote a value that was voted on.
func Describe(j *Judgement, g *Graph, above *Path) []*pb.Finding {
	found := j.Findings
	if owesMarginNote(j, above) {
		found = slices.Clone(found)
		found.add(pb.FindingCode_FINDING_CODE_EXCESS_MARGIN, nil)
		found.sort()
	}
	var messages []*pb.Finding
	for _, f := range found {
		w := &wording{j, f, g, above, nameOf(j.Node.ID), nil}
		words := wordingOf[f.Code](w)
		messages = append(messages, w.message(j.Node, words, w.subjects...))
	}
	return messages
}

func (f Finding) message(node *evidence.Node, words string, subjects ...string) *pb.Finding {
	return &pb.Finding{Code: f.Code, NodeId: node.ID, Effect: f.Effect, Message: words,
		BranchIds: evidence.BranchIDs(f.Branches), Subjects: subjectsOf(subjects)}
}

// wording is one finding, with all that its words may draw on.
type wording struct {
	*Judgement
	Finding
	graph *Graph
	above *Path
	name  string // the node's
	// subjects are set while the words are made.
	subjects []string
}

var wordingOf = map[pb.FindingCode]func(*wording) string{
	pb.FindingCode_FINDING_CODE_INVALID_VALUE:         invalidValue,
	pb.FindingCode_FINDING_CODE_REJECTED_INPUT:        rejectedInput,
	pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN:         inputUnknown,
	pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED:      parentsDiverged,
	pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED:      historyDiverged,
	pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING:   observationMissing,
	pb.FindingCode_FINDING_CODE_ENTANGLED:             entangled,
	pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN:        ledgerUnknown,
	pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN:    provenanceUnknown,
	pb.FindingCode_FINDING_CODE_SHARED_DRAFT:          sharedDraft,
	pb.FindingCode_FINDING_CODE_UNDER_REPLICATED:      underReplicated,
	pb.FindingCode_FINDING_CODE_CORRELATED_VOTES:      correlatedVotes,
	pb.FindingCode_FINDING_CODE_TIE:                   undecided,
	pb.FindingCode_FINDING_CODE_NO_QUORUM:             undecided,
	pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET:      unvouchedTarget,
	pb.FindingCode_FINDING_CODE_EXCESS_MARGIN:         excessMargin,
	pb.FindingCode_FINDING_CODE_THIN_ANCESTOR:         thinAncestor,
	pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN:   sharedFaultDomain,
	pb.FindingCode_FINDING_CODE_CROSS_CHECKED:         crossChecked,
	pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED:    crossCheckFailed,
	pb.FindingCode_FINDING_CODE_CROSS_CHECK_UNSETTLED: crossCheckUnsettled,
}

func invalidValue(w *wording) string {
	first := w.Branches[0]
	message := fmt.Sprintf("The value of %s %v", nameOf(first.ID()), first.Value.Flaw)
	if others := w.Branches[1:]; len(others) > 0 {
		message += fmt.Sprintf(", and %s %s no valid value either", branchNames(others), agreeing(len(others), "has", "have"))
	}
	message += ". Such a branch keeps its seat but has no vote. "
	if slices.ContainsFunc(w.Branches, func(b *evidence.Branch) bool { return b.Value.Flaw == match.NotJSON }) {
		return message + "Send the JSON alone, without a code fence or prose around it."
	}
	return message + "Check how the answer is taken from the model's output."
}

// culprits returns the dependencies that fail one of the finding's consumers, by what it named or by its silence.
func (w *wording) culprits(named func(*Output, evidence.Input) bool, silent func(*Output) bool) []*evidence.Node {
	var lists [][]evidence.Input
	if w.Node.Stated != nil {
		lists = append(lists, w.Node.Stated.Inputs)
	}
	for _, b := range w.Branches {
		lists = append(lists, b.Inputs)
	}
	namers, failed := map[*evidence.Node]int{}, map[*evidence.Node]bool{}
	for _, inputs := range lists {
		for _, in := range inputs {
			namers[in.Dep]++
			failed[in.Dep] = failed[in.Dep] || named(&w.graph.Judged(in.Dep).Output, in)
		}
	}
	return slices.DeleteFunc(slices.Clone(w.Node.Deps), func(dep *evidence.Node) bool {
		bySilence := namers[dep] < len(lists) && hasInputFrom(w.Node, dep) && silent(&w.graph.Judged(dep).Output)
		return !failed[dep] && !bySilence
	})
}

func rejectedInput(w *wording) string {
	w.subjects = nodeIDs(w.culprits((*Output).rejects, func(o *Output) bool { return o.rejectsSilence }))
	if w.Node.Stated != nil {
		return fmt.Sprintf("%s was computed from a value that was rejected at %s. Compute it again from the value that stands there.",
			w.name, namesOf(w.subjects))
	}
	return fmt.Sprintf("%s consumed a value that was rejected at %s, so %s no vote. Any replacement must start from a value that stands there.",
		branchNames(w.Branches), namesOf(w.subjects), agreeing(len(w.Branches), "it has", "they have"))
}

func inputUnknown(w *wording) string {
	deps := w.culprits((*Output).leavesUnknown, func(o *Output) bool { return o.ambiguous })
	w.subjects = nodeIDs(deps)
	message := fmt.Sprintf("More than one value could have come from %s, and the evidence does not show which %s consumed. Name it in inputs.",
		namesOf(w.subjects), cmp.Or(branchNames(w.Branches), w.name))
	if i := slices.IndexFunc(deps, (*evidence.Node).Draft); i >= 0 {
		message += fmt.Sprintf(" %s is a draft, so its input needs a branch_id.", nameOf(deps[i].ID))
	}
	if i := slices.IndexFunc(deps, func(dep *evidence.Node) bool { return w.graph.Judged(dep).Output.opaque }); i >= 0 {
		message += fmt.Sprintf(" %s states no value to check an input against: set its given.value.", nameOf(deps[i].ID))
	}
	return message
}

func parentsDiverged(w *wording) string {
	camps := campsOf(w.Voters, func(b *evidence.Branch) (string, bool) {
		return "from " + nameOf(abridged(b.Msg.ParentStateHash)), b.Msg.ParentStateHash != ""
	})
	message := fmt.Sprintf("The voters were forked from different states: %s. Run them again from one state. "+
		"If the states were alike, hash their content, not a checkpoint id.", camps)
	if w.Node.BelowDraft {
		message += " Leave what came from drafts out of the hash, since lanes differ in that by design."
	}
	return message
}

func historyDiverged(w *wording) string {
	conflicts := conflictsOf(w.Voters)
	if w.Node.HistoryRule != pb.HistoryRule_HISTORY_RULE_SAME_HISTORY {
		return differentAnswers(w, conflicts)
	}
	position, _ := firstDifference(w.Voters)
	camps := campsOf(w.Voters, func(b *evidence.Branch) (string, bool) {
		log := logOf(b)
		if position >= len(log) {
			return "had stopped", knownLog(b)
		}
		w.subjects = append(w.subjects, log[position].Key)
		return fmt.Sprintf("got %s from %s", nameOf(abridged(log[position].Digest)), nameOf(log[position].Key)), true
	})
	advice := "No call got two different results, so if these are whole runs that may explore freely, set the history rule to SAME_WORLD. Otherwise run them again from one history."
	if len(conflicts) > 0 {
		advice = fmt.Sprintf("The call %s got different results. %s", nameOf(conflicts[0].key), conflictAdvice)
	}
	return fmt.Sprintf("The voters' histories first differ at observation %d: %s. %s", position+1, camps, advice)
}

const conflictAdvice = "Run them again once the source is steady, and leave volatile parts such as timestamps out of the digest."

func differentAnswers(w *wording, conflicts []question) string {
	first := conflicts[0]
	camps := campsOf(w.Voters, func(b *evidence.Branch) (string, bool) {
		nth := first.nth
		for _, seen := range logOf(b) {
			if seen.Key == first.key {
				if nth--; nth < 0 {
					return "got " + nameOf(abridged(seen.Digest)), true
				}
			}
		}
		return "", false
	})
	call := nameOf(first.key)
	if first.nth > 0 {
		call += fmt.Sprintf(" (asking number %d)", first.nth+1)
	}
	for _, conflict := range conflicts[:min(len(conflicts), maxSubjects)] {
		w.subjects = append(w.subjects, conflict.key)
	}
	return fmt.Sprintf("The voters got different results for the same call, %s: %s. %s", call, camps, conflictAdvice)
}

func observationMissing(w *wording) string {
	_, keys := missing(w.Node.Msg.RequiredObservations, w.Voters)
	w.subjects = distinct(keys)
	return fmt.Sprintf("%s voted without every observation that %s requires; missed: %s. Replace %s with branches that make and use those calls.",
		branchNames(w.Branches), w.name, namesOf(w.subjects), agreeing(len(w.Branches), "it", "them"))
}

func entangled(w *wording) string {
	w.graph.Effort += w.entanglement.ordered.Effort()
	w.subjects = w.entanglement.keys(w.Node)
	message := fmt.Sprintf("%s read what another branch wrote to %s, so the votes are not independent. ", branchNames(w.Branches), namesOf(w.subjects))
	switch {
	case len(w.entanglement.unordered) > 0:
		message += "A read or a sibling's write has no sequence, so the read counts as later and no restore could be shown to help. " +
			"Review the effects, and record sequences from one counter for the run."
	case w.Effect == escalate:
		message += "That write, or a later one to the same key, cannot be undone, so the key cannot be restored for another run. " +
			"Review the effects, and hold such writes back until after COMMIT."
	default:
		message += "Restore the keys, report each as a baseline, and run the voters again with scratch space of their own."
	}
	return message
}

func ledgerUnknown(w *wording) string {
	store, unknown := w.graph.Store, w.Branches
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
			if gap != w.Node {
				nodes = append(nodes, gap.ID)
			}
		}
	}

	// The nodes come first, as that is where the cure lies.
	nodes = subjectsOf(nodes)
	keys = slices.DeleteFunc(distinct(append(keys, unordered...)), func(key string) bool { return key == "" })
	w.subjects = append(nodes, keys[:min(len(keys), maxSubjects-len(nodes))]...)
	return strings.Join(sentences, " ")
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

func provenanceUnknown(w *wording) string {
	var gaps []string
	gap := func(field string, lacks func(*evidence.Branch) bool) bool {
		missing := filter(w.Branches, lacks)
		if len(missing) > 0 {
			gaps = append(gaps, fmt.Sprintf("no %s (%s)", field, branchNames(missing)))
		}
		return len(missing) > 0
	}
	advice := ""
	if gap("sample_id", noSample) {
		advice += " Take sample_id from the model's response ids; a random one would hide a replay."
	}
	if parent, history := gap("parent_state_hash", noParent), gap("history", noHistory); parent || history {
		advice += fmt.Sprintf(" Send the state's hash and the history, even if empty, or declare %s SEALED if its branches are plain samples of one prompt.", w.name)
	}
	return fmt.Sprintf("The voters cannot be shown to be alike and independent: there is %s.%s", sentenceList(gaps), advice)
}

func sharedDraft(w *wording) string {
	w.subjects = meetingPoints(w.Node, w.graph)
	advice := "Give each branch a draft of its own, sampled afresh and not from a response cache."
	if given := givenBottleneck(w.Node, w.graph); given != nil {
		advice = fmt.Sprintf("The given node %s runs once, so it passes one draft on to every branch. Make it a draft too, even if it is plain code.", nameOf(given.ID))
	}
	return fmt.Sprintf("%s each rest on the same text of %s as another does, or on texts that share a sample or a fault domain. "+
		"One fault there could sway them together, so such branches are one lane and have one seat. %s", branchNames(w.Branches), namesOf(w.subjects), advice)
}

func underReplicated(w *wording) string {
	node, seated := w.Node, seatedAt(w.Node)
	message := fmt.Sprintf("%s has %s; tolerating %s takes %d.", w.name, counted(w.Replicas, "replica"), counted(node.MaxFaults, "fault"), node.Required())
	members := map[string]int{}
	for _, b := range seated {
		if members[b.Msg.FaultDomain]++; b.Msg.FaultDomain != "" && members[b.Msg.FaultDomain] == 2 {
			w.subjects = append(w.subjects, b.Msg.FaultDomain)
		}
	}
	fill := fmt.Sprintf("%s Its %d branches fill only %s, because those in one", message, len(seated), counted(len(seated)-w.Seating.sharing(), "seat"))
	switch {
	case len(w.subjects) > 0:
		return fmt.Sprintf("%s fault domain (%s) share a seat. Add replicas in other domains, or leave fault_domain empty if the branches fail independently.",
			fill, namesOf(distinct(w.subjects)))
	case w.Seating.sharing() > 0:
		return fill + " lane share a seat."
	case node.Draft():
		return message + " Write the draft again, so that each later voter can have a branch of its own."
	default:
		return message + " Add replicas. Only plain code and the user's input need none, and are declared given."
	}
}

func correlatedVotes(w *wording) string {
	return fmt.Sprintf("%s %s another voter's sample_id and value, so %d voters cast only %s. "+
		"A response cache or a replay is the usual cause: bypass it, so that each branch is sampled afresh.",
		branchNames(w.Branches), agreeing(len(w.Branches), "repeats", "repeat"), len(w.Voters), counted(len(w.Voters)-len(w.Branches), "vote"))
}

func undecided(w *wording) string {
	c, name, pending := &w.Count, w.name, w.Node.Pending()
	seats := counted(w.Replicas, "seat")
	var message string
	switch {
	case c.Support == 0:
		message = fmt.Sprintf("No value has a vote among the %s of %s; the quorum is %d.", seats, name, c.Quorum)
	case c.Support == c.RunnerUp:
		message = fmt.Sprintf("The leading values at %s are tied, each with %d of %s; the quorum is %d.", name, c.Support, seats, c.Quorum)
	case c.Support < c.Quorum:
		message = fmt.Sprintf("The leading value at %s has %d of %s; the quorum is %d.", name, c.Support, seats, c.Quorum)
	case leadOf(w.Node) > 1:
		message = fmt.Sprintf("The leading value at %s has %d of %s and the runner-up %d; it has to be %d ahead.", name, c.Support, seats, c.RunnerUp, leadOf(w.Node))
	default:
		message = fmt.Sprintf("The leading value at %s has %d of %s, and the runner-up, with %d, could still catch up.", name, c.Support, seats, c.RunnerUp)
	}
	if pending > 0 {
		return fmt.Sprintf("%s Wait for the %s.", message, counted(pending, "pending branch"))
	}
	return message + " " + whyUndecided(w)
}

func whyUndecided(w *wording) string {
	voters := w.Voters
	largest, values := agreement(voters, w.Node.Match)
	for _, looser := range [...]struct {
		match  pb.ValueMatch
		advice string
	}{
		{pb.ValueMatch_VALUE_MATCH_JSON, "Under JSON matching %d voters would agree: set value_match to JSON if key order and spacing do not matter."},
		{pb.ValueMatch_VALUE_MATCH_TEXT, "Under TEXT matching %d voters would agree: set value_match to TEXT if letter case and spacing do not matter."},
		{pb.ValueMatch_VALUE_MATCH_ANSWER, "Under ANSWER matching %d voters would agree: set value_match to ANSWER if these are short answers, however they are dressed."},
	} {
		if looser.match != w.Node.Match && values > 1 {
			if joined, _ := agreement(voters, looser.match); joined > largest {
				return fmt.Sprintf(looser.advice, joined)
			}
		}
	}
	if silent := len(spoiled(w.Judgement)) + len(w.Findings.Duplicates()); silent > 0 {
		return fmt.Sprintf("Replace the %s without a vote.", counted(silent, "branch"))
	}
	if values > 2 && largest == 1 {
		return fmt.Sprintf("All %d answers differ, and more samples may not help: vote on a label or a key taken from the answer, or declare the step a draft if it is free text.", values)
	}
	return "Add replicas."
}

// agreement returns the size of the largest group of voters that agree under rule, and the number of groups.
func agreement(voters []*evidence.Branch, rule pb.ValueMatch) (largest, groups int) {
	sizes := map[string]int{}
	for _, voter := range voters {
		value := voter.Value
		if rule != voter.Node.Match {
			value = match.Of(voter.Msg.Value, rule)
		}
		sizes[value.Key]++
		largest = max(largest, sizes[value.Key])
	}
	return largest, len(sizes)
}

func unvouchedTarget(w *wording) string {
	for _, target := range unvouchedTargets(w.Branches) {
		w.subjects = append(w.subjects, target.Name)
	}
	if w.Effect == escalate {
		return fmt.Sprintf("The winning value would act on %s. No trusted source names that, and voters who all read the same text "+
			"add nothing to its word. Have a person check it.", describeTargets(w.Count.Endorsers))
	}
	return fmt.Sprintf("%s did not win, but would have acted on %s, which no trusted source names.",
		branchNames(w.Branches), describeTargets(w.Branches))
}

// unvouchedTargets lists each one once, in an order that arrival has no part in.
func unvouchedTargets(branches []*evidence.Branch) []*pb.Target {
	var targets []*pb.Target
	for _, b := range branches {
		for _, target := range b.Msg.Targets {
			if unvouched(target) {
				targets = append(targets, target)
			}
		}
	}
	slices.SortFunc(targets, func(a, b *pb.Target) int {
		// A known origin comes first, as it is the one to keep.
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value), cmp.Compare(b.Origin, a.Origin))
	})
	return slices.CompactFunc(targets, func(a, b *pb.Target) bool { return a.Name == b.Name && a.Value == b.Value })
}

func describeTargets(branches []*evidence.Branch) string {
	const shown, longest = 4, 200
	targets := unvouchedTargets(branches)
	var parts []string
	for _, target := range targets[:min(len(targets), shown)] {
		origin := "origin unknown"
		if target.Origin != "" {
			origin = "seen in " + quoted(target.Origin, longest)
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s)", nameOf(target.Name), quoted(target.Value, longest), origin))
	}
	if len(targets) > shown {
		parts = append(parts, counted(len(targets)-shown, "more target"))
	}
	return sentenceList(parts)
}

func excessMargin(w *wording) string {
	path := w.above.with(w.Judgement)
	tightest := path.tightest
	w.subjects = []string{tightest.node.ID}
	advice := "The policy enforces this bound, so cross-check the value by another route."
	if w.Effect == note {
		advice = fmt.Sprintf("The agreement may be inherited from a bad value upstream, so trust it no more than %s.", nameOf(path.weakest.node.ID))
	}
	return fmt.Sprintf("%s won with %d of %s, a wider margin than the %d of %d that %s can vouch for. %s", w.name,
		w.Count.Support, counted(w.Replicas, "seat"), tightest.margin().part, tightest.replicas, nameOf(tightest.node.ID), advice)
}

func thinAncestor(w *wording) string {
	thinnest := w.above.thinnest
	w.subjects = []string{thinnest.node.ID}
	return fmt.Sprintf("%s has %d replicas, but its ancestor %s has only %d, which the policy forbids. Cross-check the value, or give every ancestor %d.",
		w.name, w.Replicas, nameOf(thinnest.node.ID), thinnest.replicas, w.Replicas)
}

func sharedFaultDomain(w *wording) string {
	for _, b := range w.Branches {
		w.subjects = append(w.subjects, b.Msg.FaultDomain)
	}
	w.subjects, w.Branches = distinct(w.subjects), nil // it is shown as a finding about the whole node
	return fmt.Sprintf("%s and an ancestor both have an endorser in %s, so one fault could sway both votes, which the policy forbids. "+
		"Cross-check the value in another fault domain.", w.name, namesOf(w.subjects))
}

func crossChecked(w *wording) string {
	w.subjects = nodeIDs(sortCheckers(w.Judgement, w.graph).confirming)
	return fmt.Sprintf("The cross-check by %s reached the same value as %s by another route.", namesOf(w.subjects), w.name)
}

func crossCheckFailed(w *wording) string {
	w.subjects = nodeIDs(sortCheckers(w.Judgement, w.graph).dissenting)
	return fmt.Sprintf("The cross-check by %s settled on another value than %s did. Run the node again, and look for a mistake that its voters share.",
		namesOf(w.subjects), w.name)
}

func crossCheckUnsettled(w *wording) string {
	message := fmt.Sprintf("No cross-check of %s counts.", w.name)
	because := func(nodes []*evidence.Node, reason string) {
		if len(nodes) > 0 {
			message, w.subjects = message+" "+namesOf(nodeIDs(nodes))+" "+reason, append(w.subjects, nodeIDs(nodes)...)
		}
	}
	checkers := sortCheckers(w.Judgement, w.graph)
	because(checkers.unsettled, "did not commit: ask for a decision there to see why. A check has to avoid any suspect ancestor.")
	because(checkers.replayed, "reused a sample of the checked node: bypass the response cache.")
	because(checkers.tooFewLanes, "consumed a draft that may be the suspect one: avoid the draft, or tolerate as many faults as it does.")
	return message
}

// BudgetExhausted returns the finding of a node whose repair is over budget.
func BudgetExhausted(j *Judgement) *pb.Finding {
	return Finding{Code: pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED, Effect: escalate}.message(j.Node, fmt.Sprintf(
		"Repairing %s takes %s on top of the %d so far, and max_branches is %d. Review the step, or raise the budget if it is worth the cost.",
		nameOf(j.Node.ID), counted(price(j, j.Repair), "more branch"), spent(j), j.Node.MaxBranches))
}

func latencyAnomaly(node, from *evidence.Node, fast *lineage) *pb.Finding {
	members := slices.SortedFunc(slices.Values(fast.members), evidence.BranchesByID)
	return Finding{Code: pb.FindingCode_FINDING_CODE_LATENCY_ANOMALY, Effect: note, Branches: members}.message(node, fmt.Sprintf(
		"%s follow from one answer at %s, and ran %.1f times as fast as the branches beside them over %d depths. Check whether that answer skipped work.",
		branchNames(members), nameOf(from.ID), math.Exp(fast.pool.gain/fast.pool.weight), fast.depths), from.ID)
}
