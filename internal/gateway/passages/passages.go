// Package passages remembers what models have said, so that it is still their words when a framework puts it into a
// system or user message. It keeps keyed hashes and no text. docs/targets.md has the rules.
package passages

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// A passage takes one entry, and one more for each of its openings.
func shelfOf(workflow string) store.Shelf {
	return store.Shelf{Kind: "passages", Workflow: workflow, TTL: 7 * 24 * time.Hour, Entries: 100_000, Bytes: 8 << 20}
}

// Passage is a reply's whole text, or one whole argument of its calls.
type Passage struct {
	// After is the number of the conversation's messages that came before the reply. In sets it to all of them.
	After int

	text       string
	letters    []byte
	isArgument bool
	// isShort marks an argument that is too short to be a passage. It is known again only as all of a message.
	isShort bool
}

// In returns the passages of a reply. If its text is JSON, each string in it is one too, as a program will take it apart.
func In(text string, calls []tools.Call, settings *tools.Settings) (found []Passage) {
	const shortest = 20
	add := func(text string, isArgument, isEffect bool) {
		if len(text) < shortest && !isEffect {
			return
		}
		p := Passage{After: math.MaxInt, text: strings.TrimSpace(text), letters: lettersOf(text, nil), isArgument: isArgument}
		p.isShort = utf8.RuneCountInString(p.text) < shortest || !strings.ContainsFunc(p.text, partsWords) || len(p.letters) < shortestOpening
		// A sub-agent's whole task can be one account or address.
		if !p.isShort || isEffect && strings.ContainsAny(strings.TrimRight(p.text, "."), "@/.0123456789") && len(p.letters) > 0 {
			found = append(found, p)
		}
	}
	addStrings := func(document string, isArgument, isEffect bool) {
		// What follows a mistake is no argument that a tool was given.
		for d := jsontext.NewDecoder(bytes.NewBufferString(document), jsontext.AllowInvalidUTF8(true)); ; {
			token, err := d.ReadToken()
			if err != nil {
				return
			}
			if token.Kind() == '"' {
				add(token.String(), isArgument, isEffect)
			}
		}
	}
	for _, call := range calls {
		addStrings(call.Arguments, true, settings.IsEffect(call))
	}
	// Some servers put a model's reasoning ahead of its text, and frameworks pass on only what follows it.
	if _, answer, reasoned := strings.Cut(text, "</think>"); reasoned {
		add(text, false, false)
		text = answer
	}
	if inner := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), "```json")); inner != "" && (inner[0] == '{' || inner[0] == '[') {
		addStrings(inner, false, false)
	}
	add(text, false, false)
	return found
}

func partsWords(r rune) bool { return unicode.IsSpace(r) || standsAlone(r) }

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
	quotes := quoted(ctx, passages, conversation)
	for i, p := range passages {
		if turn != nil && (p.isArgument || quotes[i]) {
			turn.Expect(nil, p.text)
		}
	}
	var entries []store.Entry
	for i, p := range passages {
		var vouched []byte
		if turn != nil && (p.isArgument || quotes[i]) {
			// A quote is the user's own words, and must go on vouching. But "never pay XX66" must not start to.
			keys, all := turn.After(p.After).VouchedIn(p.text)
			if all && quotes[i] {
				continue
			}
			for _, key := range keys {
				vouched = append(vouched, h.ofValue(key)...)
			}
		}
		entries = h.appendEntries(entries, p, vouched)
	}
	return s.Put(ctx, shelfOf(workflow), entries...)
}

// quoted reports which passages stood in a system or user message before their reply.
func quoted(ctx context.Context, passages []Passage, conversation []tools.Message) []bool {
	quotes := make([]bool, len(passages))
	if len(conversation) == 0 {
		return quotes
	}
	// A store in the process never fails.
	own := store.NewMemory(nil)
	h, _ := newHasher(ctx, own)
	for _, p := range passages {
		_ = own.Put(ctx, store.Shelf{TTL: time.Hour, Entries: math.MaxInt, Bytes: math.MaxInt}, h.appendEntries(nil, p, nil)...)
	}
	firstAt := map[string]int{}
	_ = search(ctx, own, h, conversation, func(m match) {
		if at, ok := firstAt[m.key]; !ok || m.message < at {
			firstAt[m.key] = m.message
		}
	})
	for i, p := range passages {
		at, ok := firstAt[h.start(p.letters).key(wholePrefix)]
		quotes[i] = ok && at < p.After
	}
	return quotes
}

// Recall sets Relayed on the system and user messages that have remembered passages, whose time to live starts again.
func Recall(ctx context.Context, s store.Store, conversation []tools.Message) error {
	const mostInAMessage = 256
	h, err := newHasher(ctx, s)
	if err != nil {
		return err
	}
	return search(ctx, s, h, conversation, func(m match) {
		message := &conversation[m.message]
		if len(message.Relayed) == mostInAMessage {
			message.Relayed[0] = tools.Passage{End: len(message.Text)}
			return
		}
		message.Relayed = append(message.Relayed, tools.Passage{Start: m.start, End: m.end, Vouches: func(key string) bool {
			wanted := h.ofValue(key)
			for hash := range slices.Chunk(m.vouched, len(wanted)) {
				if bytes.Equal(hash, wanted) {
					return true
				}
			}
			return false
		}})
	})
}
