package client

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// termsWait is the longest that shadow mode holds up the program to learn how many branches a step needs.
const termsWait = time.Second

// terms asks the daemon for the fewest seats and the default budget of a step that starts with so many branches.
// Only the daemon knows the operator's policy and floor. A run asks once for each combination of settings.
func (r *Run) terms(ctx context.Context, spec *pb.Node, launched int) (*pb.Terms, error) {
	plan := &pb.Node{Id: "plan", Launched: uint32(launched), Draft: spec.GetDraft(), MaxFaults: spec.MaxFaults, Quorum: spec.GetQuorum()}
	key, _ := proto.Marshal(plan) // it holds no text of the caller's
	if known := r.knownTerms[string(key)]; known != nil {
		return known, nil
	}
	response, err := r.call(ctx, &pb.ArbitrateRequest{Plans: []*pb.Node{plan}})
	if err != nil {
		return nil, err
	}
	if len(response.GetTerms()) != 1 {
		return nil, errors.New("arbiter: the daemon gave no terms for a step")
	}
	r.knownTerms[string(key)] = response.GetTerms()[0]
	return response.GetTerms()[0], nil
}

// takeTerms fills in the replicas and the budget that the caller left unset.
func (n *node) takeTerms(ctx context.Context) error {
	if n.given {
		return nil
	}
	if n.run.client.shadowed() {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, termsWait)
		defer cancel()
	}
	terms, err := n.run.terms(ctx, n.spec, n.replicas)
	if err != nil && n.run.client.shadowed() {
		terms = &pb.Terms{FewestSeats: defaultReplicas, MaxBranches: maxCount} // the program must run all the same
	} else if err != nil {
		return err
	}
	n.fewest = int(terms.GetFewestSeats())
	if n.replicas == 0 {
		n.replicas = max(n.leastReplicas, n.fewest)
	}
	if n.budget.isDefault {
		n.budget.most = max(n.replicas, int(terms.GetMaxBranches()))
	}
	return nil
}
