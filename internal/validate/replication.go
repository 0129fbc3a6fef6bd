package validate

import (
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// seatsOf counts the seats of the branches that are not discarded.
func seatsOf(branches []*evidence.Branch) int {
	var domains evidence.Interner[string]
	seats := 0
	for _, b := range branches {
		switch {
		case b.Discarded:
		case b.Msg.FaultDomain == "":
			seats++
		default:
			domains.Add(b.Msg.FaultDomain)
		}
	}
	return seats + domains.Len()
}

// checkReplication is step 3. It returns the replicas, of which a given node has none.
func checkReplication(node *evidence.Node, found *findings) int {
	if node.Given() {
		return 0
	}
	replicas := seatsOf(node.Branches) + node.Pending() + int(node.Msg.GetSummary().GetReplicas())
	if replicas < node.Required() {
		found.add(pb.FindingCode_FINDING_CODE_UNDER_REPLICATED, nil, (*Judgement).describeReplication)
	}
	return replicas
}

func (j *Judgement) describeReplication() (string, []string) {
	node, replicas := j.Node, j.replicas
	message := fmt.Sprintf("%s has %s; tolerating %s takes %d.", nameOf(node.ID), counted(replicas, "replica"),
		counted(node.MaxFaults, "fault"), node.Required())
	var seen evidence.Interner[string]
	var shared []string
	seated := filter(node.Branches, func(b *evidence.Branch) bool { return !b.Discarded })
	for _, b := range seated {
		if _, fresh := seen.Add(b.Msg.FaultDomain); !fresh && b.Msg.FaultDomain != "" {
			shared = append(shared, b.Msg.FaultDomain)
		}
	}
	if shared = distinct(shared); len(shared) > 0 {
		return fmt.Sprintf("%s Its %d branches fill only %s, because those in one fault domain (%s) share a seat. "+
			"Add replicas in other domains, or leave fault_domain empty if the branches fail independently.",
			message, len(seated), counted(seatsOf(seated), "seat"), namesOf(shared)), subjectsOf(shared)
	}
	return message + " Add replicas, or declare the node given if it is plain code or the user's input.", nil
}
