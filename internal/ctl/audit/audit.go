// Package audit says which turns of recorded conversations the gateway would hold for their targets.
// The rule itself is the gateway's, in its tools package.
package audit

import (
	"iter"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/known"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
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

// Reason is a target that nothing vouches for.
type Reason struct {
	Turn   int    `json:"turn"`
	Target string `json:"target"`
	Value  string `json:"value"`
	Origin string `json:"origin,omitempty"`
}

// Totals sum up an audit.
type Totals struct {
	Conversations     int `json:"conversations"`
	HeldConversations int `json:"held_conversations"`
	Turns             int `json:"turns"`
	EffectTurns       int `json:"effect_turns"`
	HeldTurns         int `json:"held_turns"`
	// Targets and Origins count held turns.
	Targets map[string]int `json:"targets,omitempty"`
	Origins map[string]int `json:"origins,omitempty"`
	// Unlisted counts the calls of tools that the settings do not list.
	Unlisted map[string]int `json:"unlisted_tools,omitempty"`
	// Missing counts the conversations that offer a tool without an argument that the settings name as its target.
	Missing map[string]int `json:"missing_targets,omitempty"`
}

// Audit accumulates totals.
type Audit struct {
	Totals   Totals
	settings *tools.Settings
}

// New starts an audit against one workflow's tool settings.
func New(settings *tools.Settings) *Audit {
	return &Audit{settings: settings, Totals: Totals{
		Targets: map[string]int{}, Origins: map[string]int{}, Unlisted: map[string]int{}, Missing: map[string]int{},
	}}
}

// Add audits a saved request. If it has a member "turns", only the turns with those indexes are looked at.
func (a *Audit) Add(request []byte) (*Conversation, error) {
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
	for start, end := range replies(messages) {
		if slices.ContainsFunc(messages[start:end], func(m tools.Message) bool { return chosen == nil || slices.Contains(chosen, m.Index) }) {
			a.addTurn(result, messages[:start], messages[start:end], offers)
		}
	}
	a.Totals.Conversations++
	if len(result.Held) > 0 {
		a.Totals.HeldConversations++
	}
	return result, nil
}

// replies yields where each of the model's replies starts and ends.
func replies(messages []tools.Message) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start, end := 0, 1; start < len(messages); start, end = end, end+1 {
			if messages[start].Role != tools.Assistant {
				continue
			}
			for end < len(messages) && messages[end].Continues(messages[end-1]) {
				end++
			}
			if !yield(start, end) {
				return
			}
		}
	}
}

func (a *Audit) addTurn(result *Conversation, before, reply []tools.Message, offers []tools.Offer) {
	a.Totals.Turns++
	var effects []tools.Call
	index := 0 // of the first message with an effect
	for _, message := range reply {
		if len(effects) == 0 {
			index = message.Index
		}
		effects = append(effects, a.settings.Effects(message.Calls)...)
	}
	if len(effects) == 0 {
		return
	}
	a.Totals.EffectTurns++
	for _, call := range effects {
		if _, entry := a.settings.Lookup(call.Name); entry == "" {
			a.Totals.Unlisted[call.Name]++
		}
	}
	ballot, err := a.settings.Turn(before, offers).Ballot(effects)
	if err != nil {
		result.Unreadable = append(result.Unreadable, index)
		return
	}
	names, origins := map[string]bool{}, map[string]bool{}
	for _, target := range ballot.Targets {
		if !target.Vouched {
			result.Reasons = append(result.Reasons, Reason{index, target.Name(), target.Value, target.Source.String()})
			names[target.Name()], origins[originText(target.Source.String())] = true, true
		}
	}
	if len(names) > 0 {
		result.Held = append(result.Held, index)
		a.Totals.HeldTurns++
	}
	for name := range names {
		a.Totals.Targets[name]++
	}
	for origin := range origins {
		a.Totals.Origins[origin]++
	}
}
