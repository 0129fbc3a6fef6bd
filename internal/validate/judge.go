// Package validate holds the rules of docs/rules.md. Judge takes one node through their six steps, and each step has
// a file: voters.go, applies.go, replication.go, count.go, path.go and ancestors.go. table.go says what follows from
// each finding, and wording.go puts it into words.
//
// Nothing here changes the evidence.
package validate

import (
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Judgement is the outcome of the six steps at one node. Its lists of branches are in order of id.
type Judgement struct {
	Node    *evidence.Node
	Verdict pb.Verdict
	// Poisoned is true for a given or summarized node that consumed something rejected.
	Poisoned bool
	// Void means that the vote does not apply.
	Void bool
	// Counted means that there is a vote, and it applies. Count is empty otherwise.
	Counted bool
	// Won means that the count has a winner.
	Won bool
	// Value is the spelling of the given value or of the winner, if there is one.
	Value    string
	Findings Findings

	Voters   []*evidence.Branch
	Seating  Seating
	Replicas int
	Count    Count
	// LiftedBy is the checker that turned a PROVISIONAL verdict into COMMIT.
	LiftedBy *evidence.Node

	Output Output
	Repair Repair

	entanglement *entanglement
}

// Settled reports whether the verdict is COMMIT.
func (j *Judgement) Settled() bool { return j.Verdict == pb.Verdict_VERDICT_COMMIT }

// Graph is what the rules may look at beyond one node's own evidence. A new one serves each message.
type Graph struct {
	Store *evidence.Store
	// Judged returns the judgement of a node that is upstream of the one at hand.
	Judged func(*evidence.Node) *Judgement
	// Effort adds up the branches, edges and writes that were looked at in this way, for the caller to limit.
	Effort int

	walker walker
}

// Judge takes a node through the six steps. The path above the node matters only if the node enforces a check on it.
func Judge(j *Judgement, node *evidence.Node, g *Graph, above *Path) {
	*j = Judgement{Node: node}

	// 1. Who votes.
	findVoters(j, g)

	// 2. Does the vote apply?
	checkParents(j)
	checkHistories(j)
	checkRequired(j)
	checkEntanglement(j)
	checkLedgers(j, g.Store)
	checkProvenance(j)
	j.Void = j.Findings.voidTheVote()

	// 3. Replication.
	checkReplication(j, g)

	// 4. The count.
	if node.Given() {
		j.Value = node.Stated.Spelling
	} else if j.Counted = !node.Draft() && !j.Void && !j.Poisoned; j.Counted {
		countVotes(j)
		checkTargets(j)
	}

	// 5. The path.
	if j.Won {
		checkPath(j, above)
	}

	// 6. Ancestors and cross-checks.
	j.Verdict = max(verdicts[j.Findings.Worst()], handedDown(node, g))
	if j.Won {
		checkCheckers(j, g)
	}

	j.Findings.sort()
	j.Output = outputOf(j, g)
	j.Repair = smallestRepair(j, g)
	// However sound it is, what rests on one unvoted sample may be consumed and never acted on.
	if node.Draft() || node.NearestDraft != nil {
		j.Verdict = max(j.Verdict, pb.Verdict_VERDICT_PROVISIONAL)
	}
}
