package validate

import (
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The checks of step 5. Each takes a node that has a winner, and the path above it.

// CheckMargin asks whether the vote is more lopsided than its path can carry.
func CheckMargin(own Link, support int, above *Path, effect pb.Effect, findings *Findings) {
	path := PathOf(own, nil)
	path.Merge(above)
	tightest, weakest := path.Tightest, path.Weakest
	if (Fraction{support, own.Replicas}).Compare(tightest.Margin()) <= 0 {
		return
	}
	findings.Add(pb.FindingCode_FINDING_CODE_EXCESS_MARGIN, effect, nil, func() (string, []string) {
		advice := "The policy enforces this bound, so cross-check the value by another route."
		if effect == pb.Effect_EFFECT_NOTE {
			advice = fmt.Sprintf("The agreement may be inherited from a bad value upstream, so trust it no more than %s.", Name(weakest.Node.ID))
		}
		return fmt.Sprintf("%s won with %d of %s, a wider margin than the %d of %d that %s can vouch for. %s", Name(own.Node.ID),
			support, Counted(own.Replicas, "seat"), tightest.Margin().Part, tightest.Replicas, Name(tightest.Node.ID), advice), []string{tightest.Node.ID}
	})
}

// CheckThinAncestor asks whether an ancestor has fewer replicas than the node.
func CheckThinAncestor(own Link, above *Path, findings *Findings) {
	thinnest := above.Thinnest
	if above.Empty() || thinnest.Replicas >= own.Replicas {
		return
	}
	findings.Add(pb.FindingCode_FINDING_CODE_THIN_ANCESTOR, pb.Effect_EFFECT_PROVISIONAL, nil, func() (string, []string) {
		return fmt.Sprintf("%s has %d replicas, but its ancestor %s has only %d, which the policy forbids. Cross-check the value, or give every ancestor %d.",
			Name(own.Node.ID), own.Replicas, Name(thinnest.Node.ID), thinnest.Replicas, own.Replicas), []string{thinnest.Node.ID}
	})
}

// CheckSharedDomains asks whether a fault domain has an endorser both here and upstream.
func CheckSharedDomains(endorsers []*evidence.Branch, above *Path, numbers *evidence.Interner[string], findings *Findings) {
	var shared []string
	for _, b := range endorsers {
		if number, known := numbers.Find(b.Msg.FaultDomain); known && above.Domains.has(number) {
			shared = append(shared, b.Msg.FaultDomain)
		}
	}
	if len(shared) == 0 {
		return
	}
	findings.Add(pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN, pb.Effect_EFFECT_PROVISIONAL, nil, func() (string, []string) {
		shared = distinct(shared)
		return fmt.Sprintf("%s and an ancestor both have an endorser in %s, so one fault could sway both votes, which the policy forbids. Cross-check the value in another fault domain.",
			Name(endorsers[0].Node.ID), Names(shared)), Subjects(shared)
	})
}
