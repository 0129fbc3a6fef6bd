package calibrate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
)

// The kinds of baseline.
const (
	majority  = "majority"
	oneSample = "one sample"
)

// Score is a policy, and how it did on the samples.
type Score struct {
	// Kind is set for a baseline.
	Kind        string   `json:"kind,omitempty"`
	Models      []string `json:"models"`
	Lead        int      `json:"lead,omitempty"`
	MaxBranches int      `json:"max_branches"`
	CommitShare float64  `json:"commit_share"`
	// WrongShare is a share of the commits.
	WrongShare float64 `json:"wrong_share"`
	// WrongBound is the lowest MaxError at which the search would certify the policy. Baselines have none.
	WrongBound   float64 `json:"wrong_bound,omitempty"`
	MeanBranches float64 `json:"mean_branches"`
	MeanTokens   float64 `json:"mean_tokens,omitempty"`
}

// Result is the outcome of a calibration.
type Result struct {
	Certified bool `json:"certified"`
	// Score is the choice. It is nil if no policy is certified, so that a script cannot take one that is not.
	*Score
	// Nearest is then the policy with the best bound, if any has one.
	Nearest *Score `json:"nearest,omitempty"`
	// MoreQuestions is about how many more it would take, or 0 if no policy was within MaxError on these.
	MoreQuestions int `json:"more_questions,omitempty"`

	MaxError   float64 `json:"max_error"`
	Confidence float64 `json:"confidence"`
	MaxFaults  int     `json:"max_faults"`
	ValueMatch string  `json:"value_match"`
	Questions  int     `json:"questions"`
	Samples    int     `json:"samples"`
	Policies   int     `json:"policies"`
	Note       string  `json:"note,omitempty"`

	Baselines []Score `json:"baselines"`
	Pairs     []Pair  `json:"pairs"`

	models            []string
	passed, notPassed []Score
}

func (s *search) score(t *trial) Score {
	score := Score{
		Lead: t.lead, MaxBranches: t.budget, CommitShare: t.commitShare(), WrongShare: t.wrongShare(), MeanBranches: t.branches / t.votes(),
	}
	if s.hasTokens {
		score.MeanTokens = t.tokens / t.votes()
	}
	for _, model := range t.models {
		score.Models = append(score.Models, s.models[model])
	}
	return score
}

func (s *search) result() *Result {
	all, passed := slices.Concat(s.chains...), s.certified(s.MaxError)
	r := &Result{
		Certified: len(passed) > 0, MaxError: s.MaxError, Confidence: s.Confidence, MaxFaults: s.MaxFaults,
		ValueMatch: strings.ToLower(render.Name(s.ValueMatch)), Questions: len(s.questions), Samples: s.samples, Policies: len(all),
		Pairs: s.pairs(), models: s.models,
	}
	for _, b := range s.baselines {
		score := s.score(b.trial)
		score.Kind = b.kind
		r.Baselines = append(r.Baselines, score)
	}
	for _, policy := range all {
		if slices.Contains(passed, policy) {
			r.passed = append(r.passed, s.score(policy.trial))
		} else if policy.commits > 0 {
			r.notPassed = append(r.notPassed, s.score(policy.trial))
		}
	}
	if s.leftOut > 0 {
		model := slices.Index(s.supply, slices.Min(s.supply))
		r.Note = fmt.Sprintf("%d more policies were left out for too few samples: %s (line %d).", s.leftOut, s.shortage(model), s.scarcest(model).line)
	}
	if r.Certified {
		r.Score = s.bounded(s.choose(passed), s.MaxError)
		return r
	}
	if best := lowestLimit(1, func(limit float64) bool { return len(s.certified(limit)) > 0 }); best < 1 {
		r.Nearest = s.bounded(s.choose(s.certified(best)), best)
	}
	r.MoreQuestions = s.moreQuestions(all)
	return r
}

// bounded scores a policy that is certified at the given limit.
func (s *search) bounded(policy *candidate, limit float64) *Score {
	own := s.chains[slices.IndexFunc(s.chains, func(c chain) bool { return slices.Contains(c, policy) })]
	score := s.score(policy.trial)
	score.WrongBound = lowestLimit(limit, func(limit float64) bool { return slices.Contains(own.certify(limit), policy) })
	return &score
}

func (s *search) moreQuestions(policies []*candidate) int {
	fewest := math.Inf(1)
	for _, policy := range policies {
		if policy.wrongShare() < s.MaxError {
			fewest = min(fewest, questionsToRefute(policy.outcomes, s.MaxError, policy.risk))
		}
	}
	if math.IsInf(fewest, 1) {
		return 0
	}
	// The estimate is rough, so it is rounded up to tens.
	return 10 * int(math.Ceil(max(1, fewest-float64(len(s.questions)))/10))
}
