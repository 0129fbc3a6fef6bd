package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type proposal struct {
	Calls     []proposedCall `json:"calls"`
	Samples   int            `json:"samples"`
	Unvouched []unvouched    `json:"unvouched"`

	leads bool
}

type proposedCall struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Namespace string         `json:"namespace,omitempty"`
	Arguments jsontext.Value `json:"arguments"`
}

type unvouched struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Origin string `json:"origin"`

	tool string
}

func (v *vote) proposals(decision *pb.Decision) []*proposal {
	var leaders []string
	if tally := decision.Count.GetTally(); len(tally) > 0 {
		leaders = tally[0].BranchIds
	}
	var proposals []*proposal
	byValue := map[string]*proposal{}
	for _, s := range v.samples {
		if s.ballot == nil {
			continue
		}
		p, targets := byValue[s.ballot.Key], unvouchedOf(s.ballot)
		if p == nil {
			p = &proposal{}
			byValue[s.ballot.Key], proposals = p, append(proposals, p)
		}
		// Samples of one value can differ in the links in their prose. A person must see the one that caused the hold.
		if p.Samples == 0 || len(p.Unvouched) == 0 && len(targets) > 0 {
			p.Calls, p.Unvouched = proposedCalls(v.workflow.Tools.Effects(s.reply.Calls)), targets
		}
		p.Samples++
		p.leads = p.leads || slices.Contains(leaders, s.branch)
	}
	rank := func(p *proposal) int {
		if p.leads {
			return len(v.samples) + 1
		}
		return p.Samples
	}
	slices.SortStableFunc(proposals, func(a, b *proposal) int { return rank(b) - rank(a) })
	return proposals
}

func proposedCalls(calls []tools.Call) []proposedCall {
	var proposed []proposedCall
	for _, call := range calls {
		arguments := jsontext.Value(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
		_ = arguments.Compact() // The ballot has shown that they are valid.
		proposed = append(proposed, proposedCall{call.ID, call.Name, call.Namespace, arguments})
	}
	return proposed
}

func unvouchedOf(ballot *tools.Ballot) []unvouched {
	var found []unvouched
	for _, target := range ballot.Targets {
		if !target.Vouched {
			found = append(found, unvouched{target.Name(), target.Value, target.Source.String(), target.Tool})
		}
	}
	return found
}
