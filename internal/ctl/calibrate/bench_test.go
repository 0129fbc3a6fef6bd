package calibrate

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/merge-arbiter/arbiterd/internal/ctl/calibrate/samples"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

func BenchmarkTenTimesTheQuestions(b *testing.B) {
	timeOf := func(questions int) float64 {
		read, start := world{6, 24, noisy.question}.samples(1, questions), time.Now()
		must(Run(b.Context(), read, options(8)))
		return time.Since(start).Seconds()
	}
	for b.Loop() {
		b.ReportMetric(timeOf(4000)/timeOf(400), "times-as-long")
	}
}

// on returns the search as it would be with only some of its questions.
func (s *search) on(questions []int) *search {
	part := *s
	part.chains = nil
	for _, whole := range s.chains {
		var next chain
		for _, policy := range whole {
			// The cost only breaks near ties, and is left as it is on all the questions.
			t := &trial{models: policy.models, rule: policy.rule, branches: policy.branches, tokens: policy.tokens}
			for _, q := range questions {
				t.add(policy.outcomes[q])
			}
			next = append(next, &candidate{t, policy.risk})
		}
		part.chains = append(part.chains, next)
	}
	return &part
}

// BenchmarkHeldOut calibrates on some of the questions in the file that SAMPLES names, and scores the choice on the rest.
func BenchmarkHeldOut(b *testing.B) {
	path := os.Getenv("SAMPLES")
	if path == "" {
		b.Skip("set SAMPLES to a file of labelled samples")
	}
	file := must(os.Open(path))
	defer file.Close()
	s := must(played(b.Context(), must(samples.Read(path, must(textfile.Gunzip(file)))), options(8)))
	all, random := slices.Concat(s.chains...), rand.New(rand.NewPCG(1, 1))
	for _, share := range []float64{0.5, 0.7, 0.8} {
		const splits = 500
		var commits, wrongs []float64
		var overLimit, overOnAll, metBoth float64
		for range splits {
			order := random.Perm(len(s.questions))
			seen := s.on(order[:int(share*float64(len(order)))])
			passed := seen.certified(s.MaxError)
			if len(passed) == 0 {
				continue
			}
			choice, heldOut := all[slices.Index(slices.Concat(seen.chains...), seen.choose(passed))], &trial{}
			for _, q := range order[int(share*float64(len(order))):] {
				heldOut.add(choice.outcomes[q])
			}
			commits, wrongs = append(commits, heldOut.commitShare()), append(wrongs, heldOut.wrongShare())
			overLimit += count(heldOut.wrongShare() > s.MaxError)
			overOnAll += count(choice.wrongShare() > s.MaxError)
			metBoth += count(heldOut.wrongShare() <= s.MaxError && heldOut.commitShare() >= 0.65)
		}
		spread := func(values []float64) (at []string) {
			slices.Sort(values)
			for _, quantile := range []float64{0.1, 0.5, 0.9} {
				at = append(at, percent(stat.Quantile(quantile, stat.Empirical, values, nil)))
			}
			return at
		}
		if len(commits) > 0 {
			b.Logf("calibrated on %s: certified in %d of %d splits; held out, at the 10th, 50th and 90th percentile, commits %v, wrong %v; "+
				"over the limit in %v held out and %v on all questions; within it and committing 65%% in %v",
				askedFor(share), len(commits), splits, spread(commits), spread(wrongs), overLimit, overOnAll, metBoth)
		}
	}
}
