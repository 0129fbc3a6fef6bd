package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	pageWidth  = 100
	labelWidth = 8
)

// Decision returns the verdict, the reasons and the next step. The request supplies what the decision refers to.
func Decision(d *pb.Decision, req *pb.ArbitrateRequest) string {
	page := &page{}
	page.WriteString(printable.Text(d.GetNodeId()+": "+Outcome(d)) + "\n")
	page.section("Vote", vote(d, req))
	page.section("Target", targets(d, req.GetBranches())...)
	page.section("Sample", sharedSamples(d, req.GetBranches())...)
	if len(d.GetRaised()) > 0 {
		page.section("Raised", Raised(d))
	}
	if d.GetAbridged() {
		page.section("Cut", Abridged)
	}
	if path := d.GetPath(); path.GetReplicas() < path.GetRequired() && path.GetWeakestNode() != d.GetNodeId() {
		page.section("Path", fmt.Sprintf("The weakest step is %s, with %s; it needs %d.",
			path.GetWeakestNode(), Count(path.GetReplicas(), "replica"), path.GetRequired()))
	}
	if d.GetPath().GetPending() {
		page.section("Path", "A branch is still pending, and could change this verdict.")
	}
	var reasons, notes, steps []string
	for _, finding := range d.GetFindings() {
		text := Name(finding.GetCode()) + " at " + finding.GetNodeId()
		if finding.GetMessage() != "" {
			text += ": " + finding.GetMessage()
		}
		if finding.GetEffect() == pb.Effect_EFFECT_NOTE {
			notes = append(notes, text)
		} else {
			reasons = append(reasons, text)
		}
	}
	for _, remedy := range d.GetRemedies() {
		steps = append(steps, Remedy(remedy))
	}
	page.section("Why", reasons...)
	page.section("Note", notes...)
	if len(steps) > 0 {
		page.section("Next", steps[0])
		page.section("Later", steps[1:]...)
	}
	if explanation := d.GetExplanation(); explanation != nil {
		text := Policy(explanation.GetPolicy())
		if len(d.GetRaised()) > 0 {
			text = "Before the floor raised it: " + text
		}
		page.section("Policy", text)
		for _, report := range explanation.GetNodes() {
			page.section("Node", nodeReport(report))
		}
	}
	return page.String()
}

// Section returns a further paragraph to go below a decision.
func Section(label, paragraph string) string {
	page := &page{}
	page.section(label, paragraph)
	return page.String()
}

// page is the one place where a decision's text is escaped.
type page struct{ strings.Builder }

func (p *page) section(label string, paragraphs ...string) {
	for _, paragraph := range paragraphs {
		indent := ""
		for _, line := range Wrap(printable.Text(paragraph), pageWidth-labelWidth-4) {
			fmt.Fprintf(p, "  %-*s%s%s\n", labelWidth, label, indent, line)
			label, indent = "", "  "
		}
	}
}

// Seats returns how the leading value stands, such as "3 of 5 seats, quorum 3". The lead may be 0.
func Seats(count *pb.Count, lead uint32) string {
	text := fmt.Sprintf("%d of %s, quorum %d", count.GetSupport(), Count(count.GetReplicas(), "seat"), count.GetQuorum())
	if lead > 0 {
		text += fmt.Sprintf(", must lead by %d", lead)
	}
	if count.GetPending() > 0 {
		text += fmt.Sprintf(", %d pending", count.GetPending())
	}
	return text
}

func vote(d *pb.Decision, req *pb.ArbitrateRequest) string {
	if AwaitsItsVote(d) {
		return "None is taken on a draft, or on what is computed from one. Ask about a step that votes on the result."
	} else if d.GetCount() == nil && d.GetAbridged() {
		return "The answer gives no count."
	} else if d.GetCount() == nil {
		return "None was counted."
	}
	values := map[string]string{}
	for _, branch := range req.GetBranches() {
		values[branch.GetId()] = branch.GetValue()
	}
	var tallies []string
	for _, tally := range d.GetCount().GetTally() {
		if ids := tally.GetBranchIds(); len(ids) > 0 && values[ids[0]] != "" {
			tallies = append(tallies, fmt.Sprintf("%d for %s", tally.GetSupport(), Quote(values[ids[0]], 40)))
		} else if len(ids) > 0 {
			tallies = append(tallies, fmt.Sprintf("%d for the value of %s", tally.GetSupport(), ids[0]))
		}
	}
	seats := Seats(d.GetCount(), Lead(d, req, d.GetNodeId()))
	if len(tallies) < 2 {
		return seats + "."
	}
	return seats + ": " + List(tallies, 5) + "."
}

// Policy returns what a policy or a floor sets.
func Policy(p *pb.Policy) string {
	text := ""
	if p != nil && p.MaxFaults != nil {
		text += fmt.Sprintf(", max_faults %d", p.GetMaxFaults())
	}
	if p.GetHistoryRule() != pb.HistoryRule_HISTORY_RULE_UNSPECIFIED {
		text += ", " + Name(p.GetHistoryRule())
	}
	if p.GetValueMatch() != pb.ValueMatch_VALUE_MATCH_UNSPECIFIED {
		text += ", " + Name(p.GetValueMatch()) + " matching"
	}
	if p != nil && p.MaxBranches != nil {
		text += fmt.Sprintf(", max_branches %d", p.GetMaxBranches())
	}
	if q := p.GetQuorum(); q.GetOf() > 0 {
		text += fmt.Sprintf(", quorum %d of %d", q.GetSeats(), q.GetOf())
	} else if q.GetSeats() > 0 {
		text += fmt.Sprintf(", quorum %d", q.GetSeats())
	}
	if lead := p.GetQuorum().GetLead(); lead > 0 {
		text += fmt.Sprintf(", lead %d", lead)
	}
	for _, code := range p.GetEnforce() {
		text += ", enforcing " + Name(code)
	}
	return strings.TrimPrefix(text, ", ") + "."
}

func nodeReport(report *pb.NodeReport) string {
	text := report.GetNodeId() + ": " + Name(report.GetVerdict())
	if report.GetCount() != nil {
		text += ", " + Seats(report.GetCount(), 0)
	}
	var standings []pb.Standing
	ids := map[pb.Standing][]string{}
	for _, branch := range report.GetBranches() {
		if ids[branch.GetStanding()] == nil {
			standings = append(standings, branch.GetStanding())
		}
		ids[branch.GetStanding()] = append(ids[branch.GetStanding()], branch.GetBranchId())
	}
	for _, standing := range standings {
		text += fmt.Sprintf("; %s: %s", strings.ToLower(Name(standing)), strings.Join(ids[standing], ", "))
	}
	if lanes := lanes(report); len(lanes) > 0 {
		text += "; lanes: " + strings.Join(lanes, ", ")
	}
	return text + "."
}

// lanes returns each lane's branches in brackets. It is empty for a node that no draft bears on.
func lanes(report *pb.NodeReport) (lanes []string) {
	members := map[uint32][]string{}
	for _, branch := range report.GetBranches() {
		if lane := branch.GetLane(); lane > 0 {
			members[lane] = append(members[lane], branch.GetBranchId())
		}
	}
	for _, lane := range slices.Sorted(maps.Keys(members)) {
		lanes = append(lanes, "["+strings.Join(members[lane], ", ")+"]")
	}
	return lanes
}
