// Package arbiter turns evidence into decisions, as docs/rules.md lays down.
// It is deterministic: no clock, randomness or I/O.
//
// Errors are an *evidence.Error, the context's or its Meter's. Decisions may share parts with each
// other, so a caller may set DecisionId and must leave the rest alone.
package arbiter

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Arbiter holds the defaults and limits that sessions share. It is safe for concurrent use.
type Arbiter struct {
	defaults *pb.Policy
	floor    *pb.Policy
	limits   evidence.Limits
}

// New returns an arbiter. Fields that defaults leaves unset take the contract's defaults.
func New(defaults *pb.Policy, limits evidence.Limits) (*Arbiter, error) {
	filled := fill(defaults, &pb.Policy{
		MaxFaults:   proto.Uint32(1),
		HistoryRule: pb.HistoryRule_HISTORY_RULE_SAME_HISTORY,
		ValueMatch:  pb.ValueMatch_VALUE_MATCH_EXACT,
		MaxBranches: proto.Uint32(32),
	})
	if refusal := evidence.CheckPolicy(filled, &limits); refusal != nil {
		return nil, refusal
	}
	return &Arbiter{defaults: filled, limits: limits}, nil
}

// With returns an arbiter for one workflow. Its defaults come ahead of this arbiter's. Every weaker request
// or node is raised to its floor's max_faults, quorum, history_rule and enforce. Either may be nil.
func (a *Arbiter) With(defaults, floor *pb.Policy) (*Arbiter, error) {
	if refusal := cmp.Or(evidence.CheckPolicy(defaults, &a.limits), evidence.CheckFloor(floor, &a.limits)); refusal != nil {
		return nil, refusal
	}
	return &Arbiter{defaults: a.Policy(defaults), floor: floor, limits: a.limits}, nil
}

// Policy returns requested with the defaults filled in. The result must not be changed.
func (a *Arbiter) Policy(requested *pb.Policy) *pb.Policy { return fill(requested, a.defaults) }

func fill(policy, defaults *pb.Policy) *pb.Policy {
	if policy == nil {
		return defaults
	}
	enforce := slices.Concat(policy.Enforce, defaults.Enforce)
	slices.Sort(enforce)
	return &pb.Policy{
		MaxFaults:   cmp.Or(policy.MaxFaults, defaults.MaxFaults),
		HistoryRule: cmp.Or(policy.HistoryRule, defaults.HistoryRule),
		ValueMatch:  cmp.Or(policy.ValueMatch, defaults.ValueMatch),
		MaxBranches: cmp.Or(policy.MaxBranches, defaults.MaxBranches),
		Quorum:      cmp.Or(policy.Quorum, defaults.Quorum),
		Enforce:     slices.Clone(slices.Compact(enforce)),
	}
}

// Arbitrate decides the request's merge node, which it must name.
func (a *Arbiter) Arbitrate(ctx context.Context, req *pb.ArbitrateRequest) (*pb.Decision, error) {
	if refusal := evidence.CheckID("merge_node", req.GetMergeNode(), &a.limits); refusal != nil {
		return nil, refusal
	}
	response, err := a.NewSession().Call(ctx, req)
	return response.GetDecision(), err
}

// Call answers a call, which is the only message of a new session. One that has only plans or reports gets no decision.
func (s *Session) Call(ctx context.Context, req *pb.ArbitrateRequest) (*pb.ArbitrateResponse, error) {
	if refusal := evidence.KnownFields(req.ProtoReflect()); refusal != nil {
		return nil, refusal
	}
	s.askedOnly = true
	response, err := s.Answer(ctx, AsMessage(req))
	if err != nil {
		if refusal, ok := errors.AsType[*evidence.Error](err); ok && refusal.Field == evidence.Element("decide", 0) {
			refusal.Field = "merge_node"
		}
		return nil, err
	}
	answer := &pb.ArbitrateResponse{Terms: response.Terms}
	if len(response.Decisions) > 0 {
		answer.Decision = response.Decisions[0]
	}
	return answer, nil
}

// AsMessage returns the one message of a stream that means the same as a call. The two share their lists.
func AsMessage(req *pb.ArbitrateRequest) *pb.ArbitrateStreamRequest {
	decide := []string{req.MergeNode}
	hasEvidence := len(req.Nodes)+len(req.Branches)+len(req.Checkpoints)+len(req.Baselines) > 0
	if req.MergeNode == "" && !hasEvidence && len(req.Plans)+len(req.Reports) > 0 {
		decide = nil
	}
	return &pb.ArbitrateStreamRequest{
		Decide:       decide,
		Nodes:        req.Nodes,
		Branches:     req.Branches,
		Checkpoints:  req.Checkpoints,
		Baselines:    req.Baselines,
		Policy:       req.Policy,
		Workflow:     req.Workflow,
		RunId:        req.RunId,
		Explain:      req.Explain,
		Plans:        req.Plans,
		Reports:      req.Reports,
		ReportsSteps: req.ReportsSteps,
	}
}
