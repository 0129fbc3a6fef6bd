package gateway

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// takeIn receives a request, and reads all of it but its conversation, which only a vote needs.
func (t *turn) takeIn() *protocol.Problem {
	t.header = make(http.Header, len(t.request.Header))
	copyHeaders(t.header, t.request.Header)
	var err error
	if t.raw, err = t.buffer.read(t.memory, t.request.Body, t.request.ContentLength, t.RequestBytes); err != nil {
		return t.unreceived(err)
	}
	t.isReceived = true
	if isPacked(t.header) {
		return errCompressed
	}
	if t.body, err = protocol.SplitBody(t.raw); err != nil {
		return badRequest(err)
	}
	if t.asked, err = t.requests.Read(t.protocol, t.body, t.memory); err != nil {
		return cmp.Or(noMemory(err), badRequest(err))
	}
	if refusal := t.asked.Refusal; refusal != nil {
		p := newProblem(http.StatusBadRequest, codeUnvotable, "%s", refusal.Message)
		p.Details = refusal.Details
		return p
	}
	t.noteOffers()
	if t.offersEffect = slices.ContainsFunc(t.asked.Offers, t.isEffect); t.offersEffect {
		if refusal := t.checkVotable(); refusal != nil {
			return refusal
		}
	}
	return noMemory(t.memory.Grow(callBytes))
}

// isEffect takes a provider's own search and the like for a read, unless the operator's file lists it otherwise.
func (t *turn) isEffect(offer tools.Offer) bool {
	tool, entry := t.workflow.Tools.Lookup(offer.Name)
	return !tool.Read && (entry != "" || !offer.OnlyReads)
}

// checkVotable refuses a request whose further samples would have side effects, or would not show what vouches.
func (t *turn) checkVotable() *protocol.Problem {
	for _, offer := range t.asked.Offers {
		if offer.Hosted && t.isEffect(offer) {
			return unvotable("the provider runs the tool %.64q itself, before any vote. If it changes nothing, list it as a read", offer.Name)
		}
	}
	switch {
	case t.asked.Unvotable != "":
		return unvotable("%s", t.asked.Unvotable)
	case t.asked.Chained != "" && t.workflow.Tools.HasTargets():
		return unvotable("%s hides the earlier turns, which vouch for targets. Send the whole conversation", t.asked.Chained)
	}
	return nil
}
