package gateway

import (
	"context"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/gateway/passages"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
)

// remember stores the passages of a reply that is about to be handed on. Only then can a framework relay them.
func (t *turn) remember(reply *vote.Reply) *protocol.Problem {
	said := passages.In(reply.Text, reply.Calls, t.workflow.Tools)
	if len(said) == 0 {
		return nil
	}
	var conversation []tools.Message
	var vouching *tools.Turn
	if t.conversation != nil || len(reply.Targets) > 0 || passages.NeedConversation(said, t.raw) {
		// The passages of a conversation that cannot be read are still the model's words, and vouch for nothing.
		if refusal := t.readConversation(); refusal != nil && refusal.Code != codeBadRequest {
			return refusal
		}
		// A reply is handed on only if a source, a pattern or a person has vouched for each of its targets.
		conversation = slices.Clip(t.conversation)
		for _, target := range reply.Targets {
			conversation = append(conversation, tools.Message{Role: tools.Approved, Text: target})
		}
		vouching = t.workflow.Tools.Turn(conversation, nil)
	}
	// A streamed text may have reached an agent that has hung up since.
	if passages.Remember(context.WithoutCancel(t.ctx), t.daemon.Desk.Store, t.workflow.Entry, said, conversation, vouching) != nil {
		return errStoreDown
	}
	return nil
}

// remembered refuses an outcome whose reply cannot be remembered. Shadow mode has remembered its first reply.
func (t *turn) remembered(outcome vote.Outcome) vote.Outcome {
	if outcome.Reply == nil || t.isShadow() {
		return outcome
	}
	if refusal := t.remember(outcome.Reply); refusal != nil {
		return refuse(refusal)
	}
	return outcome
}

// readConversation sets the turn's conversation, with what the store knows of its words.
func (t *turn) readConversation() *protocol.Problem {
	if t.conversation != nil {
		return nil
	}
	if err := t.memory.Grow(protocol.Footprint(t.raw)); err != nil {
		return noMemory(err)
	}
	conversation, err := t.protocol.Conversation(t.body)
	if err != nil {
		return badRequest(err)
	}
	if conversation, err = t.withApprovals(conversation); err != nil || passages.Recall(t.ctx, t.daemon.Desk.Store, conversation) != nil {
		return errStoreDown
	}
	t.conversation = conversation
	return nil
}
