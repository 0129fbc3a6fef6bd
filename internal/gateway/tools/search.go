package tools

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// search is one pass over a conversation.
type search struct {
	whole       values.Finder
	loose       values.LooseFinder
	byKey       map[string][]*sighting
	unvouched   int
	maybeUnseen []*sighting
	// unread are the entries after the last trusted one. Their words cannot vouch, or keep any other from vouching, so
	// they are read only to say where a held value comes from.
	unread []*entry
}

func newSearch(sightings []*sighting) *search {
	s := &search{byKey: map[string][]*sighting{}, unvouched: len(sightings), maybeUnseen: sightings}
	for _, sighting := range sightings {
		sighting.search = s
		for _, key := range sighting.keys {
			if s.byKey[key] = append(s.byKey[key], sighting); len(s.byKey[key]) == 1 {
				s.whole.Add(key)
				s.loose.Add(key)
			}
		}
	}
	return s
}

func (s *search) through(entries []*entry) {
	trusted := len(entries)
	for trusted > 0 && !entries[trusted-1].isTrusted {
		trusted--
	}
	s.unread = entries[trusted:]
	for i, e := range entries {
		if s.unvouched == 0 {
			return
		}
		if e.source.Role == Approved {
			s.confirm(e, values.Of(e.text).Keys, values.LinkKey(e.text))
			continue
		}
		if e.isAnswer {
			text := strings.TrimSpace(e.text)
			s.confirm(e, values.Of(text).Keys, values.Of(strings.Trim(strings.TrimSuffix(text, "."), "`\"'")).Keys...)
		}
		if s.inFields(e); i < trusted {
			s.inWords(e)
		}
	}
}

func (s *search) findOrigins() {
	for _, e := range s.unread {
		s.inWords(e)
	}
	s.unread = nil
}

// confirm vouches for the value that is all of an entry, wherever else it has stood.
func (s *search) confirm(e *entry, keys []string, more ...string) {
	for _, key := range append(keys, more...) {
		s.vouch(key, &place{entry: e, within: e.text, end: len(e.text)})
	}
}

func (s *search) vouch(key string, at *place) {
	for _, sighting := range s.byKey[key] {
		if sighting.voucher == nil {
			sighting.voucher = at
			s.unvouched--
		}
	}
}

func (s *search) inFields(e *entry) {
	if len(e.fields) == 0 {
		return
	}
	found, isJSON := readFields(e.text, e.fields, func(key string) bool { return s.byKey[key] != nil })
	for _, field := range withoutEchoes(found, e.calls) {
		at := &place{entry: e, within: field.spelling, end: len(field.spelling)}
		if !field.isAmbiguous {
			s.vouch(field.key, at)
			continue
		}
		at.obstacle = SeveralPaths
		for _, sighting := range s.byKey[field.key] {
			sighting.obstructed = cmp.Or(sighting.obstructed, at)
		}
	}
	if !isJSON {
		e.source.Obstacle = NotJSON
	}
}

// inWords lets only a value's first appearance vouch for it. "Never pay XX66" is no consent. To vouch, a value must
// stand whole. To have appeared, it need only stand where a model could read it.
func (s *search) inWords(e *entry) {
	switch {
	case e.source.Obstacle == Unreadable:
		s.mayHaveAll(e)
	case e.isTrusted && len(e.passages) == 0:
		s.findWhole(e, e.text)
	case e.isTrusted:
		s.findLoosely(e)
		s.findWhole(e, e.text)
	default:
		s.findWhole(e, unescaped(e.text))
		s.findLoosely(e)
	}
}

func (s *search) findWhole(e *entry, text string) {
	s.whole.Find(text, func(key string, start, end int) {
		for _, sighting := range s.byKey[key] {
			if sighting.voucher.isBefore(e.position+1) || sighting.origin != nil && (sighting.obstructed != nil || !e.isTrusted) {
				continue
			}
			vouches, obstacle := e.vouchesAt(sighting.keys, start, end)
			at := &place{e, text, start, end, obstacle}
			switch first := sighting.first; {
			case !vouches:
				sighting.appearsAt(at)
			case first == nil || first.entry == e && start < first.start:
				sighting.voucher = at
				s.unvouched--
			case sighting.obstructed == nil:
				at.obstacle, sighting.obstructed = RepeatedLater, at
			}
		}
	})
}

func (s *search) findLoosely(e *entry) {
	complete := s.loose.Find(e.text, func(key string, start, end int) {
		for _, sighting := range s.byKey[key] {
			if sighting.origin != nil && (sighting.first.entry != e || sighting.first.start <= start) {
				continue
			}
			if vouches, obstacle := e.vouchesAt(sighting.keys, start, end); !vouches {
				sighting.appearsAt(&place{e, e.text, start, end, obstacle})
			}
		}
	})
	if !complete {
		s.mayHaveAll(e)
	}
}

// mayHaveAll takes an entry that cannot be read for the first appearance of each value that has had none.
func (s *search) mayHaveAll(e *entry) {
	at := &place{entry: e, obstacle: Unreadable}
	for _, sighting := range s.maybeUnseen {
		sighting.first = cmp.Or(sighting.first, at)
	}
	s.maybeUnseen = nil
}

var escape = regexp.MustCompile(`\\+(u[0-9a-fA-F]{4}|[nrt"'/])`)

// unescaped returns a text as its reader sees it, even if it is JSON within JSON.
func unescaped(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return escape.ReplaceAllStringFunc(text, func(found string) string {
		found = strings.TrimLeft(found, `\`)
		if plain, err := strconv.Unquote(`"\` + found + `"`); err == nil {
			return plain
		}
		return found
	})
}
