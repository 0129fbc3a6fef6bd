package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Count returns the count as a decision shows it, or nil if there was none.
func (j *Judgement) Count() *pb.Count {
	if !j.counted() {
		return nil
	}
	c := &j.count
	msg := &pb.Count{Replicas: uint32(j.replicas), Pending: uint32(j.Node.Pending()), Quorum: uint32(c.quorum), Support: uint32(c.support)}
	if j.replicas > 0 {
		msg.Margin = float64(c.support) / float64(j.replicas)
	}
	byValue := make([]*pb.Tally, len(c.supports))
	for _, voter := range j.roll.voters {
		entry := byValue[voter.ValueID]
		if entry == nil {
			support := c.supports[voter.ValueID]
			entry = &pb.Tally{Support: uint32(support), BranchIds: make([]string, 0, support)}
			byValue[voter.ValueID], msg.Tally = entry, append(msg.Tally, entry)
		}
		entry.BranchIds = append(entry.BranchIds, voter.ID())
	}
	slices.SortStableFunc(msg.Tally, func(a, b *pb.Tally) int { return int(b.Support) - int(a.Support) })
	return msg
}

// Endorsers returns the ids of the branches behind the winner.
func (j *Judgement) Endorsers() []string { return evidence.BranchIDs(j.count.endorsers) }

// Findings returns the node's findings by code. The path above it may add a note.
func (j *Judgement) Findings(above *Path) []*pb.Finding {
	found := slices.Clip(j.findings)
	if j.noteMargin(above, &found); len(found) > len(j.findings) {
		found.sort()
	}
	return j.messages(found)
}

// GravestFinding returns the first finding that forces the verdict, without its words or branches. It is nil if there is none.
func (j *Judgement) GravestFinding() *pb.Finding {
	i := slices.IndexFunc(j.findings, func(f finding) bool { return f.effect == j.findings.worst() })
	if i < 0 {
		return nil
	}
	return &pb.Finding{Code: j.findings[i].code, NodeId: j.Node.ID, Effect: j.findings[i].effect}
}

// HasFindings reports whether the six steps made any finding, if only a note.
func (j *Judgement) HasFindings() bool { return len(j.findings) > 0 }

// Effort returns how much showing the node has to look at beyond the node's own evidence.
func (j *Judgement) Effort() int {
	if j.tangle == nil {
		return 0
	}
	return j.tangle.ordered.Effort()
}

func (j *Judgement) messages(found findings) []*pb.Finding {
	var messages []*pb.Finding
	for _, f := range found {
		message, subjects := f.describe(j)
		messages = append(messages, &pb.Finding{Code: f.code, NodeId: j.Node.ID, Effect: f.effect, Message: message,
			BranchIds: evidence.BranchIDs(f.branches), Subjects: slices.Clone(subjects)})
	}
	return messages
}

// Contamination returns the kinds that the node's own findings show, some more than once.
func (j *Judgement) Contamination() []pb.Contamination {
	var kinds []pb.Contamination
	for _, f := range j.findings {
		if kind := f.rule().contamination; kind != pb.Contamination_CONTAMINATION_UNSPECIFIED {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Weak reports whether the node contaminates its descendants: something is wrong with it, and it is
// not merely unfinished or undocumented.
func (j *Judgement) Weak() bool {
	return j.repair.action != pb.Action_ACTION_AWAIT &&
		slices.ContainsFunc(j.findings, func(f finding) bool { return !f.note() && f.rule().cure != supplyEvidence })
}

// Standings returns the part that each branch took in the vote.
func (j *Judgement) Standings() []*pb.BranchReport {
	var reports []*pb.BranchReport
	for _, b := range j.Node.Branches {
		reports = append(reports, &pb.BranchReport{BranchId: b.ID(), Standing: j.standing(b)})
	}
	return reports
}

func (j *Judgement) standing(b *evidence.Branch) pb.Standing {
	switch {
	case b.Discarded:
		return pb.Standing_STANDING_DISCARDED
	case b.Msg.Status == pb.BranchStatus_BRANCH_STATUS_FAILED || b.Value.Flaw != match.NoFlaw:
		return pb.Standing_STANDING_FAILED
	case contains(j.roll.spoiled, b):
		return pb.Standing_STANDING_POISONED
	case j.Void:
		return pb.Standing_STANDING_VOID
	case contains(j.count.duplicates, b):
		return pb.Standing_STANDING_DUPLICATE
	case contains(j.count.endorsers, b):
		return pb.Standing_STANDING_ENDORSED
	default:
		return pb.Standing_STANDING_DISSENTED
	}
}
