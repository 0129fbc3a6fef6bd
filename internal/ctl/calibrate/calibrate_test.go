package calibrate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/ctl/calibrate/samples"
	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// world makes up questions. Its answer function gives a question's models, whose right answer is "right".
type world struct {
	models, each int
	question     func(*rand.Rand) func(model int) string
}

func (w world) samples(seed uint64, questions int) []samples.Sample {
	random := rand.New(rand.NewPCG(seed, 0))
	var all []samples.Sample
	for q := range questions {
		answer, name := w.question(random), fmt.Sprint(seed, "-", q)
		for model := range w.models {
			for range w.each {
				value := answer(model)
				all = append(all, samples.Sample{Question: name, Model: string(rune('a' + model)), Value: value, Correct: value == "right", Line: len(all) + 1})
			}
		}
	}
	return all
}

func wrongIf(wrong bool) string {
	if wrong {
		return "wrong"
	}
	return "right"
}

// traps are questions that every model always gets wrong in the same way, so every policy has just that error rate.
func traps(rate float64) world {
	return world{2, 4, func(random *rand.Rand) func(int) string {
		answer := wrongIf(random.Float64() < rate)
		return func(int) string { return answer }
	}}
}

// noisy models give a right, a wrong, a stray or a blank answer.
var noisy = world{3, 8, func(random *rand.Rand) func(int) string {
	return func(int) string { return []string{"right", "right", "right", "wrong", "stray", ""}[random.IntN(6)] }
}}

func options(maxBranches int) Options {
	return Options{MaxError: 0.05, Confidence: 0.9, MaxBranches: maxBranches, MaxFaults: 1, ValueMatch: pb.ValueMatch_VALUE_MATCH_EXACT}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// onAStream is the naive twin of trial.vote: a real session, with every remedy followed to the letter.
func onAStream(t *testing.T, policy *trial, answers [][]answer) (value string, branches int) {
	session := decider.Stock.NewSession()
	message, more := &pb.ArbitrateStreamRequest{Policy: proto.CloneOf(policy.referee.policy)}, policy.referee.first
	for {
		for range more {
			a, id := answers[policy.models[branches%len(policy.models)]][branches/len(policy.models)], fmt.Sprint(branches)
			branch := &pb.Branch{Id: id, NodeId: "n", SampleId: id}
			if a.value != noValue {
				branch.Value = fmt.Sprint(a.value)
			}
			message.Branches, branches = append(message.Branches, branch), branches+1
		}
		message.Nodes, message.Decide = []*pb.Node{{Id: "n", Isolation: pb.Isolation_ISOLATION_SEALED}}, []string{"n"}
		decision := must(session.Apply(t.Context(), message))[0]
		if decision.Verdict == pb.Verdict_VERDICT_COMMIT || decision.Verdict == pb.Verdict_VERDICT_ESCALATE {
			return decision.Value, branches
		}
		message, more = &pb.ArbitrateStreamRequest{Discard: decision.Remedies[0].Discard}, int(decision.Remedies[0].Branches)
	}
}

func TestEveryVoteEndsAsItWouldOnAStream(t *testing.T) {
	for faults := range 3 {
		o := options(8)
		o.MaxFaults = faults
		s := must(played(t.Context(), noisy.samples(uint64(faults), 4), o))
		policies := []*trial{s.baselines[0].trial, s.baselines[1].trial}
		for _, policy := range s.chains[0] {
			policies = append(policies, policy.trial)
		}
		for _, policy := range policies {
			branches := 0
			for i, q := range s.questions {
				var want outcome
				right := fmt.Sprint(slices.MaxFunc(slices.Concat(q.answers...), func(a, b answer) int { return int(count(a.correct) - count(b.correct)) }).value)
				for _, answers := range q.shuffled() {
					value, drawn := onAStream(t, policy, answers)
					want.commits += uint8(count(value != ""))
					want.wrong += uint8(count(value != "" && value != right))
					branches += drawn
				}
				if policy.outcomes[i] != want {
					t.Errorf("f=%d, %+v: got %+v, want %+v", faults, policy.rule, policy.outcomes[i], want)
				}
			}
			if policy.branches != float64(branches) {
				t.Errorf("f=%d, %+v: %v branches, want %d", faults, policy.rule, policy.branches, branches)
			}
		}
	}
}

func TestTheBoundFailsNoMoreOftenThanItsConfidenceAllows(t *testing.T) {
	// Each model has blind spots of its own, so the policies' luck differs, and the luckiest looks much better than it is.
	// One model alone is wrong 6% of the time. Two that take turns seldom commit unless they agree.
	blindSpots := world{3, 3, func(random *rand.Rand) func(int) string {
		shared := random.Float64() < 0.03
		blind := []bool{random.Float64() < 0.03, random.Float64() < 0.03, random.Float64() < 0.03}
		return func(model int) string { return wrongIf(shared || blind[model]) }
	}}
	errorRate := func(s *Score) float64 {
		const own = 0.03
		// Three samples: from one model, from two of which the first is asked twice, or from three.
		wrong, right := own, 1-own
		switch unanimous := s.Lead > 1; {
		case len(s.Models) > 1 && unanimous:
			wrong, right = math.Pow(own, float64(len(s.Models))), math.Pow(1-own, float64(len(s.Models)))
		case len(s.Models) == 3:
			wrong = 3*own*own - 2*own*own*own
			right = 1 - wrong
		}
		return (0.03 + 0.97*wrong) / (0.03 + 0.97*(wrong+right))
	}
	for _, c := range []struct {
		name           string
		world          world
		limit          float64
		errorRate      func(*Score) float64
		leastCertified int
	}{
		{"just over the limit", traps(0.051), 0.05, func(*Score) float64 { return 0.051 }, 0},
		{"well within it", traps(0.01), 0.05, func(*Score) float64 { return 0.01 }, 85},
		{"some policies over it", blindSpots, 0.058, errorRate, 20},
		{"all policies over it", blindSpots, 0.03, errorRate, 0},
	} {
		const runs = 100
		certified, failures := 0, 0
		for seed := range uint64(runs) {
			o := options(3)
			o.MaxError = c.limit
			if result := must(Run(t.Context(), c.world.samples(seed, 200), o)); result.Certified {
				certified++
				// WrongBound is at most the limit, so this is the harder claim.
				failures += int(count(c.errorRate(result.Score) > result.WrongBound || result.WrongBound > c.limit))
			}
		}
		t.Logf("%s: %d of %d certified, %d wrongly", c.name, certified, runs, failures)
		if failures > runs/10 || certified < c.leastCertified {
			t.Errorf("%s: %d of %d runs were certified, and the bound failed in %d", c.name, certified, runs, failures)
		}
	}
}

// The worst case for the test is an error rate right at the limit, with each question all right or all wrong.
func TestTheBettingTestKeepsItsRisk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, questions := range []int{50, 400, 2000} {
		const runs = 2000
		refuted := 0
		for range runs {
			outcomes := make([]outcome, questions)
			for i := range outcomes {
				outcomes[i] = outcome{draws, draws * uint8(count(random.Float64() < 0.05))}
			}
			refuted += int(count(refutes(outcomes, 0.05, 0.1, 0.1)))
		}
		if share := float64(refuted) / runs; share > 0.1+2*math.Sqrt(0.1*0.9/runs) {
			t.Errorf("%d questions: a true claim was refuted in %.3f of the runs", questions, share)
		}
	}
}

func TestTheRisksAddUpToWhatTheConfidenceLeaves(t *testing.T) {
	for models := 1; models <= 3; models++ {
		total := 0.0
		for _, policy := range slices.Concat(must(played(t.Context(), world{models, 8, noisy.question}.samples(1, 1), options(8))).chains...) {
			total += policy.risk
		}
		if math.Abs(total-0.1) > 1e-9 {
			t.Errorf("%d models: the risks add up to %v", models, total)
		}
	}
}

func TestMoreDrawsOfFewQuestionsProveNothing(t *testing.T) {
	many := traps(0)
	many.each = 500
	result := must(Run(t.Context(), many.samples(1, 20), options(4)))
	if result.Certified || result.Score != nil || result.Nearest.WrongBound < 0.1 {
		t.Fatalf("got %+v", result)
	}
	if !must(Run(t.Context(), traps(0).samples(1, 20+result.MoreQuestions), options(4))).Certified ||
		must(Run(t.Context(), traps(0).samples(1, 20+result.MoreQuestions-10), options(4))).Certified {
		t.Errorf("%d more questions is not what it takes", result.MoreQuestions)
	}
	if hopeless := must(Run(t.Context(), traps(0.3).samples(1, 100), options(4))); hopeless.MoreQuestions != 0 {
		t.Errorf("%d more questions would not help", hopeless.MoreQuestions)
	}
}

func TestTheChoiceDropsAUselessModelAndThenADearOne(t *testing.T) {
	read := world{3, 4, func(*rand.Rand) func(int) string {
		return func(model int) string { return wrongIf(model == 0) }
	}}.samples(1, 300)
	for i := range read {
		read[i].Tokens = map[string]float64{"a": 1, "b": 900, "c": 100}[read[i].Model] * count(i%5 > 0) // Some are unknown.
	}
	o := options(4)
	o.Models = []string{"c", "b", "a"}
	// The useless model is cheap and can be outvoted, so it may keep a seat behind c. The dear one may not.
	if got := must(Run(t.Context(), read, o)); !got.Certified || slices.Contains(got.Models, "b") || got.CommitShare != 1 || got.WrongShare != 0 {
		t.Errorf("got %+v", got.Score)
	}
	if got := must(Run(t.Context(), read, options(4))); !slices.Equal(got.Models, []string{"c"}) || got.MeanTokens != 300 {
		t.Errorf("got %+v", got.Score)
	}
}

func TestModelsThatSeldomAllAgreeAreStillCertified(t *testing.T) {
	scattered := world{3, 8, func(random *rand.Rand) func(int) string {
		return func(int) string {
			if random.Float64() < 0.6 {
				return "right"
			}
			return fmt.Sprint(random.IntN(100))
		}
	}}
	if got := must(Run(t.Context(), scattered.samples(1, 250), options(8))); !got.Certified || got.CommitShare < 0.95 {
		t.Errorf("got %+v", got.Score)
	}
}

func TestTheOrderOfTheFileDoesNotMatter(t *testing.T) {
	read := noisy.samples(1, 30)
	want := must(Run(t.Context(), read, options(5)))
	slices.Reverse(read)
	if got := must(Run(t.Context(), read, options(5))); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPairsCountTheSameWrongAnswer(t *testing.T) {
	var read []samples.Sample
	for model, values := range map[string][]string{"a": {"1/2", "0.5", "7", "right"}, "b": {"0.5", "", "8", "right"}} {
		for _, value := range values {
			read = append(read, samples.Sample{Question: "q", Model: model, Value: value, Correct: value == "right"})
		}
	}
	o := options(4)
	o.ValueMatch = pb.ValueMatch_VALUE_MATCH_ANSWER
	want := []Pair{{[2]string{"a", "a"}, 6.0 / 12, 2.0 / 12}, {[2]string{"a", "b"}, 6.0 / 16, 2.0 / 16}, {[2]string{"b", "b"}, 2.0 / 12, 0}}
	if got := must(Run(t.Context(), read, o)).Pairs; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
