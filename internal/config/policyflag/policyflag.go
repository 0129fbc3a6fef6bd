// Package policyflag holds the policy flags that arbiterd and arbiterctl share.
package policyflag

import (
	"cmp"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/input/enum"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Flags is embedded in a kong command.
type Flags struct {
	MaxFaults   *uint32  `placeholder:"F" help:"Faulty seats tolerated at each node (1 if set nowhere)."`
	HistoryRule string   `placeholder:"RULE" help:"same_history (if set nowhere) or same_world."`
	ValueMatch  string   `placeholder:"MATCH" help:"exact (if set nowhere), text, answer or json."`
	MaxBranches *uint32  `placeholder:"N" help:"Branches that remedies may bring a node to (32 if set nowhere)."`
	Lead        *uint32  `placeholder:"N" help:"Seats by which the winner must be ahead. Set alone, it takes the place of a majority."`
	Seats       *uint32  `placeholder:"N" help:"Seats that the winner needs (if set nowhere, a majority, or F+1 with a lead)."`
	Enforce     []string `placeholder:"CHECK" help:"Optional checks to enforce: excess_margin, thin_ancestor, shared_fault_domain."`
}

// Policy returns a policy that sets only what the flags set.
func (f Flags) Policy() (*pb.Policy, error) {
	policy := &pb.Policy{MaxFaults: f.MaxFaults, MaxBranches: f.MaxBranches}
	var err error
	if policy.Quorum, err = f.quorum(); err != nil {
		return nil, err
	}
	if policy.HistoryRule, err = enum.Choose("--history-rule", f.HistoryRule,
		pb.HistoryRule_HISTORY_RULE_SAME_HISTORY, pb.HistoryRule_HISTORY_RULE_SAME_WORLD); err != nil {
		return nil, err
	}
	if policy.ValueMatch, err = enum.Choose("--value-match", f.ValueMatch,
		pb.ValueMatch_VALUE_MATCH_EXACT, pb.ValueMatch_VALUE_MATCH_TEXT, pb.ValueMatch_VALUE_MATCH_ANSWER, pb.ValueMatch_VALUE_MATCH_JSON); err != nil {
		return nil, err
	}
	for _, name := range f.Enforce {
		code, err := enum.Choose("--enforce", name, pb.FindingCode_FINDING_CODE_EXCESS_MARGIN,
			pb.FindingCode_FINDING_CODE_THIN_ANCESTOR, pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN)
		if err != nil {
			return nil, err
		}
		if code != pb.FindingCode_FINDING_CODE_UNSPECIFIED {
			policy.Enforce = append(policy.Enforce, code)
		}
	}
	return policy, nil
}

func (f Flags) quorum() (*pb.Quorum, error) {
	switch {
	case f.Lead == nil && f.Seats == nil:
		return nil, nil
	case f.Lead != nil && *f.Lead == 0:
		return nil, errors.New("--lead: it must be at least 1")
	case f.Seats != nil && *f.Seats == 0:
		return nil, errors.New("--seats: it must be at least 1")
	}
	return &pb.Quorum{Lead: *cmp.Or(f.Lead, new(uint32)), Seats: *cmp.Or(f.Seats, new(uint32))}, nil
}

// Override returns a copy of base in which every field that override sets is replaced. A quorum is replaced whole.
func Override(base, override *pb.Policy) *pb.Policy {
	merged := &pb.Policy{}
	proto.Merge(merged, base)
	if len(override.GetEnforce()) > 0 {
		merged.Enforce = nil
	}
	if override.GetQuorum() != nil {
		merged.Quorum = nil
	}
	proto.Merge(merged, override)
	return merged
}
