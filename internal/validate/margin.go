package validate

import (
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// checkPath is step 5, as far as it bears on the verdict. The node has a winner.
func checkPath(own link, c *count, above *Path, found *findings) {
	if own.holdsTo(pb.FindingCode_FINDING_CODE_EXCESS_MARGIN) {
		checkMargin(own, c.support, above, true, found)
	}
	if own.holdsTo(pb.FindingCode_FINDING_CODE_THIN_ANCESTOR) {
		checkThinAncestor(own, above, found)
	}
	if own.holdsTo(pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN) {
		checkSharedDomains(c.endorsers, above, found)
	}
}

// holdsTo reports whether an optional check is enforced on the node. None is on a checker.
func (l link) holdsTo(check pb.FindingCode) bool {
	return l.Node.Enforces(check) && l.Node.Checked == nil
}

// noteMargin makes EXCESS_MARGIN a note where it is not enforced and an ancestor is under-replicated.
func (j *Judgement) noteMargin(above *Path, found *findings) {
	weakAbove := !above.empty() && above.weakest.spare() < 0
	if weakAbove && j.count.won && j.LiftedBy == nil && !j.link().holdsTo(pb.FindingCode_FINDING_CODE_EXCESS_MARGIN) {
		checkMargin(j.link(), j.count.support, above, false, found)
	}
}

// checkMargin asks whether the vote is more lopsided than its path can carry.
func checkMargin(own link, support int, above *Path, enforced bool, found *findings) {
	path := pathOf(own)
	path.Merge(above)
	tightest, weakest := path.tightest, path.weakest
	if (fraction{support, own.replicas}).compare(tightest.margin()) <= 0 {
		return
	}
	found.addGraveIf(enforced, pb.FindingCode_FINDING_CODE_EXCESS_MARGIN, nil, func(*Judgement) (string, []string) {
		advice := "The policy enforces this bound, so cross-check the value by another route."
		if !enforced {
			advice = fmt.Sprintf("The agreement may be inherited from a bad value upstream, so trust it no more than %s.", nameOf(weakest.Node.ID))
		}
		return fmt.Sprintf("%s won with %d of %s, a wider margin than the %d of %d that %s can vouch for. %s", nameOf(own.Node.ID),
			support, counted(own.replicas, "seat"), tightest.margin().part, tightest.replicas, nameOf(tightest.Node.ID), advice), []string{tightest.Node.ID}
	})
}

// checkThinAncestor asks whether an ancestor has fewer replicas than the node.
func checkThinAncestor(own link, above *Path, found *findings) {
	thinnest := above.thinnest
	if above.empty() || thinnest.replicas >= own.replicas {
		return
	}
	found.add(pb.FindingCode_FINDING_CODE_THIN_ANCESTOR, nil, func(*Judgement) (string, []string) {
		return fmt.Sprintf("%s has %d replicas, but its ancestor %s has only %d, which the policy forbids. Cross-check the value, or give every ancestor %d.",
			nameOf(own.Node.ID), own.replicas, nameOf(thinnest.Node.ID), thinnest.replicas, own.replicas), []string{thinnest.Node.ID}
	})
}

// checkSharedDomains asks whether a fault domain has an endorser both here and upstream.
func checkSharedDomains(endorsers []*evidence.Branch, above *Path, found *findings) {
	var shared []string
	for _, b := range endorsers {
		if b.Domain != nil && b.Domain.Shared && above.Domains.Has(b.Domain.Number) {
			shared = append(shared, b.Msg.FaultDomain)
		}
	}
	if len(shared) == 0 {
		return
	}
	found.add(pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN, nil, func(*Judgement) (string, []string) {
		shared = distinct(shared)
		return fmt.Sprintf("%s and an ancestor both have an endorser in %s, so one fault could sway both votes, which the policy forbids. Cross-check the value in another fault domain.",
			nameOf(endorsers[0].Node.ID), namesOf(shared)), subjectsOf(shared)
	})
}
