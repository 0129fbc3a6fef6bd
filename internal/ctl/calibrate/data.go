package calibrate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/ctl/calibrate/samples"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// noValue is the value of an answer that has no vote.
const noValue = 0

// answer is a sample, as the vote on its question sees it.
type answer struct {
	// value is equal for the question's answers that match.
	value   int
	correct bool
	tokens  float64
}

type question struct {
	name    string
	hash    [sha256.Size]byte // of its name
	line    int               // of its first sample
	answers [][]answer        // by model
	values  int               // above every answer's value
}

// data is the samples by question and model. Nothing in it but the lines depends on the file's order.
type data struct {
	models    []string
	questions []*question
	samples   int
	hasTokens bool
}

func newData(read []samples.Sample, models []string, rule pb.ValueMatch) (*data, error) {
	found := map[string]bool{}
	for _, sample := range read {
		found[sample.Model] = true
	}
	all := slices.Sorted(maps.Keys(found))
	d := &data{models: all}
	if len(models) > 0 {
		d.models = models
	}
	for i, model := range d.models {
		if !found[model] || slices.Contains(d.models[:i], model) {
			return nil, &textfile.Error{Cause: fmt.Sprintf("--models: name each model once, and not %q; there are %s", model, render.List(all, 20))}
		}
	}
	if len(d.models) > MostModels {
		return nil, &textfile.Error{Cause: fmt.Sprintf("there are %d models, and the limit is %d; choose some with --models from %s",
			len(d.models), MostModels, render.List(all, 20))}
	}
	read = slices.DeleteFunc(slices.Clone(read), func(sample samples.Sample) bool { return !slices.Contains(d.models, sample.Model) })
	if !slices.ContainsFunc(read, func(sample samples.Sample) bool { return match.Of(sample.Value, rule).Flaw == match.NoFlaw }) {
		return nil, &textfile.Error{Field: "value", Cause: "every value is blank, or is not valid under --value-match"}
	}
	d.samples, d.hasTokens = len(read), fillTokens(read, len(d.models))
	byQuestion := map[string][]samples.Sample{}
	for _, sample := range read {
		byQuestion[sample.Question] = append(byQuestion[sample.Question], sample)
	}
	for _, own := range byQuestion {
		d.questions = append(d.questions, d.newQuestion(own, rule))
	}
	// The test takes the questions in turn, and needs an order that has nothing to do with their topic or difficulty.
	slices.SortFunc(d.questions, func(a, b *question) int { return slices.Compare(a.hash[:], b.hash[:]) })
	return d, nil
}

// fillTokens gives a sample with no count its model's mean, or it would seem to be free.
// It reports whether every model has one.
func fillTokens(read []samples.Sample, models int) bool {
	sums, counts := map[string]float64{}, map[string]float64{}
	for _, sample := range read {
		if sample.Tokens > 0 {
			sums[sample.Model] += sample.Tokens
			counts[sample.Model]++
		}
	}
	for i, sample := range read {
		read[i].Tokens = cmp.Or(sample.Tokens, sums[sample.Model]/max(1, counts[sample.Model]))
	}
	return len(counts) == models
}

func (d *data) newQuestion(own []samples.Sample, rule pb.ValueMatch) *question {
	q := &question{name: own[0].Question, hash: sha256.Sum256([]byte(own[0].Question)), line: own[0].Line, answers: make([][]answer, len(d.models))}
	slices.SortFunc(own, func(a, b samples.Sample) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Tokens, b.Tokens), cmp.Compare(count(a.Correct), count(b.Correct)))
	})
	values := map[string]int{}
	for _, sample := range own {
		a := answer{value: noValue, correct: sample.Correct, tokens: sample.Tokens}
		if value := match.Of(sample.Value, rule); value.Flaw == match.NoFlaw {
			a.value = cmp.Or(values[value.Key], len(values)+1)
			values[value.Key] = a.value
		}
		model := slices.Index(d.models, sample.Model)
		q.answers[model] = append(q.answers[model], a)
	}
	q.values = len(values) + 1
	return q
}

func count(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// scarcest returns the first question to which a model has the fewest answers.
func (d *data) scarcest(model int) *question {
	return slices.MinFunc(d.questions, func(a, b *question) int { return cmp.Or(len(a.answers[model])-len(b.answers[model]), a.line-b.line) })
}

// draws is how often each question is played, with its answers in another order.
const draws = 32

// shuffled returns the orders in which each model gives its answers. Every policy is played on the same ones.
func (q *question) shuffled() [][][]answer {
	random := rand.New(rand.NewChaCha8(q.hash))
	orders := make([][][]answer, draws)
	for i := range orders {
		for _, answers := range q.answers {
			order := slices.Clone(answers)
			random.Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] })
			orders[i] = append(orders[i], order)
		}
	}
	return orders
}
