package validate

import pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"

// rule is all that follows from a finding. A test holds docs/findings.md to it.
type rule struct {
	// effect is the least verdict that the finding forces. Some findings force grave instead, where their check says so.
	effect, grave pb.Effect
	// voids means that the vote is not counted at all.
	voids         bool
	contamination pb.Contamination
	// cure mends the finding. A note needs none, and ESCALATE always takes a review.
	cure cure
	// awaits means that pending seats may mend the finding, so they are waited for first.
	awaits bool
}

// cure is a kind of remedy. A node gets the most thorough one that its findings need.
type cure uint8

const (
	noCure cure = iota
	crossCheck
	supplyEvidence
	topUp
	await
	replaceNamed
	replaceEverySeat
	recompute
	review
)

const (
	note        = pb.Effect_EFFECT_NOTE
	provisional = pb.Effect_EFFECT_PROVISIONAL
	reexpand    = pb.Effect_EFFECT_REEXPAND
	escalate    = pb.Effect_EFFECT_ESCALATE

	upstream   = pb.Contamination_CONTAMINATION_UPSTREAM
	diverged   = pb.Contamination_CONTAMINATION_DIVERGED
	causal     = pb.Contamination_CONTAMINATION_CAUSAL
	correlated = pb.Contamination_CONTAMINATION_CORRELATED
)

var table = [...]rule{
	// Step 1: who votes.
	pb.FindingCode_FINDING_CODE_INVALID_VALUE:  {effect: note},
	pb.FindingCode_FINDING_CODE_REJECTED_INPUT: {effect: note, grave: reexpand, contamination: upstream, cure: recompute},
	pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN:  {effect: provisional, cure: supplyEvidence},

	// Step 2: does the vote apply?
	pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED:    {effect: reexpand, voids: true, contamination: diverged, cure: replaceEverySeat},
	pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED:    {effect: reexpand, voids: true, contamination: diverged, cure: replaceEverySeat},
	pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING: {effect: reexpand, voids: true, contamination: diverged, cure: replaceNamed},
	pb.FindingCode_FINDING_CODE_ENTANGLED:           {effect: reexpand, grave: escalate, voids: true, contamination: causal, cure: replaceEverySeat},
	pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN:      {effect: provisional, cure: supplyEvidence, awaits: true},
	pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN:  {effect: provisional, cure: supplyEvidence},

	// Step 3: replication.
	pb.FindingCode_FINDING_CODE_SHARED_DRAFT:     {effect: note, contamination: upstream},
	pb.FindingCode_FINDING_CODE_UNDER_REPLICATED: {effect: provisional, cure: topUp},

	// Step 4: the count.
	pb.FindingCode_FINDING_CODE_CORRELATED_VOTES: {effect: note, contamination: correlated},
	pb.FindingCode_FINDING_CODE_TIE:              {effect: reexpand, cure: topUp, awaits: true},
	pb.FindingCode_FINDING_CODE_NO_QUORUM:        {effect: reexpand, cure: topUp, awaits: true},
	pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET: {effect: note, grave: escalate, contamination: pb.Contamination_CONTAMINATION_UNVOUCHED},

	// Step 5: the path.
	pb.FindingCode_FINDING_CODE_EXCESS_MARGIN:       {effect: note, grave: provisional, cure: crossCheck},
	pb.FindingCode_FINDING_CODE_THIN_ANCESTOR:       {effect: provisional, cure: crossCheck},
	pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN: {effect: provisional, cure: crossCheck},

	// Step 6: cross-checks.
	pb.FindingCode_FINDING_CODE_CROSS_CHECKED:         {effect: note},
	pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED:    {effect: reexpand, contamination: upstream, cure: replaceEverySeat},
	pb.FindingCode_FINDING_CODE_CROSS_CHECK_UNSETTLED: {effect: note},

	// These are made with the answer, and do not bear on whether a node is settled.
	pb.FindingCode_FINDING_CODE_LATENCY_ANOMALY:  {effect: note},
	pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED: {effect: escalate},
}

// verdicts gives the verdict that each effect forces.
var verdicts = [...]pb.Verdict{
	note:        pb.Verdict_VERDICT_COMMIT,
	provisional: pb.Verdict_VERDICT_PROVISIONAL,
	reexpand:    pb.Verdict_VERDICT_REEXPAND,
	escalate:    pb.Verdict_VERDICT_ESCALATE,
}
