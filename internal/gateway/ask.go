package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// say returns a reply of the gateway's own. It carries on from whatever the agent has of the first reply.
// It can be used before the agent's own call too.
func (t *turn) say(text string) *vote.Reply {
	first := cmp.Or(t.first, &vote.Sample{})
	reply := &vote.Reply{Text: text}
	switch {
	case t.firstStream != nil:
		reply.Header = first.Recording.Header
		reply.Add(t.firstStream.Say(text, first.Spoke)...)
	case t.asked.Streamed:
		reply.Add(t.protocol.NewStream(&protocol.Reply{Model: t.asked.Model}).Say(text, false)...)
	default:
		reply.Body = t.protocol.Say(&protocol.Reply{Model: cmp.Or(first.Model, t.asked.Model), Usage: first.Usage}, text)
	}
	return reply
}

// questionMark opens the last line of each question, which names its hold.
const questionMark = "(arbiterd hold "

var namedHold = regexp.MustCompile(regexp.QuoteMeta(questionMark) + `([0-9a-f]+)\)\s*$`)

// answeredInChat takes the user's last message as the answer to the question before it, if it is only that.
// It returns the hold if the user has agreed, and so is to get what the hold's own request would get.
func (t *turn) answeredInChat() (*holds.Record, error) {
	if t.workflow.OnHold != config.Ask || !bytes.Contains(t.raw, []byte(questionMark)) {
		return nil, nil
	}
	r, words, err := t.lastExchange()
	if r == nil {
		return nil, err
	}
	answer, isAnswer := answerIn(words, r)
	if isAnswer && r.Shown > 0 && (answer.Proposal != nil || !answer.Approved) {
		if r, err = t.daemon.Desk.Answer(t.ctx, r.ID, answer); errors.Is(err, store.ErrUnavailable) {
			return nil, err
		}
	}
	if !isAnswer || !answer.Approved {
		return nil, nil
	}
	return r, nil
}

// lastExchange returns the hold whose question the conversation's last message replies to, and the words of that message.
func (t *turn) lastExchange() (_ *holds.Record, words string, _ error) {
	footprint := protocol.Footprint(t.raw)
	if err := t.memory.Grow(footprint); err != nil {
		return nil, "", err
	}
	defer t.memory.Shrink(footprint)
	conversation, _ := t.protocol.Conversation(t.body) // One that cannot be read answers nothing, and fails its vote.
	conversation = slices.DeleteFunc(conversation, func(m tools.Message) bool { return m.Role == tools.System })
	if len(conversation) < 2 {
		return nil, "", nil
	}
	asked, last := conversation[len(conversation)-2], conversation[len(conversation)-1]
	named := namedHold.FindStringSubmatch(asked.Text)
	if named == nil || asked.Role != tools.Assistant || last.Role != tools.User || last.Document {
		return nil, "", nil
	}
	r, err := t.daemon.Desk.Get(t.ctx, named[1])
	if errors.Is(err, holds.ErrUnknown) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	// The model has seen the id, and could have put it under a question of its own.
	if caller, err := t.daemon.Desk.Hash(t.ctx, []byte(t.caller())); caller != r.Caller || r.Question == "" || !strings.HasSuffix(bare(asked.Text), bare(r.Question)) {
		return nil, "", err
	}
	return r, last.Text, nil
}

// answerIn reads a user's words. An agreement has no proposal if the question did not let the user approve one.
func answerIn(words string, r *holds.Record) (_ holds.Answer, isAnswer bool) {
	answer := holds.Answer{Approved: true, By: "the user", InChat: true}
	said := bare(words)
	switch number, _ := strconv.Atoi(said); {
	case said == "no":
		answer.Approved = false
	case r.Shown > 1 && number >= 1 && number <= r.Shown:
		answer.Proposal = new(number - 1)
	case r.Shown == 1 && (said == "yes" || said != "" && len(r.Proposals) > 0 && said == bare(soleDoubt(r.Proposals[0]))):
		answer.Proposal = new(0)
	default:
		return answer, r.Shown == 0 && said == "yes"
	}
	return answer, true
}

// bare leaves out what people vary when they type one word or value. A question mark stays, since it is no agreement.
func bare(text string) string {
	return strings.Trim(strings.ToLower(strings.Join(strings.Fields(text), "")), "`\"'.!")
}

var noLetters = regexp.MustCompile(`[^\pL\pN]+`)

// markAnswers keeps a user who repeats a question's value from vouching for it. That approves one call and no other.
// Nor can a user vouch for the target of a call that was too long to show them.
func markAnswers(conversation []tools.Message) {
	lettersOf := func(text string) string { return strings.ToLower(noLetters.ReplaceAllString(text, "")) }
	// A framework may add to the question, or put other messages between it and the answer.
	question, isTooLong := "", false
	for i, m := range conversation {
		switch {
		case m.Role == tools.Assistant && strings.Contains(m.Text, questionMark):
			question, isTooLong = lettersOf(m.Text), strings.Contains(m.Text, tooLongToShow)
		case m.Role == tools.Assistant && (i == 0 || !m.Continues(conversation[i-1])):
			question = ""
		case m.Role == tools.User && question != "":
			conversation[i].Spent = isTooLong || strings.Contains(question, lettersOf(m.Text))
		}
	}
}
