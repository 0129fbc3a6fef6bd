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
	finder    values.Finder
	byKey     map[string][]*sighting
	unvouched int
	// seeksIdentifier is true if one of the values is an address or an account.
	seeksIdentifier bool
	// unread are the entries after the last trusted one. Their words cannot vouch, or keep any other from vouching, so
	// they are read only to say where a held value comes from.
	unread []*entry
}

func newSearch(sightings []*sighting) *search {
	s := &search{byKey: map[string][]*sighting{}, unvouched: len(sightings)}
	for _, sighting := range sightings {
		sighting.search = s
		for _, key := range sighting.keys {
			s.finder.Add(key)
			s.byKey[key], s.seeksIdentifier = append(s.byKey[key], sighting), s.seeksIdentifier || values.IsIdentifier(key)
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
			s.inPieces(e)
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

// inWords lets only a value's first appearance vouch for it. "Never pay XX66" is no consent.
func (s *search) inWords(e *entry) {
	text := e.text
	if !e.isTrusted {
		text = unescaped(text)
	}
	s.finder.Find(text, func(key string, start, end int) {
		for _, sighting := range s.byKey[key] {
			if sighting.voucher.isBefore(e.position+1) || sighting.origin != nil && (sighting.obstructed != nil || !e.isTrusted) {
				continue
			}
			vouches, obstacle := e.vouchesAt(key, start, end)
			at := &place{e, text, start, end, obstacle}
			switch {
			case vouches && sighting.first == nil:
				sighting.voucher = at
				s.unvouched--
			case vouches && sighting.obstructed == nil:
				at.obstacle, sighting.obstructed = RepeatedLater, at
			case !vouches && sighting.origin == nil && e.source.Role != Assistant:
				sighting.origin = at
			}
			sighting.first = cmp.Or(sighting.first, at)
		}
	})
}

// joints part the pieces of a link, a path or a marked-up word. A space in place of each keeps the offsets.
var joints = strings.NewReplacer("/", " ", "?", " ", "&", " ", "=", " ", "#", " ", "_", " ", "*", " ")

// inPieces finds an address or account within a longer value of untrusted text, such as a link. It has appeared there.
func (s *search) inPieces(e *entry) {
	if e.isTrusted || !s.seeksIdentifier {
		return
	}
	text := unescaped(e.text)
	s.finder.Find(joints.Replace(text), func(key string, start, end int) {
		for _, sighting := range s.byKey[key] {
			if sighting.first == nil && values.IsIdentifier(key) {
				sighting.first = &place{e, text, start, end, e.source.Obstacle}
			}
		}
	})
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
