package search

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

const (
	mostNames = 4096
	nameWidth = 256
)

// Ranking is the commonest names of one kind. It finds them in bounded memory, by the method of Misra and Gries.
// Its counts are exact until it has seen more than mostNames names.
type Ranking struct {
	Top []Ranked `json:"top"`
	// More counts the names that are not listed.
	More int `json:"more,omitempty"`
	// Slack is the most by which a count may be too low.
	Slack int `json:"slack,omitempty"`

	counts map[string]int
}

// add counts each of the names once, unless it is empty.
func (r *Ranking) add(names ...string) {
	if r.counts == nil {
		r.counts = map[string]int{}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name == "" {
			continue
		} else if name = printable.Clip(name, nameWidth); r.counts[name] > 0 || len(r.counts) < mostNames {
			r.counts[name]++
			continue
		}
		r.Slack++
		for other := range r.counts {
			if r.counts[other]--; r.counts[other] == 0 {
				delete(r.counts, other)
			}
		}
	}
}

// Ranked is a name, and the number of decisions that it is behind.
type Ranked struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// rank fills in Top and More.
func (r *Ranking) rank(limit int) {
	names := render.Commonest(r.counts)
	r.Top, r.More = []Ranked{}, max(0, len(names)-limit)
	for _, name := range names[:min(len(names), limit)] {
		r.Top = append(r.Top, Ranked{name, r.counts[name]})
	}
}
