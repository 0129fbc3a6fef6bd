package client

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// isFromOlderDaemon reports whether a daemon refused a field or an enum value that it does not know.
func isFromOlderDaemon(err error) bool {
	return status.Code(err) == codes.InvalidArgument && strings.Contains(err.Error(), "the daemon may be older than the client")
}

// downgrade rewrites the evidence of one call or stream for a daemon that refused a field as unknown. It takes out
// only what the client adds of its own accord. What the caller asked for stays in, so that the daemon refuses it.
type downgrade struct {
	samples map[string]string // from each sample id so far to the one that stands for it
}

func newDowngrade() *downgrade { return &downgrade{samples: map[string]string{}} }

// apply replaces the items of both lists with rewritten copies.
func (d *downgrade) apply(nodes []*pb.Node, branches []*pb.Branch) {
	for i, node := range nodes {
		node = proto.CloneOf(node)
		node.MaxBranches = nil // the client stops at its budget by itself
		if given := node.GetGiven(); given != nil {
			given.Replaced = false // every branch names its inputs anyway
		}
		if summary := node.GetSummary(); summary != nil {
			summary.RunnerUp, summary.EarlierBranches = nil, 0 // the daemon then assumes the strongest runner-up
		}
		nodes[i] = node
	}
	for i, branch := range branches {
		branch = proto.CloneOf(branch)
		branch.Tokens, branch.ModelCalls = 0, 0
		d.joinSampleIDs(branch)
		branches[i] = branch
	}
}

// joinSampleIDs gives the branch one id: that of any earlier branch with which it shares a sample.
// One id cannot link it to two separate samples, so such a branch is left as it is, to be refused.
func (d *downgrade) joinSampleIDs(branch *pb.Branch) {
	ids := append([]string{branch.GetSampleId()}, branch.GetSampleIds()...)
	joined := ""
	for _, id := range ids {
		if earlier := d.samples[id]; joined == "" {
			joined = earlier
		} else if earlier != "" && earlier != joined {
			return
		}
	}
	if joined == "" {
		joined = branch.GetSampleId()
	}
	for _, id := range ids {
		d.samples[id] = joined
	}
	branch.SampleId, branch.SampleIds = joined, nil
}
