// Package calibrate finds, from labelled samples, the policy that commits most often within a chosen error rate.
// docs/calibration.md describes the method.
package calibrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/ctl/calibrate/samples"
	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// MostModels limits a search, whose time doubles with each model.
const MostModels = 8

// MostBranches is the largest budget to try. A daemon with no settings would allow no more.
var MostBranches = int(decider.Stock.Policy(nil).GetMaxBranches())

// Options say what is asked for.
type Options struct {
	MaxError, Confidence   float64
	MaxBranches, MaxFaults int
	ValueMatch             pb.ValueMatch
	// Models are those to choose from, in the order in which to ask them. The default is all, by name.
	Models []string
	// Progress may be nil.
	Progress func(done, total int)
}

// fewestBranches is the least budget with which a vote can commit.
func (o Options) fewestBranches() int {
	return int(decider.Stock.Terms(&pb.Policy{MaxFaults: proto.Uint32(uint32(o.MaxFaults))}, &pb.Node{}).FewestSeats)
}

// Check names the flag that is wrong, if any.
func (o Options) Check() error {
	switch {
	case !(o.MaxError > 0 && o.MaxError < 1):
		return errors.New("--max-error: it must be above 0 and below 1; write 0.05 for 5%")
	case !(o.Confidence >= 0.5 && o.Confidence < 1):
		return errors.New("--confidence: it must be at least 0.5 and below 1; write 0.9 for 90%")
	case o.MaxFaults < 0 || o.MaxFaults >= MostBranches/2:
		return fmt.Errorf("--max-faults: it must be from 0 to %d", MostBranches/2-1)
	case o.MaxBranches < o.fewestBranches() || o.MaxBranches > MostBranches:
		return fmt.Errorf("--max-branches: it must be from %d, which --max-faults %d takes, to %d", o.fewestBranches(), o.MaxFaults, MostBranches)
	}
	return nil
}

// search is one calibration.
type search struct {
	Options
	*data
	// supply is how many answers each model has to every question.
	supply []int

	chains    []chain
	leftOut   int // policies that would need more answers
	baselines []baseline
}

type baseline struct {
	kind string
	*trial
}

// Run calibrates with options that passed Check. Samples that will not do are a *textfile.Error.
func Run(ctx context.Context, read []samples.Sample, options Options) (*Result, error) {
	s, err := played(ctx, read, options)
	if err != nil {
		return nil, err
	}
	return s.result(), nil
}

// played returns a search whose policies have all voted on every question.
func played(ctx context.Context, read []samples.Sample, options Options) (*search, error) {
	s := &search{Options: options}
	var err error
	if s.data, err = newData(read, options.Models, options.ValueMatch); err != nil {
		return nil, err
	}
	if err := s.checkSupply(); err != nil {
		return nil, err
	}
	s.planChains()
	s.planBaselines()
	return s, s.play(ctx)
}

// turnsOf returns how often the model at a place is asked, if several take turns until the budget is spent.
func turnsOf(place, models, budget int) int { return (budget - place + models - 1) / models }

// checkSupply makes sure that at least all the models together can spend the budget. No answer may be used twice in
// a vote, as it would agree with itself.
func (s *search) checkSupply() error {
	for model := range s.models {
		q := s.scarcest(model)
		s.supply = append(s.supply, len(q.answers[model]))
		if needed := max(1, turnsOf(model, len(s.models), s.MaxBranches)); s.supply[model] < needed {
			return &textfile.Error{Line: q.line, Cause: fmt.Sprintf("too few samples: %s, and --max-branches %d among %s takes %d; "+
				"add samples, lower --max-branches or choose with --models from %s",
				s.shortage(model), s.MaxBranches, render.Count(len(s.models), "model"), needed, render.List(s.models, MostModels))}
		}
	}
	return nil
}

func (s *search) shortage(model int) string {
	return fmt.Sprintf("model %s has %s for question %s",
		render.Quote(s.models[model], 60), render.Count(s.supply[model], "sample"), render.Quote(s.scarcest(model).name, 60))
}

func (s *search) canSupply(models []int, budget int) bool {
	for place, model := range models {
		if s.supply[model] < turnsOf(place, len(models), budget) {
			return false
		}
	}
	return true
}

// referee judges by a plain majority if the rule has no lead.
func (s *search) referee(faults int, r rule) *referee {
	policy := &pb.Policy{MaxFaults: proto.Uint32(uint32(faults)), MaxBranches: proto.Uint32(uint32(r.budget))}
	if r.lead > 0 {
		policy.Quorum = &pb.Quorum{Lead: uint32(r.lead)}
	}
	return newReferee(policy)
}

func (s *search) planChains() {
	rules, referees := rulesWithin(s.fewestBranches(), s.MaxBranches), map[rule]*referee{}
	for _, r := range rules {
		referees[r] = s.referee(s.MaxFaults, r)
	}
	for i, models := range setsOf(len(s.models)) {
		var next chain
		for _, r := range rules {
			switch {
			case i > 0 && len(models) > r.budget: // It would never ask its last model, so a smaller set does the same.
			case s.canSupply(models, r.budget):
				next = append(next, &candidate{trial: &trial{models: models, rule: r, referee: referees[r]}})
			default:
				s.leftOut++
			}
		}
		if next != nil {
			s.chains = append(s.chains, next)
		}
	}
	shareOut(1-s.Confidence, s.chains)
}

func (s *search) planBaselines() {
	add := func(kind string, models []int, faults, budget int) {
		r := rule{budget: budget}
		s.baselines = append(s.baselines, baseline{kind, &trial{models: models, rule: r, referee: s.referee(faults, r)}})
	}
	add(majority, s.chains[0][0].models, s.MaxFaults, s.MaxBranches)
	for model := range s.models {
		add(oneSample, []int{model}, 0, 1)
		if budget := min(s.MaxBranches, s.supply[model]); budget >= s.fewestBranches() && len(s.models) > 1 {
			add(majority, []int{model}, s.MaxFaults, budget)
		}
	}
}

func (s *search) play(ctx context.Context) error {
	var trials []*trial
	for _, policy := range slices.Concat(s.chains...) {
		trials = append(trials, policy.trial)
	}
	for _, b := range s.baselines {
		trials = append(trials, b.trial)
	}
	for done, q := range s.questions {
		orders, votes := q.shuffled(), tally{make([]int, q.values), make([]int, q.values)}
		for _, t := range trials {
			if err := t.play(ctx, orders, votes); err != nil {
				return err
			}
		}
		if s.Progress != nil {
			s.Progress(done+1, len(s.questions))
		}
	}
	return nil
}

func (s *search) certified(limit float64) []*candidate {
	var passed []*candidate
	for _, c := range s.chains {
		passed = append(passed, c.certify(limit)...)
	}
	return passed
}

// nearlyEqual is how much less often a cheaper policy may commit.
const nearlyEqual = 0.01

// choose returns the cheapest of those that commit nearly the most.
func (s *search) choose(policies []*candidate) *candidate {
	most := slices.MaxFunc(policies, func(a, b *candidate) int { return cmp.Compare(a.commits, b.commits) }).commitShare()
	near := slices.DeleteFunc(slices.Clone(policies), func(p *candidate) bool { return p.commitShare() < most-nearlyEqual })
	return slices.MinFunc(near, func(a, b *candidate) int {
		byTokens := 0
		if s.hasTokens {
			byTokens = cmp.Compare(a.tokens, b.tokens)
		}
		return cmp.Or(byTokens, cmp.Compare(a.branches, b.branches), cmp.Compare(b.commits, a.commits), cmp.Compare(a.budget, b.budget))
	})
}
