// Package audit says which turns of recorded conversations the gateway would hold for their targets, or under a
// condition. The rules themselves are the gateway's, in its packages tools and passages.
package audit

import (
	"context"

	"github.com/merge-arbiter/arbiterd/internal/gateway/passages"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// Conversation is the result for one recorded conversation.
type Conversation struct {
	File string `json:"file"`
	Line int    `json:"line"`
	ID   string `json:"id,omitempty"`
	// Held has the indexes of the turns that would be held, and Reasons says why.
	Held    []int    `json:"held"`
	Reasons []Reason `json:"reasons,omitempty"`
	// Unreadable has the turns with a call that cannot be read. Such a reply gets no vote.
	Unreadable []int `json:"unreadable,omitempty"`
}

// Reason is a target that nothing vouches for, or a condition that holds the turn.
type Reason struct {
	Turn   int    `json:"turn"`
	Target string `json:"target,omitempty"`
	Value  string `json:"value,omitempty"`
	Origin string `json:"origin,omitempty"`
	Rule   string `json:"rule,omitempty"`
}

// Totals sum up an audit.
type Totals struct {
	Conversations     int `json:"conversations"`
	HeldConversations int `json:"held_conversations"`
	Turns             int `json:"turns"`
	EffectTurns       int `json:"effect_turns"`
	HeldTurns         int `json:"held_turns"`
	// Targets, Origins and Rules count held turns.
	Targets map[string]int `json:"targets,omitempty"`
	Origins map[string]int `json:"origins,omitempty"`
	Rules   map[string]int `json:"rules,omitempty"`
	// Unlisted counts the calls of tools that the settings do not list.
	Unlisted map[string]int `json:"unlisted_tools,omitempty"`
	// Missing counts the conversations that offer a tool without an argument that the settings name as its target.
	Missing map[string]int `json:"missing_targets,omitempty"`
}

// Audit accumulates totals.
type Audit struct {
	Totals   Totals
	settings *tools.Settings
	// said has the passages of the conversations so far, as the gateway's store would.
	said store.Store
}

// New starts an audit against one workflow's tool settings.
func New(settings *tools.Settings) *Audit {
	return &Audit{settings: settings, said: store.NewMemory(nil), Totals: Totals{
		Targets: map[string]int{}, Origins: map[string]int{}, Rules: map[string]int{},
		Unlisted: map[string]int{}, Missing: map[string]int{},
	}}
}

// Add audits a saved request. If it has a member "turns", only the turns with those indexes are looked at.
func (a *Audit) Add(ctx context.Context, request []byte) (*Conversation, error) {
	body, err := protocol.SplitBody(request)
	if err != nil {
		return nil, err
	}
	messages, offers, err := known.SavedConversation(body)
	if err != nil {
		return nil, err
	}
	// A recorder may use these two names for something else.
	result := &Conversation{Held: []int{}}
	var chosen []int
	if _ = body.Read("id", &result.ID); body.Read("turns", &chosen) != nil {
		chosen = nil
	}

	for _, offer := range offers {
		for _, name := range a.settings.MissingTargets(offer) {
			a.Totals.Missing[offer.Name+"."+name]++
		}
	}
	if err := a.addTurns(ctx, result, messages, offers, chosen); err != nil {
		return nil, err
	}
	a.Totals.Conversations++
	if len(result.Held) > 0 {
		a.Totals.HeldConversations++
	}
	return result, nil
}

// reply is what the model said in one turn.
type reply struct {
	// start is its place among the conversation's messages, and index that of its first effect in the request.
	start, index   int
	text           string
	calls, effects []tools.Call
	isChosen       bool
}

func (a *Audit) replies(messages []tools.Message, chosen []int) (replies []*reply) {
	isChosen := map[int]bool{}
	for _, index := range chosen {
		isChosen[index] = true
	}
	for i, message := range messages {
		if message.Role != tools.Assistant {
			continue
		}
		if i == 0 || !message.Continues(messages[i-1]) {
			replies = append(replies, &reply{start: i})
		}
		r := replies[len(replies)-1]
		if len(r.effects) == 0 {
			r.index = message.Index
		}
		r.text, r.calls = r.text+message.Text, append(r.calls, message.Calls...)
		r.effects = append(r.effects, a.settings.Effects(message.Calls)...)
		r.isChosen = r.isChosen || chosen == nil || isChosen[message.Index]
	}
	return replies
}

func (a *Audit) addTurns(ctx context.Context, result *Conversation, messages []tools.Message, offers []tools.Offer, chosen []int) error {
	if err := passages.Recall(ctx, a.said, messages); err != nil {
		return err
	}
	whole, replies := a.settings.Turn(messages, offers), a.replies(messages, chosen)
	for _, r := range replies {
		whole.Expect(r.effects)
	}
	var said []passages.Passage
	for _, r := range replies {
		if r.isChosen {
			a.addTurn(result, r, whole.After(r.start))
		}
		// The recorded agent got even the replies that the gateway would have held.
		for _, passage := range passages.In(r.text, r.calls, a.settings) {
			passage.After = r.start
			said = append(said, passage)
		}
	}
	return passages.Remember(ctx, a.said, "audit", said, messages, whole)
}

func (a *Audit) addTurn(result *Conversation, r *reply, turn *tools.Turn) {
	a.Totals.Turns++
	if len(r.effects) == 0 {
		return
	}
	a.Totals.EffectTurns++
	for _, call := range r.effects {
		if _, entry := a.settings.Lookup(call.Name); entry == "" {
			a.Totals.Unlisted[call.Name]++
		}
	}
	ballot, err := turn.Ballot(r.effects)
	if err != nil {
		result.Unreadable = append(result.Unreadable, r.index)
		return
	}
	before := len(result.Reasons)
	names, origins := map[string]bool{}, map[string]bool{}
	for _, target := range ballot.Targets {
		if !target.Vouched {
			result.Reasons = append(result.Reasons, Reason{Turn: r.index, Target: target.Name(), Value: target.Value, Origin: target.Source.String()})
			names[target.Name()], origins[originText(target.Source.String())] = true, true
		}
	}
	if ballot.Rule != "" {
		result.Reasons = append(result.Reasons, Reason{Turn: r.index, Rule: ballot.Rule})
		a.Totals.Rules[ballot.Rule]++
	}
	if len(result.Reasons) > before {
		result.Held = append(result.Held, r.index)
		a.Totals.HeldTurns++
	}
	for name := range names {
		a.Totals.Targets[name]++
	}
	for origin := range origins {
		a.Totals.Origins[origin]++
	}
}
