package gateway

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// receive takes in the request's body.
func (t *turn) receive() *problem {
	t.header = make(http.Header, len(t.request.Header))
	copyHeaders(t.header, t.request.Header)
	var err error
	if t.raw, err = t.memory.readAll(t.request.Body, t.request.ContentLength, t.RequestBytes); err != nil {
		return t.unreceived(err)
	}
	return nil
}

// inspect reads all of the request but its conversation, which only a vote needs.
func (t *turn) inspect() *problem {
	if isPacked(t.header) {
		return errCompressed
	}
	var err error
	if t.body, err = protocol.SplitBody(t.raw); err != nil {
		return badRequest(err)
	}
	if t.asked, err = t.readRequest(); err != nil {
		return cmp.Or(noMemory(err), badRequest(err))
	}
	if t.asked.Refusal != nil {
		return refused(t.asked.Refusal)
	}
	t.noteOffers()
	if slices.ContainsFunc(t.asked.Offers, func(offer tools.Offer) bool { return !t.workflow.Tools.IsRead(offer.Name) }) {
		return t.checkVotable()
	}
	return nil
}

func (t *turn) readRequest() (protocol.Request, error) {
	decode := func(footprint int) (protocol.Request, error) {
		if err := t.memory.grow(footprint); err != nil {
			return protocol.Request{}, err
		}
		// Of all that, the turn keeps one copy of the tools' descriptions and schemas.
		defer t.memory.shrink(footprint - len(t.body.Get("tools")))
		return t.protocol.Request(t.body)
	}
	if t.protocol.MayAddTools(t.body) {
		return decode(protocol.Footprint(t.raw))
	}
	return t.recent.read(t.protocol, t.body, func() (protocol.Request, error) {
		return decode(protocol.Footprint(t.body.Get("tools")) + protocol.Footprint(t.body.Get("functions")) + protocol.Footprint(t.body.Get("mcp_servers")))
	})
}

// checkVotable refuses a request whose further samples would have side effects, or would not show what vouches.
func (t *turn) checkVotable() *problem {
	for _, offer := range t.asked.Offers {
		if offer.Hosted && !t.workflow.Tools.IsRead(offer.Name) {
			return unvotable("the provider runs the tool %.64q itself, before any vote. If it changes nothing, list it as a read", offer.Name)
		}
	}
	switch {
	case t.asked.Unvotable != "":
		return unvotable("%s", t.asked.Unvotable)
	case t.asked.Chained && t.workflow.Tools.HasTargets():
		return unvotable("previous_response_id hides the earlier turns, which vouch for targets. Send the whole conversation")
	}
	return nil
}
