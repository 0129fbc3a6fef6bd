package passages

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"hash"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// The store has only hashes, and a passage may start at any word of a message and end at any later one. So it also has
// the hashes of each passage's openings: its first 12 bytes of letters, its first 96, and so on. A search looks up the
// shortest opening at each word, and goes on only from the words where it has found one.
const (
	shortestOpening = 12
	openingGrowth   = 8

	openingPrefix = "opening:"
	wholePrefix   = "passage:"

	// batch is about the most keys that one call to the store has.
	batch = 4096
)

type hasher struct{ hash.Hash }

func newHasher(ctx context.Context, s store.Store) (hasher, error) {
	secret, err := s.Secret(ctx)
	return hasher{hmac.New(sha256.New, secret)}, err
}

func (h hasher) start(letters []byte) hasher {
	h.Reset()
	h.Write(letters)
	return h
}

func (h hasher) key(prefix string) string {
	return prefix + base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:15])
}

func (h hasher) ofValue(key string) []byte { return h.start([]byte("value " + key)).Sum(nil)[:8] }

// appendEntries puts the openings last, so that a full shelf does not forget them before their passage.
func (h hasher) appendEntries(entries []store.Entry, p Passage, vouched []byte) []store.Entry {
	entries = append(entries, store.Entry{Key: h.start(p.letters).key(wholePrefix), Value: vouched})
	for length := shortestOpening; length <= len(p.letters) && !p.isShort; length *= openingGrowth {
		entries = append(entries, store.Entry{Key: h.start(p.letters[:length]).key(openingPrefix)})
	}
	return entries
}

// match is a passage in a message.
type match struct {
	message, start, end int
	key                 string
	vouched             []byte
}

// text is a system or user message, as it is searched.
type text struct {
	message int
	letters []byte
	words   []word
	// work counts down the look-ups that the message may still take.
	work int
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
		t.letters = lettersOf(message.Text, &t.words)
		t.work = 64*len(t.words) + batch
		if len(t.words) > 0 {
			searcher.ask(h.start(t.letters).key(wholePrefix), probe{text: t, last: len(t.words) - 1})
		}
		for first, w := range t.words {
			if letters := t.letters[w.letters:]; len(letters) >= shortestOpening {
				searcher.ask(h.start(letters[:shortestOpening]).key(openingPrefix), probe{text: t, first: first, opening: shortestOpening})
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

// finish looks up what has been asked, and all that follows from it.
func (s *searcher) finish(ctx context.Context) error {
	for len(s.keys) > 0 {
		values, err := s.store.Renew(ctx, s.keys...)
		if err != nil {
			return err
		}
		for i, p := range s.probes {
			if values[i] != nil && p.opening > 0 {
				s.opened = append(s.opened, p)
			} else if values[i] != nil {
				s.found(match{p.message, int(p.words[p.first].start), int(p.words[p.last].end), s.keys[i], values[i]})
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
	start, next := int(p.words[p.first].letters), p.opening*openingGrowth
	letters, hashed := p.letters[start:], 0
	s.hash.Reset()
	for last := p.first; last < len(p.words); last++ {
		length := len(letters)
		if last+1 < len(p.words) {
			length = int(p.words[last+1].letters) - start
		}
		if p.work--; length >= next {
			s.ask(s.hash.start(letters[:next]).key(openingPrefix), probe{text: p.text, first: p.first, opening: next})
			break
		}
		if length >= p.opening {
			s.hash.Write(letters[hashed:length])
			hashed = length
			s.ask(s.hash.key(wholePrefix), probe{text: p.text, first: p.first, last: last})
		}
	}
	if p.work < 0 {
		// Only a text that repeats a passage's opening over and over gets here. None of it is trusted then.
		s.found(match{message: p.message, end: int(p.words[len(p.words)-1].end)})
	}
}
