package validate

import (
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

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
func checkHistories(node *evidence.Node, voters []*evidence.Branch, found *findings) {
	// Equal logs satisfy both rules, and are the cheaper thing to check.
	position, differ := firstDifference(voters)
	if !differ {
		return
	}
	var describe func(*Judgement) (string, []string)
	if node.HistoryRule == pb.HistoryRule_HISTORY_RULE_SAME_HISTORY {
		describe = func(*Judgement) (string, []string) { return describeDifference(voters, position) }
	} else if conflicts := conflictsOf(voters); len(conflicts) > 0 {
		describe = func(*Judgement) (string, []string) { return describeConflicts(voters, conflicts) }
	} else {
		return
	}
	found.add(pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED, voters, describe)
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
	var keys evidence.Interner[string]
	longest := 0
	for _, voter := range voters {
		longest = max(longest, len(voter.Msg.History.GetObservations()))
	}
	keys.Expect(longest)
	records := make([]record, 0, longest)
	var conflicts []question
	for _, voter := range voters {
		for _, seen := range logOf(voter) {
			id, fresh := keys.Add(seen.Key)
			if fresh {
				records = append(records, record{})
			}
			r := &records[id]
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

const conflictAdvice = "Run them again with one result for each call: memoize read-only tools, and leave volatile parts such as timestamps out of the digest."

func describeDifference(voters []*evidence.Branch, position int) (string, []string) {
	var keys []string
	camps := campsOf(voters, func(b *evidence.Branch) (string, bool) {
		log := logOf(b)
		if position >= len(log) {
			return "had stopped", knownLog(b)
		}
		keys = append(keys, log[position].Key)
		return fmt.Sprintf("got %s from %s", nameOf(abridged(log[position].Digest)), nameOf(log[position].Key)), true
	})
	advice := "No call got two different results, so if these are whole runs that may explore freely, set the history rule to SAME_WORLD. Otherwise run them again from one history."
	if conflicts := conflictsOf(voters); len(conflicts) > 0 {
		advice = fmt.Sprintf("The call %s got different results. %s", nameOf(conflicts[0].key), conflictAdvice)
	}
	return fmt.Sprintf("The voters' histories first differ at observation %d: %s. %s", position+1, camps, advice), subjectsOf(keys)
}

func describeConflicts(voters []*evidence.Branch, conflicts []question) (string, []string) {
	first := conflicts[0]
	camps := campsOf(voters, func(b *evidence.Branch) (string, bool) {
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
	var keys []string
	for _, conflict := range conflicts[:min(len(conflicts), maxSubjects)] {
		keys = append(keys, conflict.key)
	}
	return fmt.Sprintf("The voters got different results for the same call, %s: %s. %s", call, camps, conflictAdvice), subjectsOf(keys)
}

// checkRequired asks whether every voter used the observations that the node requires.
func checkRequired(node *evidence.Node, voters []*evidence.Branch, found *findings) {
	required := node.Msg.RequiredObservations
	if len(required) == 0 {
		return
	}
	type usage struct {
		last  *evidence.Branch
		users int
	}
	usages := make(map[string]*usage, len(required))
	for _, key := range required {
		usages[key] = &usage{}
	}
	known := filter(voters, knownLog)
	lacking := filter(known, func(b *evidence.Branch) bool {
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
	if len(lacking) == 0 {
		return
	}
	found.add(pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING, lacking, func(*Judgement) (string, []string) {
		missed := distinct(slices.DeleteFunc(slices.Clone(required), func(key string) bool { return usages[key].users == len(known) }))
		return fmt.Sprintf("%s voted without every observation that %s requires; missed: %s. Replace %s with branches that make and use those calls.",
			branchNames(lacking), nameOf(node.ID), namesOf(missed), agreeing(len(lacking), "it", "them")), subjectsOf(missed)
	})
}
