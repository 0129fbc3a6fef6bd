package calibrate

// Pair says how alike two models' mistakes are. The two may be one model, asked twice.
type Pair struct {
	Models [2]string `json:"models"`
	// BothWrong is the chance that one answer from each is wrong, and SameWrong that they are also the same.
	BothWrong float64 `json:"both_wrong_share"`
	SameWrong float64 `json:"same_wrong_share"`
}

// pairs leaves out a model's pair with itself unless it has two answers to every question.
func (s *search) pairs() []Pair {
	var pairs []Pair
	for a := range s.models {
		for b := a; b < len(s.models); b++ {
			if a == b && s.supply[a] < 2 {
				continue
			}
			pair := Pair{Models: [2]string{s.models[a], s.models[b]}}
			for _, q := range s.questions {
				both, same := q.wrongTogether(a, b)
				pair.BothWrong += both / float64(len(s.questions))
				pair.SameWrong += same / float64(len(s.questions))
			}
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func (q *question) wrongTogether(a, b int) (both, same float64) {
	wrong := func(model int) (byValue []float64, total float64) {
		byValue = make([]float64, q.values)
		for _, given := range q.answers[model] {
			if !given.correct && given.value != noValue {
				byValue[given.value]++
				total++
			}
		}
		return byValue, total
	}
	ofA, totalA := wrong(a)
	ofB, totalB := wrong(b)
	itself := count(a == b) // An answer is not paired with itself.
	for value := range ofA {
		same += ofA[value] * (ofB[value] - itself)
	}
	couples := float64(len(q.answers[a])) * (float64(len(q.answers[b])) - itself)
	return totalA * (totalB - itself) / couples, same / couples
}
