// Package evaluate scores policies on labelled requests, beside a plain majority.
package evaluate

import (
	"context"
	"crypto/sha256"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Score is one gate's record. A commit is wrong if no more than half of its endorsers were right.
type Score struct {
	Gate         string `json:"gate"`
	Requests     int    `json:"requests"`
	Commits      int    `json:"commits"`
	WrongCommits int    `json:"wrong_commits"`
	// These two count the majority's commits that this gate does not make.
	RightCommitsLost    int `json:"right_commits_lost"`
	WrongCommitsStopped int `json:"wrong_commits_stopped"`
	// Findings is keyed by code. A refusal counts under each of its findings that is more than a note.
	Findings map[string]Refusals `json:"findings,omitempty"`
}

// Refusals counts those that one finding had a part in.
type Refusals struct {
	Refusals            int `json:"refusals"`
	RightCommitsLost    int `json:"right_commits_lost"`
	WrongCommitsStopped int `json:"wrong_commits_stopped"`
}

type outcome int

const (
	refused outcome = iota
	right
	wrong
)

// Evaluation accumulates scores.
type Evaluation struct {
	// Scores holds the majority's, the arbiter's with the requests' own policies and, if there is an override, the arbiter's with it.
	Scores []*Score

	overrides []*pb.Policy
	labels    Labels
	labelled  map[string][sha256.Size]byte // what each label has been taken to be about
}

// New starts an evaluation. The override may be empty.
func New(labels Labels, override *pb.Policy) *Evaluation {
	e := &Evaluation{
		Scores:    []*Score{{Gate: "majority"}, {Gate: "arbiter"}},
		overrides: []*pb.Policy{{}}, labels: labels, labelled: map[string][sha256.Size]byte{},
	}
	if proto.Size(override) > 0 {
		e.Scores, e.overrides = append(e.Scores, &Score{Gate: "arbiter+flags"}), append(e.overrides, override)
	}
	return e
}

// Add scores a request at every gate or, with an *evidence.Error, at none.
func (e *Evaluation) Add(ctx context.Context, req *pb.ArbitrateRequest) error {
	decisions := make([]*pb.Decision, len(e.overrides))
	for i, override := range e.overrides {
		variant := proto.CloneOf(req)
		variant.Policy = policyflag.Override(req.GetPolicy(), override)
		var err error
		if decisions[i], err = decider.Call(ctx, decider.InProcess, variant); err != nil {
			return err
		}
	}
	if err := e.checkLabels(req); err != nil {
		return err
	}
	baseline := e.grade(majority(req))
	e.Scores[0].add(baseline, baseline, nil)
	for i, decision := range decisions {
		result := refused
		if decision.GetVerdict() == pb.Verdict_VERDICT_COMMIT {
			result = e.grade(decision.GetEndorsers())
		}
		e.Scores[i+1].add(result, baseline, render.Reasons(decision))
	}
	return nil
}

func (e *Evaluation) checkLabels(req *pb.ArbitrateRequest) error {
	for _, node := range req.GetNodes() {
		if node.GetId() == req.GetMergeNode() && (node.GetOutcome() != nil || node.GetDraft()) {
			return evidence.Invalid("merge_node", "%q is given, summarized or a draft, so it has no vote to score", node.GetId())
		}
	}
	for i, branch := range req.GetBranches() {
		if branch.GetNodeId() != req.GetMergeNode() || !voted(branch) {
			continue
		}
		id, field := branch.GetId(), fmt.Sprintf("branches[%d].id", i)
		if _, ok := e.labels[id]; !ok {
			return evidence.Invalid(field, "branch %q has no label", id)
		}
		attempt := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", branch.GetNodeId(), branch.GetValue(), render.SampleIDs(branch)))
		if earlier, ok := e.labelled[id]; ok && earlier != attempt {
			return evidence.Invalid(field, "an earlier request has another branch with the id %q, and one label cannot stand for both", id)
		}
		e.labelled[id] = attempt
	}
	return nil
}

func (e *Evaluation) grade(endorsers []string) outcome {
	if len(endorsers) == 0 {
		return refused
	}
	correct := 0
	for _, id := range endorsers {
		if e.labels[id] {
			correct++
		}
	}
	if 2*correct > len(endorsers) {
		return right
	}
	return wrong
}

func (s *Score) add(result, baseline outcome, reasons []string) {
	s.Requests++
	if result != refused {
		s.Commits++
	}
	if result == wrong {
		s.WrongCommits++
	}
	var lost, stopped int
	if baseline == right && result != right {
		lost = 1
	}
	if baseline == wrong && result != wrong {
		stopped = 1
	}
	s.RightCommitsLost += lost
	s.WrongCommitsStopped += stopped
	for _, reason := range reasons {
		if s.Findings == nil {
			s.Findings = map[string]Refusals{}
		}
		before := s.Findings[reason]
		s.Findings[reason] = Refusals{before.Refusals + 1, before.RightCommitsLost + lost, before.WrongCommitsStopped + stopped}
	}
}
