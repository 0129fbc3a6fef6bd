package protocol

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/memory"
)

const (
	// These keep the memory of a RequestReader, which is outside the budget, under 3 MiB.
	recentSlots  = 32
	recentBytes  = 32 << 10
	recentOffers = 256
)

// RequestReader remembers recent lists of tools. To decode an agent's tools again on each of its turns would be an
// eighth of a turn's work. The zero value is ready, and is safe for concurrent use.
type RequestReader [recentSlots]atomic.Pointer[recentTools]

type recentTools struct {
	list   []byte
	offers []tools.Offer
}

var slotSeed = maphash.MakeSeed()

// Read returns what a request asks for. The caller must not change its offers. The account pays for what is decoded.
func (r *RequestReader) Read(speaking Protocol, body Body, account memory.Account) (request Request, err error) {
	request = speaking.Request(body)
	request.Model, request.Streamed = body.Text("model"), body.IsTrue("stream")

	members, list := offering(body, request.MayAddTools), body.Get("tools")
	isUsual := len(members) == 1 && members.Has("tools") && len(list) <= recentBytes
	slot := &r[maphash.Bytes(slotSeed, list)%recentSlots]
	if recent := slot.Load(); isUsual && recent != nil && bytes.Equal(recent.list, list) {
		request.Offers = recent.offers
		return request, nil
	}
	footprint := 0
	for _, member := range members {
		footprint += Footprint(member.Value)
	}
	if err := account.Grow(footprint); err != nil {
		return request, err
	}
	// Of all that, the turn keeps one copy of the tools' schemas.
	defer account.Shrink(footprint - len(members.Get("tools")))
	if request.Offers, err = Offers(members); err == nil && isUsual && len(request.Offers) <= recentOffers {
		slot.Store(&recentTools{bytes.Clone(list), request.Offers})
	}
	return request, err
}
