package passages

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// A passage takes one entry, and one more for each of its openings and cuts.
func shelfOf(workflow string) store.Shelf {
	return store.Shelf{Kind: "passages", Workflow: workflow, TTL: 7 * 24 * time.Hour, Entries: 100_000, Bytes: 8 << 20}
}

// Remember stores passages that are about to be handed on. The turn is that of the conversation. If both are nil, no
// passage stood in the conversation, and none vouches for anything.
func Remember(ctx context.Context, s store.Store, workflow string, passages []Passage, conversation []tools.Message, turn *tools.Turn) error {
	if len(passages) == 0 {
		return nil
	}
	h, err := newHasher(ctx, s)
	if err != nil {
		return err
	}
	firstAt := h.firstMessages(ctx, passages, conversation)
	isQuote := func(p Passage, letters []byte) bool {
		if len(firstAt) == 0 {
			return false
		}
		at, ok := firstAt[h.wholeKey(letters)]
		return ok && at < p.After
	}
	needsTurn := func(p Passage) bool {
		return turn != nil && p.mayVouch && (p.isArgument || isQuote(p, p.letters) || p.cuts != nil && isQuote(p, p.cuts[0].letters))
	}
	for _, p := range passages {
		if needsTurn(p) {
			turn.Expect(nil, p.text)
		}
	}
	var cuts, entries []store.Entry
	for _, p := range passages {
		keys, all := []string(nil), false
		if needsTurn(p) {
			keys, all = turn.After(p.After).VouchedIn(p.text)
		}
		vouched := h.ofValues(keys...)
		// A quote is the user's own words, and must go on vouching. But "never pay XX66" must not start to.
		switch quotes := isQuote(p, p.letters); {
		case all && quotes:
			continue
		case p.isArgument || quotes:
			entries = h.appendEntries(entries, p, vouched)
		default:
			entries = h.appendEntries(entries, p, nil)
		}
		for _, c := range p.cuts {
			switch {
			case slices.Contains(keys, c.key):
			case isQuote(p, c.letters):
				cuts = append(cuts, store.Entry{Key: h.wholeKey(c.letters), Value: vouched})
			default:
				cuts = append(cuts, store.Entry{Key: h.wholeKey(c.letters)})
			}
		}
	}
	// A cut that has the letters of a whole passage gives way to it.
	return s.Put(ctx, shelfOf(workflow), append(cuts, entries...)...)
}

// appendEntries puts the openings last, so that a full shelf does not forget them before their passage.
func (h hasher) appendEntries(entries []store.Entry, p Passage, vouched []byte) []store.Entry {
	entries = append(entries, store.Entry{Key: h.wholeKey(p.letters), Value: vouched})
	for length := shortestOpening; length <= len(p.letters) && !p.isShort; length *= openingGrowth {
		entries = append(entries, store.Entry{Key: h.openingKey(p.letters[:length])})
	}
	return entries
}

// firstMessages returns, by their keys, the first system or user message in which each passage and cut stands.
func (h hasher) firstMessages(ctx context.Context, passages []Passage, conversation []tools.Message) map[string]int {
	if len(conversation) == 0 {
		return nil
	}
	var entries []store.Entry
	for _, p := range passages {
		entries = h.appendEntries(entries, p, nil)
		for _, c := range p.cuts {
			entries = append(entries, store.Entry{Key: h.wholeKey(c.letters)})
		}
	}
	own, firstAt := store.NewMemory(nil), map[string]int{} // A store in the process never fails.
	_ = own.Put(ctx, store.Shelf{TTL: time.Hour, Entries: math.MaxInt, Bytes: math.MaxInt}, entries...)
	_ = search(ctx, own, h, conversation, func(m match) {
		if at, ok := firstAt[m.key]; !ok || m.message < at {
			firstAt[m.key] = m.message
		}
	})
	return firstAt
}
