package protocol

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/merge-arbiter/arbiterd/internal/memory"
)

const (
	// These keep the memory of a RequestReader, which is outside the budget, under 3 MiB.
	recentSlots  = 32
	recentBytes  = 32 << 10
	recentOffers = 256
)

// conversationMembers change from turn to turn. Protocol.Request reads none of them, unless they add tools.
var conversationMembers = []string{"messages", "input", "system", "instructions"}

// RequestReader remembers recent requests. That saves decoding an agent's tools again on each of its turns, which
// would be an eighth of a turn's work. The zero value is ready, and is safe for concurrent use.
type RequestReader [recentSlots]atomic.Pointer[recentRequest]

type recentRequest struct {
	protocol Protocol
	members  []byte
	request  Request
}

var slotSeed = maphash.MakeSeed()

// Read returns what a request asks for, which the caller must not change. The account pays for what is decoded.
func (r *RequestReader) Read(speaking Protocol, body Body, account memory.Account) (Request, error) {
	if speaking.MayAddTools(body) {
		return decodeRequest(speaking, body, body, account)
	}
	settings := slices.DeleteFunc(slices.Clone(body), func(m Member) bool { return slices.Contains(conversationMembers, m.Name) })
	size := 0
	for _, member := range settings {
		size += len(member.Name) + len(member.Value)
	}
	if size > recentBytes {
		return decodeRequest(speaking, body, settings, account)
	}
	members := bytes.Join(settings.Pieces(), nil)
	slot := &r[maphash.Bytes(slotSeed, members)%recentSlots]
	if recent := slot.Load(); recent != nil && recent.protocol == speaking && bytes.Equal(recent.members, members) {
		return recent.request, nil
	}
	request, err := decodeRequest(speaking, body, settings, account)
	if err == nil && len(request.Offers) <= recentOffers {
		slot.Store(&recentRequest{speaking, members, request})
	}
	return request, err
}

// decodeRequest charges the account for those of the body's members that the protocol may decode.
func decodeRequest(speaking Protocol, body, decoded Body, account memory.Account) (Request, error) {
	footprint := 0
	for _, member := range decoded {
		footprint += Footprint(member.Value)
	}
	if err := account.Grow(footprint); err != nil {
		return Request{}, err
	}
	// Of all that, the turn keeps one copy of the tools' descriptions and schemas.
	defer account.Shrink(footprint - len(body.Get("tools")))
	request, err := speaking.Request(body)
	request.Model, request.Streamed = body.Text("model"), body.IsTrue("stream")
	return request, err
}

// Mentions is a quick test for JSON that may hold one of these words, which are of small letters and underscores.
func Mentions(data []byte, words ...string) bool {
	if slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(data, []byte(word)) }) {
		return true
	}
	// A word could also be spelled with an escape, from \u005f to \u007a.
	for found := true; found; {
		if _, data, found = bytes.Cut(data, []byte(`\u00`)); len(data) > 0 && '5' <= data[0] && data[0] <= '7' {
			return true
		}
	}
	return false
}
