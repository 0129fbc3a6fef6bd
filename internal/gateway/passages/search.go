package passages

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// The store has only hashes, and a passage may start at any word of a message and end at any later one. So it also has
// the hashes of each passage's openings: its first 12 bytes of letters, its first 96, and so on. A search looks up the
// shortest opening at each word, and goes on only from the words where it has found one.
const (
	shortestOpening = 12
	openingGrowth   = 8

	// batch is about the most keys that one call to the store has.
	batch = 4096
)

// Recall sets Relayed on the system and user messages that have remembered passages, whose time to live starts again.
func Recall(ctx context.Context, s store.Store, conversation []tools.Message) error {
	const mostInAMessage = 256
	h, err := newHasher(ctx, s)
	if err != nil {
		return err
	}
	return search(ctx, s, h, conversation, func(m match) {
		message := &conversation[m.message]
		found := tools.Passage{Start: m.start, End: m.end, Vouches: func(key string) bool {
			wanted := h.ofValues(key)
			for hash := range slices.Chunk(m.vouched, len(wanted)) {
				if bytes.Equal(hash, wanted) {
					return true
				}
			}
			return false
		}}
		switch same := slices.IndexFunc(message.Relayed, func(p tools.Passage) bool { return p.Start == m.start }); {
		case m.isUnsearchable || len(message.Relayed) > mostInAMessage:
			message.Relayed = []tools.Passage{{Start: -1, End: len(message.Text)}}
		case same < 0:
			message.Relayed = append(message.Relayed, found)
		case message.Relayed[same].End < m.end: // A passage takes the place of its own cuts, which vouch for less.
			message.Relayed[same] = found
		}
	})
}

// match is a passage in a message.
type match struct {
	message, start, end int
	key                 string
	vouched             []byte
	// isUnsearchable stands for all of a message that repeats a passage's opening over and over.
	isUnsearchable bool
}

// text is a system or user message, as it is searched.
type text struct {
	message int
	letters []byte
	words   []word
	// work counts down the look-ups that the message may still take.
	work int
}

// word has the number of bytes of letters before a word, and its place in the text.
type word struct{ letters, start, end int32 }

// through returns the letters from one word to another.
func (t *text) through(first, last int) []byte {
	if last+1 == len(t.words) {
		return t.letters[t.words[first].letters:]
	}
	return t.letters[t.words[first].letters:t.words[last+1].letters]
}

// quotedValue returns the last word of a string that starts at a word, if it follows another as in {"to": "XX66"}.
func (t *text) quotedValue(message string, first int) (last int, ok bool) {
	quotesAfter := func(word int) int {
		gap := message[t.words[word].end:t.words[word+1].start]
		return strings.Count(gap, `"`) + strings.Count(gap, "'")
	}
	if first == 0 || quotesAfter(first-1) < 2 {
		return 0, false
	}
	for last = first; last+1 < len(t.words) && quotesAfter(last) == 0; {
		last++
	}
	// A small number is in many arguments, and is no sign that a model has handed it on.
	letters := t.through(first, last)
	return last, len(letters) >= 7 || len(bytes.Trim(letters, "0123456789")) > 0
}

// probe asks whether a passage, or an opening of some length, starts at a word.
type probe struct {
	*text
	first   int
	last    int // of a passage
	opening int // 0 for a passage
}

type searcher struct {
	store store.Store
	hash  hasher
	found func(match)

	keys   []string
	probes []probe
	// opened has the openings that were found, and have yet to be followed.
	opened []probe
}

func search(ctx context.Context, s store.Store, h hasher, conversation []tools.Message, found func(match)) error {
	searcher := searcher{store: s, hash: h, found: found}
	for i, message := range conversation {
		if message.Role != tools.System && message.Role != tools.User || message.Document {
			continue
		}
		t := &text{message: i}
		for w := range values.Words(message.Text) {
			t.words = append(t.words, word{int32(len(t.letters)), int32(w.Start), int32(w.End)})
			t.letters = append(t.letters, w.Letters...)
		}
		t.work = 64*len(t.words) + batch
		if len(t.words) > 0 {
			searcher.askWhole(t, 0, len(t.words)-1)
		}
		for first := range t.words {
			if last, ok := t.quotedValue(message.Text, first); ok {
				searcher.askWhole(t, first, last)
			}
			if letters := t.through(first, len(t.words)-1); len(letters) >= shortestOpening {
				searcher.ask(h.openingKey(letters[:shortestOpening]), probe{text: t, first: first, opening: shortestOpening})
			}
			if len(searcher.keys) >= batch {
				if err := searcher.finish(ctx); err != nil {
					return err
				}
			}
		}
	}
	return searcher.finish(ctx)
}

func (s *searcher) ask(key string, p probe) {
	s.keys, s.probes = append(s.keys, key), append(s.probes, p)
}

// askWhole needs no opening, so it also finds a short argument.
func (s *searcher) askWhole(t *text, first, last int) {
	s.ask(s.hash.wholeKey(t.through(first, last)), probe{text: t, first: first, last: last})
}

// finish looks up what has been asked, and all that follows from it.
func (s *searcher) finish(ctx context.Context) error {
	for len(s.keys) > 0 {
		entries, err := s.store.Renew(ctx, s.keys...)
		if err != nil {
			return err
		}
		for i, p := range s.probes {
			if entries[i] != nil && p.opening > 0 {
				s.opened = append(s.opened, p)
			} else if entries[i] != nil {
				start, end := int(p.words[p.first].start), int(p.words[p.last].end)
				s.found(match{p.message, start, end, s.keys[i], entries[i], false})
			}
		}
		s.keys, s.probes = s.keys[:0], s.probes[:0]
		for len(s.opened) > 0 && len(s.keys) < batch {
			s.follow(s.opened[0])
			s.opened = s.opened[1:]
		}
	}
	return nil
}

// follow asks for each passage that has an opening and is shorter than the next opening, and for that opening.
func (s *searcher) follow(p probe) {
	if p.work < 0 {
		return
	}
	next, hashed := p.opening*openingGrowth, 0
	s.hash.Reset()
	for last := p.first; last < len(p.words); last++ {
		letters := p.through(p.first, last)
		if p.work--; len(letters) >= next {
			s.ask(s.hash.openingKey(letters[:next]), probe{text: p.text, first: p.first, opening: next})
			break
		}
		if len(letters) >= p.opening {
			s.hash.Write(letters[hashed:])
			hashed = len(letters)
			s.ask(s.hash.key(wholePrefix), probe{text: p.text, first: p.first, last: last})
		}
	}
	if p.work < 0 {
		s.found(match{message: p.message, isUnsearchable: true})
	}
}
