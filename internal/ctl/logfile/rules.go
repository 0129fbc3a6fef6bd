package logfile

import (
	"fmt"
	"math"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Rules returns an arbiter with a record's floor. The record's policy has the daemon's defaults already.
func Rules(floor *pb.Policy) (*arbiter.Arbiter, error) {
	// The daemon took this evidence under its own limits, which may be above the defaults.
	const ample = math.MaxInt32
	rules, err := arbiter.New(&pb.Policy{}, evidence.Limits{
		MessageBytes: ample, EvidenceBytes: ample, Nodes: ample, Branches: ample, BranchesPerNode: ample,
		Elements: ample, IDBytes: ample, KeyBytes: ample, MaxFaults: 1 << 20, Count: 1 << 24,
	})
	if err == nil {
		rules, err = rules.With(nil, floor)
	}
	if err != nil {
		return nil, fmt.Errorf("the record's floor: %w", err)
	}
	return rules, nil
}
