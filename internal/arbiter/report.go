package arbiter

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The parts of a decision that follow from one judgement alone.

// countOf returns nil if there was no count.
func countOf(j *validate.Judgement) *pb.Count {
	if !j.Counted {
		return nil
	}
	c := &j.Count
	msg := &pb.Count{Replicas: uint32(j.Replicas), Pending: uint32(j.Node.Pending()), Quorum: uint32(c.Quorum), Support: uint32(c.Support)}
	if j.Replicas > 0 {
		msg.Margin = float64(c.Support) / float64(j.Replicas)
	}
	byValue := make([]*pb.Tally, len(c.Supports))
	for _, voter := range j.Voters {
		entry := byValue[voter.ValueID]
		if entry == nil {
			support := c.Supports[voter.ValueID]
			entry = &pb.Tally{Support: uint32(support), BranchIds: make([]string, 0, support)}
			byValue[voter.ValueID], msg.Tally = entry, append(msg.Tally, entry)
		}
		entry.BranchIds = append(entry.BranchIds, voter.ID())
	}
	slices.SortStableFunc(msg.Tally, func(a, b *pb.Tally) int { return int(b.Support) - int(a.Support) })
	return msg
}

// gravestFinding returns the first finding that forces the verdict, without its words or branches. There must be one.
func gravestFinding(j *validate.Judgement) *pb.Finding {
	f := slices.MaxFunc(j.Findings, func(a, b validate.Finding) int { return int(a.Effect - b.Effect) })
	return &pb.Finding{Code: f.Code, NodeId: j.Node.ID, Effect: f.Effect}
}

// contaminationOf returns the kinds that the node's own findings show, some more than once.
func contaminationOf(j *validate.Judgement) (kinds []pb.Contamination) {
	for _, f := range j.Findings {
		if kind := f.Contamination(); kind != pb.Contamination_CONTAMINATION_UNSPECIFIED {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// contaminates reports whether the node harms its descendants, and is not merely unfinished or undocumented.
func contaminates(j *validate.Judgement) bool {
	return j.Repair.Action != pb.Action_ACTION_AWAIT && slices.ContainsFunc(j.Findings, validate.Finding.ShowsDamage)
}

// standingsOf returns the part that each branch took in the vote.
func standingsOf(j *validate.Judgement) []*pb.BranchReport {
	var reports []*pb.BranchReport
	lanes := uint32(0)
	for _, b := range j.Node.Branches {
		report := &pb.BranchReport{BranchId: b.ID(), Standing: standingOf(j, b)}
		if !b.Discarded && (j.Node.BelowDraft || j.Node.JoinsLanes()) {
			if first := j.Seating.SeatOf(b); first != b {
				report.Lane = reports[first.Place].Lane
			} else {
				lanes++
				report.Lane = lanes
			}
		}
		reports = append(reports, report)
	}
	return reports
}

func standingOf(j *validate.Judgement, b *evidence.Branch) pb.Standing {
	switch {
	case b.Discarded:
		return pb.Standing_STANDING_DISCARDED
	case b.Failed() || b.Value.Flaw != match.NoFlaw:
		return pb.Standing_STANDING_FAILED
	case !b.Among(j.Voters):
		return pb.Standing_STANDING_POISONED
	case j.Void:
		return pb.Standing_STANDING_VOID
	case j.Node.Draft():
		return pb.Standing_STANDING_DRAFTED
	case b.Among(j.Findings.Duplicates()):
		return pb.Standing_STANDING_DUPLICATE
	case b.Among(j.Count.Endorsers):
		return pb.Standing_STANDING_ENDORSED
	default:
		return pb.Standing_STANDING_DISSENTED
	}
}
