package tools

import (
	"cmp"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

// history says what a conversation vouches for. It looks for all the values that it has been told to expect in one pass.
type history struct {
	entries   []*entry
	sightings map[string]*sighting // by identity
	expected  []*sighting
}

// sighting is what a conversation says of one value.
type sighting struct {
	keys   []string
	search *search
	// first is where it first stands without being vouched for, and origin where it does so outside the model's replies.
	first, origin *place
	// voucher is the first place that vouches for it, and obstructed the first that would if nothing stood in its way.
	voucher, obstructed *place
}

func (s *sighting) appearsAt(at *place) {
	if s.first == nil || s.first.entry == at.entry && at.isTrusted && at.start < s.first.start {
		s.first = at
	}
	if s.origin == nil && (at.source.Role != Assistant || at.obstacle == InSummary) {
		s.origin = at
	}
}

type place struct {
	*entry
	// within is the entry's text as it was searched.
	within     string
	start, end int
	obstacle   Obstacle
}

func (p *place) isBefore(position int) bool { return p != nil && p.position < position }

func (p *place) describe() Source {
	source := p.source
	source.Obstacle, source.Excerpt = p.obstacle, excerptOf(p.within, p.start, p.end)
	return source
}

func newHistory(settings *Settings, conversation []Message) *history {
	return &history{entries: entriesOf(settings, conversation), sightings: map[string]*sighting{}}
}

func identity(value values.Value) string { return strings.Join(value.Keys, "\n\n") }

func (h *history) expect(value values.Value) *sighting {
	id := identity(value)
	if h.sightings[id] == nil {
		h.sightings[id] = &sighting{keys: value.Keys}
		h.expected = append(h.expected, h.sightings[id])
	}
	return h.sightings[id]
}

func (h *history) sightingOf(value values.Value) *sighting {
	s := h.expect(value)
	if len(h.expected) > 0 {
		newSearch(h.expected).through(h.entries)
		h.expected = nil
	}
	return s
}

// judge reports whether the messages before a position vouch for a value, and where it comes from.
func (h *history) judge(value values.Value, position int) (vouched bool, source Source) {
	s := h.sightingOf(value)
	if s.voucher.isBefore(position) {
		return true, s.voucher.describe()
	}
	s.search.findOrigins()
	origin := s.first
	if s.origin.isBefore(position) {
		origin = s.origin
	}
	switch {
	case s.obstructed.isBefore(position) && s.obstructed.obstacle == RepeatedLater:
		source = origin.describe()
		source.Obstacle = cmp.Or(source.Obstacle, RepeatedLater)
		return false, source
	case s.obstructed.isBefore(position):
		return false, s.obstructed.describe()
	case s.origin.isBefore(position):
		return false, origin.describe()
	}
	return false, Source{}
}
