package sample

import (
	"slices"
	"unicode/utf8"
)

// longestID keeps an id well within the arbiter's limit.
const longestID = 128

// Copies gives the branches of one vote the sample ids by which the arbiter tells copies from fresh samples.
// It is not safe for concurrent use.
type Copies struct {
	node   string
	values map[string]string // of each branch
	byText map[string]int    // for each value, the branches that only their text shows to be copies
	seen   map[heldID]bool
	// contenders are the values that would have been in first place, had their text not cost them votes.
	contenders map[string]bool
}

// heldID is a sample id with the value of a branch that has it. The arbiter joins only branches of one value.
type heldID struct{ id, value string }

// NewCopies starts the vote of a node.
func NewCopies(node string) *Copies {
	return &Copies{
		node: node, values: map[string]string{}, byText: map[string]int{},
		seen: map[heldID]bool{}, contenders: map[string]bool{},
	}
}

// IDs returns the sample ids of a branch that holds the value, which is "" for one that has no vote. Call it once
// for each branch. It returns none if a reply has no id, because the ids of the others would hide a replay.
func (c *Copies) IDs(branch, value string, replies ...Reply) (ids []string) {
	c.values[branch] = value
	var texts []string
	for _, reply := range replies {
		switch {
		case reply.ID == "":
			return nil
		case shortID.MatchString(reply.ID):
			ids = append(ids, reply.ID+"@"+Digest(c.node, branch))
		case len(reply.ID) > longestID || !utf8.ValidString(reply.ID):
			ids = append(ids, Digest(reply.ID))
		default:
			ids = append(ids, reply.ID)
		}
		if reply.Reasoning != "" {
			texts = append(texts, "text-"+reply.Reasoning)
		}
	}
	if len(ids) == 0 || value == "" {
		return ids
	}
	ids = append(ids, c.Original(value, slices.ContainsFunc(replies, Reply.IsHit))...)

	wasSeen := func(id string) bool { return c.seen[heldID{id, value}] }
	if slices.ContainsFunc(texts, wasSeen) && !slices.ContainsFunc(ids, wasSeen) {
		c.byText[value]++
	}
	ids = append(ids, texts...)
	for _, id := range ids {
		c.seen[heldID{id, value}] = true
	}
	return ids
}

// Original returns the id, if any, by which a sample is tied to the cache hits of its value. A hit does not say what
// it replays, so the first unmarked sample of a value is taken for the original.
func (c *Copies) Original(value string, isHit bool) []string {
	if unmarked := (heldID{"", value}); !isHit {
		if c.seen[unmarked] {
			return nil
		}
		c.seen[unmarked] = true
	}
	return []string{OriginalID(c.node, value)}
}

// OriginalID is the sample id that the cache hits of one value share with their likely original.
func OriginalID(node, value string) string { return "original-" + Digest(node, value) }

// Tally is an entry of a decision's tally.
type Tally interface {
	GetSupport() uint32
	GetBranchIds() []string
}

// Withholds reports whether the leader of a tally must not be committed, because it may lead only by the votes that
// equal text took from another value. Equal text is a suspicion and no proof, so it must not choose the winner.
//
// It remembers earlier tallies. Call it with that of each COMMIT, and of each decision whose remedy is followed.
func Withholds[T Tally](c *Copies, tally []T) bool {
	if len(c.byText) == 0 || len(tally) == 0 {
		return false
	}
	spellings, votes := make([][]string, len(tally)), make([]int, len(tally))
	for i, entry := range tally {
		votes[i] = int(entry.GetSupport())
		for _, branch := range entry.GetBranchIds() {
			if value := c.values[branch]; !slices.Contains(spellings[i], value) {
				spellings[i], votes[i] = append(spellings[i], value), votes[i]+c.byText[value]
			}
		}
	}
	most := slices.Max(votes)
	for i := range tally {
		for _, value := range spellings[i] {
			if votes[i] == most && c.byText[value] > 0 {
				c.contenders[value] = true
			}
		}
	}
	for value := range c.contenders {
		if !slices.Contains(spellings[0], value) {
			return true
		}
	}
	return false
}
