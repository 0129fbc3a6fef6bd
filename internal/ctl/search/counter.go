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

// counter finds the commonest names in bounded memory, by the method of Misra and Gries.
// Its counts are exact until it has seen more than mostNames names.
type counter struct {
	counts map[string]int
	// slack is the most by which any count is too low.
	slack int
}

// add counts each of the names once.
func (c *counter) add(names ...string) {
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name = printable.Clip(name, nameWidth); c.counts[name] > 0 || len(c.counts) < mostNames {
			c.counts[name]++
			continue
		}
		c.slack++
		for other := range c.counts {
			if c.counts[other]--; c.counts[other] == 0 {
				delete(c.counts, other)
			}
		}
	}
}

// Ranking is the commonest names of one kind.
type Ranking struct {
	Top []Ranked `json:"top"`
	// More counts the names that are not listed.
	More int `json:"more,omitempty"`
	// Slack is the most by which a count may be too low.
	Slack int `json:"slack,omitempty"`
}

// Ranked is a name, and the number of decisions that it is behind.
type Ranked struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func (c *counter) ranking(limit int) Ranking {
	names := render.Commonest(c.counts)
	ranking := Ranking{Top: []Ranked{}, More: max(0, len(names)-limit), Slack: c.slack}
	for _, name := range names[:min(len(names), limit)] {
		ranking.Top = append(ranking.Top, Ranked{name, c.counts[name]})
	}
	return ranking
}
