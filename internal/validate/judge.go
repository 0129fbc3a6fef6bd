// Package validate holds the rules of docs/rules.md. Judge takes one node through their six steps, each check has
// a file of its own, and table.go says what follows from each finding.
//
// Nothing here keeps state or changes what it is given.
package validate

import (
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Judgement is the outcome of the six steps at one node.
type Judgement struct {
	Node    *evidence.Node
	Verdict pb.Verdict
	// Void means that the vote does not apply, and was not counted.
	Void bool
	// LiftedBy is the checker that turned a PROVISIONAL verdict into COMMIT.
	LiftedBy *evidence.Node
	// Offer is all that the node's consumers need to know of it.
	Offer Offer

	findings findings
	roll     roll
	tangle   *entanglement
	replicas int
	count    count
	repair   repair
}

// Judgements returns the judgement of a node that is upstream of the one at hand.
type Judgements func(*evidence.Node) *Judgement

// Judge takes a node through the six steps. The path above the node matters only if the node enforces a check on it.
func Judge(node *evidence.Node, store *evidence.Store, judged Judgements, above *Path) Judgement {
	var found findings
	j := Judgement{Node: node}

	// 1. Who votes.
	j.roll = callRoll(node, judged, &found)
	voters := j.roll.voters

	// 2. Does the vote apply?
	checkParents(voters, &found)
	checkHistories(node, voters, &found)
	checkRequired(node, voters, &found)
	j.tangle = checkEntanglement(node, voters, &found)
	checkLedgers(store, voters, &found)
	checkProvenance(node, voters, &found)
	j.Void = found.voidTheVote()

	// 3. Replication.
	j.replicas = checkReplication(node, &found)

	// 4. The count.
	if j.counted() {
		j.count = countVotes(node, voters, j.replicas, &found)
		checkTargets(voters, j.count.endorsers, &found)
	}

	// 5. The path.
	if j.count.won {
		checkPath(j.link(), &j.count, above, &found)
	}

	// 6. Ancestors and cross-checks.
	j.Verdict = max(verdicts[found.worst()], handedDown(node, judged))
	if j.count.won {
		j.Verdict, j.LiftedBy = checkCheckers(node, j.winningKey(), j.Verdict, judged, &found)
	}

	found.sort()
	j.findings = found
	j.Offer = offerOf(&j, judged)
	j.repair = smallestRepair(&j)
	return j
}

// handedDown returns the least verdict that the node's dependencies leave it.
func handedDown(node *evidence.Node, judged Judgements) pb.Verdict {
	verdict := pb.Verdict_VERDICT_COMMIT
	for _, dep := range node.Deps {
		if above := judged(dep); above.Verdict == pb.Verdict_VERDICT_ESCALATE {
			return pb.Verdict_VERDICT_ESCALATE
		} else if !above.Settled() {
			verdict = pb.Verdict_VERDICT_PROVISIONAL
		}
	}
	return verdict
}

func (j *Judgement) counted() bool { return !j.Node.Given() && !j.Void && !j.roll.poisoned }

func (j *Judgement) link() link { return link{j.Node, j.replicas} }

func (j *Judgement) winningKey() string {
	if j.Node.Stated != nil {
		return j.Node.Stated.Value.Key
	}
	return j.count.endorsers[0].Value.Key
}

// Poisoned reports whether a given or summarized node consumed something rejected.
func (j *Judgement) Poisoned() bool { return j.roll.poisoned }

// Settled reports whether the verdict is COMMIT.
func (j *Judgement) Settled() bool { return j.Verdict == pb.Verdict_VERDICT_COMMIT }

// Value returns the spelling of the given value or of the winner, if there is one.
func (j *Judgement) Value() string {
	if j.Node.Given() {
		return j.Node.Stated.Spelling
	}
	return j.count.spelling
}

// ToBlameFor reports whether the node's own findings are a cause of that verdict, here or downstream.
func (j *Judgement) ToBlameFor(verdict pb.Verdict) bool {
	if verdict == pb.Verdict_VERDICT_ESCALATE {
		return j.findings.worst() == escalate
	}
	return j.findings.worst() > note
}
