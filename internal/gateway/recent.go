package gateway

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

const (
	// These keep the memory of recentRequests, which is outside the budget, under 3 MiB.
	recentSlots  = 32
	recentBytes  = 32 << 10
	recentOffers = 256
)

// conversationMembers change from turn to turn. Protocol.Request reads none of them, unless they add tools.
var conversationMembers = []string{"messages", "input", "system", "instructions"}

// recentRequests saves decoding an agent's tools again on each of its turns, which would be an eighth of a turn's work.
type recentRequests [recentSlots]atomic.Pointer[recentRequest]

type recentRequest struct {
	protocol protocol.Protocol
	members  []byte
	request  protocol.Request
}

var slotSeed = maphash.MakeSeed()

// read returns what decode would, which the caller must not change.
func (r *recentRequests) read(speaking protocol.Protocol, body protocol.Body, decode func() (protocol.Request, error)) (protocol.Request, error) {
	var pieces [][]byte
	size := 0
	for _, member := range body {
		if !slices.Contains(conversationMembers, member.Name) {
			pieces, size = append(pieces, protocol.Encode(member.Name), member.Value), size+len(member.Name)+len(member.Value)
		}
	}
	if size > recentBytes {
		return decode()
	}
	members := bytes.Join(pieces, []byte(" "))
	slot := &r[maphash.Bytes(slotSeed, members)%recentSlots]
	if recent := slot.Load(); recent != nil && recent.protocol == speaking && bytes.Equal(recent.members, members) {
		return recent.request, nil
	}
	request, err := decode()
	if err == nil && len(request.Offers) <= recentOffers {
		slot.Store(&recentRequest{speaking, members, request})
	}
	return request, err
}
