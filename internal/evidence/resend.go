package evidence

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// These functions compare a node or branch with what was sent before under its id, and name the
// field at fault. Lists compare as sets, observations aside.

func unless(holds bool, field string) string {
	if holds {
		return ""
	}
	return field
}

func forbiddenNodeChange(old, sent *pb.Node) string {
	return cmp.Or(
		unless(sameSet(old.DependsOn, sent.DependsOn, itself), "depends_on"),
		unless(sent.Launched >= old.Launched, "launched"),
		unless(proto.Equal(old.Quorum, sent.Quorum), "quorum"),
		unless(sameSet(old.RequiredObservations, sent.RequiredObservations, itself), "required_observations"),
		unless(keptOrSet(old.Isolation, sent.Isolation), "isolation"),
		unless(keptOrSet(old.FirstSequence, sent.FirstSequence), "first_sequence"),
		unless(old.CrossCheckOf == sent.CrossCheckOf, "cross_check_of"),
		unless((old.MaxFaults == nil) == (sent.MaxFaults == nil) && old.GetMaxFaults() == sent.GetMaxFaults(), "max_faults"),
		unless(old.HistoryRule == sent.HistoryRule, "history_rule"),
		unless(old.ValueMatch == sent.ValueMatch, "value_match"),
		unless((old.GetGiven() == nil) == (sent.GetGiven() == nil), "given"),
		unless((old.GetSummary() == nil) == (sent.GetSummary() == nil), "summary"),
	)
}

func nodeDifference(a, b *pb.Node) string {
	return cmp.Or(forbiddenNodeChange(a, b), forbiddenNodeChange(b, a), unless(sameOutcome(a, b), "their outcome"))
}

func sameOutcome(a, b *pb.Node) bool {
	x, y := a.GetSummary(), b.GetSummary()
	return a.GetGiven().GetValue() == b.GetGiven().GetValue() &&
		sameSet(a.GetGiven().GetInputs(), b.GetGiven().GetInputs(), inputFields) &&
		x.GetValue() == y.GetValue() && x.GetReplicas() == y.GetReplicas() && x.GetSupport() == y.GetSupport() &&
		sameSet(x.GetInputs(), y.GetInputs(), inputFields)
}

func forbiddenBranchChange(old, sent *pb.Branch) string {
	return cmp.Or(
		unless(old.NodeId == sent.NodeId, "node_id"),
		unless(old.Value == sent.Value, "value"),
		unless(keptOrSet(old.SampleId, sent.SampleId), "sample_id"),
		unless(keptOrSet(old.ParentStateHash, sent.ParentStateHash), "parent_state_hash"),
		unless(old.History == nil || sent.History != nil && sameHistory(old.History, sent.History), "history"),
		unless(old.Ledger == nil || sent.Ledger != nil && sameLedger(old.Ledger, sent.Ledger), "ledger"),
		unless(keepsInputs(old.Inputs, sent.Inputs), "inputs"),
		unless(old.FaultDomain == sent.FaultDomain, "fault_domain"),
		unless(old.Latency == nil || proto.Equal(old.Latency, sent.Latency), "latency"),
	)
}

func branchDifference(a, b *pb.Branch) string {
	return cmp.Or(unless(sameStatus(a, b), "status"), forbiddenBranchChange(a, b), forbiddenBranchChange(b, a))
}

func sameStatus(a, b *pb.Branch) bool {
	const voted = pb.BranchStatus_BRANCH_STATUS_VOTED
	return cmp.Or(a.Status, voted) == cmp.Or(b.Status, voted)
}

func sameHistory(a, b *pb.History) bool {
	return slices.EqualFunc(a.Observations, b.Observations, func(x, y *pb.Observation) bool {
		return x.Key == y.Key && x.Digest == y.Digest && x.Unused == y.Unused
	})
}

func sameLedger(a, b *pb.Ledger) bool {
	type access struct {
		key      string
		sequence uint64
		flag     bool
	}
	return sameSet(a.Reads, b.Reads, func(r *pb.Read) access { return access{r.Key, r.Sequence, r.Prefix} }) &&
		sameSet(a.Writes, b.Writes, func(w *pb.Write) access { return access{w.Key, w.Sequence, w.Reversible} })
}

func keepsInputs(old, sent []*pb.Input) bool {
	kept := setOf(sent, inputFields)
	return !slices.ContainsFunc(old, func(in *pb.Input) bool { return !kept[inputFields(in)] })
}

func keptOrSet[T comparable](old, sent T) bool {
	var unset T
	return old == unset || old == sent
}

func inputFields(in *pb.Input) [2]string { return [2]string{in.NodeId, in.Value} }

func itself(s string) string { return s }

func sameSet[T any, K comparable](a, b []T, key func(T) K) bool {
	return slices.EqualFunc(a, b, func(x, y T) bool { return key(x) == key(y) }) || maps.Equal(setOf(a, key), setOf(b, key))
}

func setOf[T any, K comparable](list []T, key func(T) K) map[K]bool {
	set := make(map[K]bool, len(list))
	for _, element := range list {
		set[key(element)] = true
	}
	return set
}
