package calibrate

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// referee asks the real arbiter what follows each tally, under one lead and budget. The arbiter's answer depends on
// neither the order nor the spelling of the votes, so it is asked once for each tally, and the tallies form a graph.
type referee struct {
	policy *pb.Policy
	// first is how many samples are drawn before the arbiter is asked, as the clients and the gateway do it.
	first     int
	start     *position
	positions map[string]*position
}

// position is a tally.
type position struct {
	supports []int // greatest first
	blanks   int
	// discarded are the blanks that a remedy took away. They still count against the budget.
	discarded int
	// after has the position that one more answer leads to: a blank one first, then one for a value that has
	// no vote so far, then one for a value that has one vote, and so on.
	after []*position

	judged bool
	commit bool
	more   int // samples to draw next, or 0 if the vote is over
	// resumed is the position after the remedy's discards.
	resumed *position
}

func newReferee(policy *pb.Policy) *referee {
	r := &referee{policy: policy, positions: map[string]*position{}}
	r.first = int(decider.Stock.Terms(policy, &pb.Node{}).FewestSeats)
	r.start = r.position(nil, 0, 0)
	return r
}

func (r *referee) position(supports []int, blanks, discarded int) *position {
	key := fmt.Sprint(supports, blanks, discarded)
	if r.positions[key] == nil {
		r.positions[key] = &position{supports: supports, blanks: blanks, discarded: discarded, after: make([]*position, r.policy.GetMaxBranches()+2)}
	}
	return r.positions[key]
}

// blank stands for the support of an answer that has no vote.
const blank = -1

// add returns the position after one more vote for a value that had this support.
func (r *referee) add(p *position, support int) *position {
	if p.after[support+1] != nil {
		return p.after[support+1]
	}
	supports, blanks := slices.Clone(p.supports), p.blanks
	switch support {
	case blank:
		blanks++
	case 0:
		supports = append(supports, 1)
	default:
		supports[slices.Index(supports, support)]++
	}
	p.after[support+1] = r.position(supports, blanks, p.discarded)
	return p.after[support+1]
}

func (r *referee) judge(ctx context.Context, p *position) error {
	req := &pb.ArbitrateRequest{MergeNode: "n", Policy: r.policy, Nodes: []*pb.Node{{Id: "n", Isolation: pb.Isolation_ISOLATION_SEALED}}}
	cast := func(value string, times int, status pb.BranchStatus) {
		for range times {
			id := strconv.Itoa(len(req.Branches))
			req.Branches = append(req.Branches, &pb.Branch{Id: id, NodeId: "n", SampleId: id, Value: value, Status: status})
		}
	}
	for value, support := range p.supports {
		cast(strconv.Itoa(value), support, pb.BranchStatus_BRANCH_STATUS_VOTED)
	}
	cast("", p.blanks, pb.BranchStatus_BRANCH_STATUS_VOTED)
	cast("", p.discarded, pb.BranchStatus_BRANCH_STATUS_DISCARDED)
	decision, err := decider.Stock.Arbitrate(ctx, req)
	if err != nil {
		return err
	}
	p.judged, p.commit = true, decision.GetVerdict() == pb.Verdict_VERDICT_COMMIT
	if remedies := decision.GetRemedies(); len(remedies) > 0 {
		// Among fresh samples, and with no quorum that is a share, a remedy discards only blanks.
		discards := len(remedies[0].GetDiscard())
		p.more, p.resumed = int(remedies[0].GetBranches()), r.position(p.supports, p.blanks-discards, p.discarded+discards)
		if p.more == 0 && discards > 0 {
			// The position has the outcome of the one that its discards lead to.
			next := p.resumed
			err = r.judge(ctx, next)
			p.commit, p.more, p.resumed = next.commit, next.more, next.resumed
		}
	}
	return err
}
