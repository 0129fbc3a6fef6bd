package counts

import (
	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// step is what has been counted of one step.
type step struct {
	begun, escalated bool
	kinds            uint32 // a bit for each kind of contamination
}

// countStep counts those of a step's facts that are new.
func (s *Session) countStep(counted *step, verdict pb.Verdict, contamination []pb.Contamination) {
	w := s.workflow
	if !counted.begun {
		counted.begun = true
		w.Steps.Inc()
	}
	if verdict == pb.Verdict_VERDICT_ESCALATE && !counted.escalated {
		counted.escalated = true
		w.EscalatedSteps.Inc()
	}
	if len(contamination) > 0 && counted.kinds == 0 {
		w.ContaminatedSteps.Inc()
	}
	for _, kind := range contamination {
		if counted.kinds&(1<<kind) == 0 {
			counted.kinds |= 1 << kind
			w.StepContamination[kind].Inc()
		}
	}
}

// countReports counts closing reports. It passes over a step that was already counted from this session's evidence.
func (s *Session) countReports(reports []*pb.StepReport) {
	for _, report := range reports {
		if s.nodes[hash(report.NodeId)].counted.begun {
			continue
		}
		if !report.CostOnly {
			s.countStep(&step{}, report.Verdict, report.Contamination)
		}
		s.workflow.Tokens.Add(float64(report.Tokens))
		s.workflow.ModelCalls.Add(float64(report.ModelCalls))
		for _, loss := range report.Losses {
			s.workflow.LostTokens[loss.Kind].Add(float64(loss.Tokens))
		}
	}
}

// The rest of this file stands in for the reports of a caller that sends none.

func (s *Session) inferStep(decision *pb.Decision) {
	key := hash(decision.NodeId)
	known := s.nodes[key]
	if s.reportsSteps || known.unvoted || arbiter.OnlyWaits(decision) && len(decision.Contamination) == 0 {
		return
	}
	s.countStep(&known.counted, decision.Verdict, decision.Contamination)
	s.nodes[key] = known
}

func (s *Session) countCost(branch *pb.Branch) {
	if s.reportsSteps || branch.Tokens == 0 && branch.ModelCalls == 0 {
		return
	}
	key := hash(branch.Id)
	if _, counted := s.unlost[key]; !counted {
		s.unlost[key] = branch.Tokens
		s.workflow.Tokens.Add(float64(branch.Tokens))
		s.workflow.ModelCalls.Add(float64(branch.ModelCalls))
	}
}

func (s *Session) countLosses(decision *pb.Decision) {
	if s.reportsSteps || len(decision.Contamination) == 0 {
		return
	}
	for _, id := range toDiscard(decision) {
		if tokens := s.unlost[hash(id)]; tokens > 0 {
			s.unlost[hash(id)] = 0
			s.workflow.LostTokens[decision.Contamination[0]].Add(float64(tokens))
		}
	}
}

// toDiscard returns the branches that a caller discards if it follows the decision.
func toDiscard(decision *pb.Decision) []string {
	if len(decision.Remedies) == 0 {
		return nil
	}
	return decision.Remedies[0].Discard
}
