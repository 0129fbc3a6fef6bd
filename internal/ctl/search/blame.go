package search

import (
	"regexp"
	"slices"
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// turnNumber is what the clients add to a step's name for each turn of a loop, as in agent#2 and agent#2/rest.
var turnNumber = regexp.MustCompile(`#\d+($|[/#])`)

func withoutTurn(nodeID string) string { return turnNumber.ReplaceAllString(nodeID, "$1") }

// toolsOf returns the tools that a finding points to. An observation's key starts with its tool, as in get_order(7)
// or get_order:9f2c, and so does a target's name, as in refund.account.
func toolsOf(finding *pb.Finding) []string {
	var end func(subject string) int
	switch finding.GetCode() {
	case pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED, pb.FindingCode_FINDING_CODE_OBSERVATION_MISSING:
		end = func(key string) int { return strings.IndexAny(key, "(:{ ") }
	case pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET:
		end = func(name string) int { return strings.LastIndex(name, ".") }
	default:
		return nil
	}
	tools := slices.Clone(finding.GetSubjects())
	for i, subject := range tools {
		if at := end(subject); at > 0 {
			tools[i] = subject[:at]
		}
	}
	return tools
}

// keysOf returns the observation keys, store keys or target names that a finding points to.
func keysOf(finding *pb.Finding) []string {
	if finding.GetCode() == pb.FindingCode_FINDING_CODE_ENTANGLED || toolsOf(finding) != nil {
		return finding.GetSubjects()
	}
	return nil
}

// domainsOf returns the fault domains that a finding points to. Where it names no branches and the vote is undecided,
// they are those of the branches that failed or that voted against the leader.
func (e *Entry) domainsOf(finding *pb.Finding) []string {
	branches := e.evidence.branchesOf(finding.GetNodeId())
	var blamed func(*pb.Branch) bool
	switch finding.GetCode() {
	case pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN:
		return finding.GetSubjects()
	case pb.FindingCode_FINDING_CODE_UNDER_REPLICATED:
		sharers := map[string]int{}
		for _, b := range branches {
			sharers[b.GetFaultDomain()]++
		}
		blamed = func(b *pb.Branch) bool { return sharers[b.GetFaultDomain()] > 1 }
	case pb.FindingCode_FINDING_CODE_TIE, pb.FindingCode_FINDING_CODE_NO_QUORUM, pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED:
		tally := e.Decision.GetCount().GetTally()
		counted := finding.GetNodeId() == e.Decision.GetNodeId() && len(tally) > 0
		blamed = func(b *pb.Branch) bool {
			return b.GetStatus() == pb.BranchStatus_BRANCH_STATUS_FAILED || counted && !leads(tally, b.GetId())
		}
	default:
		blamed = func(b *pb.Branch) bool { return slices.Contains(finding.GetBranchIds(), b.GetId()) }
	}
	var domains []string
	for _, b := range branches {
		if b.GetFaultDomain() != "" && b.GetStatus() != pb.BranchStatus_BRANCH_STATUS_DISCARDED && blamed(b) {
			domains = append(domains, b.GetFaultDomain())
		}
	}
	return domains
}

// leads is false for every branch of a tie.
func leads(tally []*pb.Tally, branchID string) bool {
	return slices.Contains(tally[0].GetBranchIds(), branchID) && (len(tally) == 1 || tally[1].GetSupport() < tally[0].GetSupport())
}
