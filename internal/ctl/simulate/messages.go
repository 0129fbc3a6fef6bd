package simulate

import (
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate/world"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func policyOf(task *world.Task) *pb.Policy {
	policy := &pb.Policy{MaxFaults: proto.Uint32(uint32(task.MaxFaults)), MaxBranches: proto.Uint32(maxBranches)}
	if task.Exploring {
		policy.HistoryRule = pb.HistoryRule_HISTORY_RULE_SAME_WORLD
	}
	return policy
}

// nodeMessage declares a node that has launched another wave. Before the first wave, earlier is nil.
func nodeMessage(task *world.Task, n *world.Node, earlier *pb.Node, wave []*world.Branch) *pb.Node {
	message := &pb.Node{
		Id: n.ID, Launched: earlier.GetLaunched() + uint32(len(wave)), FirstSequence: earlier.GetFirstSequence(),
		RequiredObservations: []string{world.VerifyTool}, Draft: n.Draft,
	}
	for _, dep := range n.Deps {
		message.DependsOn = append(message.DependsOn, task.Nodes[dep].ID)
	}
	if !n.SharesStore {
		message.Isolation = pb.Isolation_ISOLATION_PRIVATE_STATE
	} else if earlier == nil {
		message.FirstSequence = wave[0].Read.Sequence
	}
	return message
}

func branchMessage(task *world.Task, n *world.Node, b *world.Branch) *pb.Branch {
	message := &pb.Branch{
		Id: b.ID, NodeId: n.ID, Value: b.Value, SampleId: b.Sample, ParentStateHash: b.Parent,
		History: &pb.History{Observations: make([]*pb.Observation, len(b.Calls))}, Latency: durationpb.New(b.Latency),
	}
	if b.Crashed {
		message.Status = pb.BranchStatus_BRANCH_STATUS_FAILED
	}
	for i, call := range b.Calls {
		message.History.Observations[i] = &pb.Observation{Key: call.Tool, Digest: call.Result}
	}
	for i, dep := range n.Deps {
		message.Inputs = append(message.Inputs, &pb.Input{NodeId: task.Nodes[dep].ID, Value: b.Inputs[i], BranchId: b.Drafts[i]})
	}
	if n.SharesStore {
		message.Ledger = &pb.Ledger{
			Reads:  []*pb.Read{{Key: b.Read.Key, Sequence: b.Read.Sequence}},
			Writes: []*pb.Write{{Key: b.Write.Key, Sequence: b.Write.Sequence, Reversible: !b.Write.Irreversible}},
		}
	}
	return message
}

// requestOf returns a stream's evidence as one request.
func requestOf(sent []*pb.ArbitrateStreamRequest, mergeNode string) *pb.ArbitrateRequest {
	request := &pb.ArbitrateRequest{MergeNode: mergeNode, Policy: sent[0].Policy}
	for _, message := range sent {
		for _, node := range message.Nodes {
			request.Nodes = append(slices.DeleteFunc(request.Nodes, func(old *pb.Node) bool { return old.Id == node.Id }), node)
		}
		request.Baselines = append(request.Baselines, message.Baselines...)
		for _, b := range message.Branches {
			request.Branches = append(request.Branches, proto.CloneOf(b))
		}
		for _, b := range request.Branches {
			if slices.Contains(message.Discard, b.Id) {
				b.Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
			}
		}
	}
	return request
}
