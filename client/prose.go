package client

import (
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/sample"
)

// This many different proses show that a vote will not agree.
const proseVoters = 3

// differInProse reports whether there are enough voters, each with prose on its ballot that no other has.
func differInProse(voters []*outcome) bool {
	seen := map[string]bool{}
	for _, voter := range voters {
		var texts []string
		for _, part := range voter.voted() {
			texts = append(texts, sample.Leaves(part)...)
		}
		prose := slices.DeleteFunc(texts, func(text string) bool { return !sample.IsProse(text) })
		key := normalize(strings.Join(prose, " "), MatchText)
		if key == "" || seen[key] {
			return false
		}
		seen[key] = true
	}
	return len(voters) >= proseVoters
}

// voted returns the parts of an outcome that its ballot stands for.
func (o *outcome) voted() []string {
	parts := []string{o.answer}
	for _, effect := range o.effects {
		parts = append(parts, effect.votedArgs)
	}
	return parts
}
