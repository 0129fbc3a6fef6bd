// Package holds keeps the turns that the gateway held, until a person answers them. docs/holds.md has the rules.
//
// A hold is one entry of the store, under a keyed hash of its request. It goes from open to denied, or from open to
// approved to delivered. Each step is one swap of that entry, so of replicas that race to take a step, one does.
package holds

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// Hold is a held turn, as a reviewer sees it. The text of its proposals may be an attacker's.
type Hold struct {
	ID         string             `json:"id"`
	Workflow   string             `json:"workflow"`
	RunID      string             `json:"run_id,omitempty"`
	Created    time.Time          `json:"created"`
	Reason     metrics.HoldReason `json:"reason"`
	DecisionID string             `json:"decision_id,omitempty"`
	// Proposals are what the samples asked for, the leading one first.
	Proposals []Proposal `json:"proposals"`
	Answer    *Answer    `json:"answer,omitempty"`
}

// Proposal is the effect calls of one reply. It has none if the reply would change nothing.
type Proposal struct {
	Calls     []Call      `json:"calls"`
	Samples   int         `json:"samples"`
	Unvouched []Unvouched `json:"unvouched"`
	// Rule says which of the operator's conditions holds it, if any does.
	Rule string `json:"rule,omitempty"`
	// Approvable is false if the reply is not kept: it was too long, or the agent's model could not carry on from it.
	Approvable bool `json:"approvable"`
}

// Call is a tool call with all of its arguments.
type Call struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Namespace string         `json:"namespace,omitempty"`
	Arguments jsontext.Value `json:"arguments"`
}

// FullName is the tool's name, after its namespace if it has one.
func (c Call) FullName() string {
	if c.Namespace == "" {
		return c.Name
	}
	return c.Namespace + "." + c.Name
}

// Unvouched is a target that no trusted source names.
type Unvouched struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Origin says in words where the value stands, and is empty if only the model has said it.
	Origin  string        `json:"origin"`
	Excerpt tools.Excerpt `json:"excerpt,omitzero"`
}

// Provenance says where the value comes from, in words that follow it in a sentence.
func (u Unvouched) Provenance() string {
	if u.Origin == "" {
		return "which only the model has said"
	}
	return "which comes from " + u.Origin
}

// Answer is a person's word on a hold.
type Answer struct {
	Approved bool `json:"approved"`
	// Proposal is the place of the one that was approved, from 0.
	Proposal *int      `json:"proposal,omitempty"`
	By       string    `json:"by"`
	Time     time.Time `json:"time"`
	// InChat is true if the agent's user gave it, to a question of the gateway's.
	InChat bool `json:"in_chat,omitzero"`
}

// Word is "approved" or "denied".
func (a Answer) Word() string {
	if a.Approved {
		return "approved"
	}
	return "denied"
}

// WithoutExcerpts returns the hold with nothing of its conversation.
func (h Hold) WithoutExcerpts() Hold {
	h.Proposals = slices.Clone(h.Proposals)
	for i := range h.Proposals {
		targets := slices.Clone(h.Proposals[i].Unvouched)
		for j := range targets {
			targets[j].Excerpt = tools.Excerpt{}
		}
		h.Proposals[i].Unvouched = targets
	}
	return h
}

// headlines word the reasons for a person who has not read the manual.
var headlines = map[metrics.HoldReason]string{
	metrics.UnvouchedTarget: "The agent would use something that no trusted source gave it.",
	metrics.Rule:            "A rule of this workflow says that a person must decide.",
	metrics.NoAgreement:     "The model was asked several times, and its answers differ.",
	metrics.Declined:        "The model was asked several times, and mostly chose to do nothing.",
	metrics.TextAlreadySent: "The model was asked several times, and its first answer was outvoted.",
}

// Headline says why the turn was held, in one sentence that quotes nothing.
func (h Hold) Headline() string {
	return cmp.Or(headlines[h.Reason], "The model was asked several times, but its answers could not confirm one another.")
}
