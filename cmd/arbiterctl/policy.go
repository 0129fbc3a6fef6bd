package main

import (
	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// policyOverride checks the flags once, so that a bad one is not blamed on every request.
func policyOverride(flags policyflag.Flags) (*pb.Policy, error) {
	policy, err := flags.Policy()
	if err == nil {
		_, err = arbiter.New(policy, evidence.DefaultLimits())
	}
	if err != nil {
		return nil, usageError{err}
	}
	return policy, nil
}
