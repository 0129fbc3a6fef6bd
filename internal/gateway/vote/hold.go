package vote

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Hold is a turn that did not commit, as a person needs to see it. It is plain data, which can be stored as JSON.
// All its texts but the reason may be an attacker's.
type Hold struct {
	Reason metrics.HoldReason `json:"reason"`
	// Tool is the tool that the hold is most about, if any.
	Tool string `json:"tool,omitempty"`
	// Detail is the rule that held the turn, or why the last unusable reply could not vote.
	Detail string `json:"detail,omitempty"`
	// Proposals are the distinct values, the leader first.
	Proposals []Proposal `json:"proposals"`

	DecisionID string `json:"decision_id"`
	// Decision is the contract's, as JSON.
	Decision jsontext.Value `json:"decision"`
}

// Proposal is a value that samples voted for, as one of them spelled it.
type Proposal struct {
	// Calls are its effect calls. A proposal with none changes nothing.
	Calls   []Call `json:"calls"`
	Samples int    `json:"samples"`
	// Unvouched are the targets that nothing vouches for, and Rule says which rule of the operator's holds it, if any.
	Unvouched []tools.Target `json:"unvouched,omitempty"`
	Rule      string         `json:"rule,omitempty"`
	// Reply is that sample's whole reply. It is nil if the agent's own model could not carry on from it.
	Reply *Reply `json:"reply,omitzero"`
}

// Call is an effect call, whole.
type Call struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Namespace string         `json:"namespace,omitempty"`
	Arguments jsontext.Value `json:"arguments"`
}

// Unvouched returns the targets that caused the hold, if any did.
func (h *Hold) Unvouched() []tools.Target {
	if h.Reason != metrics.UnvouchedTarget || len(h.Proposals) == 0 {
		return nil
	}
	return h.Proposals[0].Unvouched
}

func (v *vote) held(n *node, reason metrics.HoldReason) Outcome {
	decision := n.decision
	if decision.Verdict != pb.Verdict_VERDICT_ESCALATE {
		decision = Escalated(decision)
	}
	h := &Hold{Reason: reason, Proposals: v.proposals(n), DecisionID: decision.DecisionId}
	// It fails only on text that is not UTF-8, and the evidence had none.
	h.Decision, _ = protojson.MarshalOptions{UseProtoNames: true}.Marshal(decision)
	if effects := v.Tools.Effects(v.first.Calls); len(effects) > 0 {
		h.Tool = effects[0].Name
	}
	switch {
	case len(h.Unvouched()) > 0:
		h.Tool = h.Unvouched()[0].Tool
	case reason == metrics.Rule:
		h.Detail = h.Proposals[0].Rule
	case reason == metrics.UnusableReplies:
		h.Detail = v.flaw
	}
	return Outcome{Kind: metrics.Held, Hold: h, Decision: decision}
}

func (v *vote) proposals(n *node) []Proposal {
	var values [][]*Sample
	for _, s := range v.samples {
		if s.ballot == nil {
			continue
		}
		if i := slices.IndexFunc(values, func(alike []*Sample) bool { return alike[0].ballot.Key == s.ballot.Key }); i >= 0 {
			values[i] = append(values[i], s)
		} else {
			values = append(values, []*Sample{s})
		}
	}
	rank := func(alike []*Sample) int {
		if tally := n.decision.Count.GetTally(); len(tally) > 0 && v.cast[tally[0].BranchIds[0]].ballot.Key == alike[0].ballot.Key {
			return len(v.samples) + 1
		}
		return len(alike)
	}
	slices.SortStableFunc(values, func(a, b []*Sample) int { return rank(b) - rank(a) })
	proposals := make([]Proposal, len(values))
	for i, alike := range values {
		proposals[i] = v.proposalOf(alike)
	}
	return proposals
}

func (v *vote) proposalOf(alike []*Sample) Proposal {
	// Samples of one value can differ in their prose. A person must see the one that caused the hold.
	shown := alike
	for _, isDoubtful := range []func(*Sample) bool{
		func(s *Sample) bool { return s.ballot.Rule != "" },
		func(s *Sample) bool { return len(unvouched(s)) > 0 },
	} {
		if slices.ContainsFunc(alike, isDoubtful) {
			shown = slices.DeleteFunc(slices.Clone(alike), func(s *Sample) bool { return !isDoubtful(s) })
		}
	}
	s := shown[max(0, slices.IndexFunc(shown, func(s *Sample) bool { return s.Fits }))]
	s = cmp.Or(v.best(shown, func(*Sample) bool { return true }), s)

	p := Proposal{Samples: len(alike), Unvouched: unvouched(s), Rule: s.ballot.Rule}
	for _, call := range s.effects {
		arguments := jsontext.Value(protocol.Arguments(call.Arguments).OrNone())
		_ = arguments.Compact() // The ballot has shown that they are valid.
		p.Calls = append(p.Calls, Call{call.ID, call.Name, call.Namespace, arguments})
	}
	if s.Fits {
		p.Reply = s.AsReply()
	}
	return p
}

func unvouched(s *Sample) []tools.Target {
	return slices.DeleteFunc(slices.Clone(s.ballot.Targets), func(target tools.Target) bool { return target.Vouched })
}
