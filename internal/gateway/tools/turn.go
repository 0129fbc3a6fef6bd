package tools

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// Turn reads the replies to one conversation. It is not safe for concurrent use.
type Turn struct {
	settings *Settings
	offers   []Offer
	schemas  map[string]schema
	history  *history
	// end is the number of messages that come before the replies.
	end int
}

// Turn prepares to read replies to a conversation. The offers give the arguments' defaults, and may be nil.
func (s *Settings) Turn(conversation []Message, offers []Offer) *Turn {
	return &Turn{settings: s, offers: offers, schemas: map[string]schema{}, history: newHistory(s, conversation), end: len(conversation)}
}

// After returns an earlier turn of the same conversation: the one that followed this number of its messages.
func (t *Turn) After(messages int) *Turn {
	earlier := *t
	earlier.end = messages
	return &earlier
}

// Expect announces calls and texts that Ballot and VouchedIn will be given. Then one pass over the conversation serves
// them all, where each would otherwise take its own.
func (t *Turn) Expect(calls []Call, texts ...string) {
	_, _, _ = t.read(calls) // Ballot will report the error.
	for _, text := range texts {
		words, phrases, _ := values.Phrases(text)
		for _, key := range slices.Concat(words, phrases) {
			t.history.expect(values.Value{Keys: []string{key}})
		}
	}
}

// VouchedIn returns the keys of the words and short phrases in a text that are vouched for, and whether all its words are.
func (t *Turn) VouchedIn(text string) (keys []string, all bool) {
	t.Expect(nil, text)
	words, phrases, all := values.Phrases(text)
	for i, key := range slices.Concat(words, phrases) {
		if t.history.sightingOf(values.Value{Keys: []string{key}}).voucher.isBefore(t.end) {
			keys = append(keys, key)
		} else if i < len(words) {
			all = false
		}
	}
	return keys, all
}

// Footprint estimates the memory that the search for targets adds to the conversation's own. The search reads one
// message at a time, and keeps only the places where a target stands.
func (t *Turn) Footprint() int {
	longest := 0
	for _, entry := range t.history.entries {
		longest = max(longest, len(entry.text))
	}
	return 3*longest + 256*len(t.history.entries)
}

func (t *Turn) schema(tool string) schema {
	if _, ok := t.schemas[tool]; !ok {
		named := slices.DeleteFunc(slices.Clone(t.offers), func(offer Offer) bool { return offer.Name != tool })
		t.schemas[tool] = schema{}
		if len(named) == 1 {
			t.schemas[tool] = parseSchema(named[0].Schema)
		}
	}
	return t.schemas[tool]
}
