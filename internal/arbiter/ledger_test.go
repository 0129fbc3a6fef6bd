package arbiter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The index must find just what comparing every read with every write finds.
func TestLedgersAgreeWithANaiveTwin(t *testing.T) {
	outcomes := map[pb.Effect]int{}
	forSeeds(t, 4000, func(d dice) {
		req := &pb.ArbitrateRequest{MergeNode: "here", Nodes: []*pb.Node{{Id: "here"}, {Id: "there", Launched: pick[uint32](d, 0, 0, 9), FirstSequence: d.Uint64N(14)}}}
		rarely := pick(d, 2, 4, 8)
		for i := range 2 + d.IntN(4) {
			b := cleanBranch(pick(d, "here", "here", "there"), fmt.Sprint("b", i), "v")
			b.Ledger = randomLedger(d, rarely)
			if d.oneIn(3) {
				b.Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
			}
			req.Branches = append(req.Branches, b)
		}
		for range d.IntN(8) {
			req.Baselines = append(req.Baselines, &pb.Baseline{Key: randomKey(d), Sequence: 1 + d.Uint64N(12)})
		}

		want := compareAllPairs(req)
		outcomes[want.effect]++
		for _, decision := range []*pb.Decision{decide(t, req), streamed(t, req)} {
			entangled := findingOf(decision, pb.FindingCode_FINDING_CODE_ENTANGLED)
			got := ledgerOutcome{entangled.GetEffect(), entangled.GetBranchIds(), entangled.GetSubjects(),
				findingOf(decision, pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN).GetBranchIds()}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%v\n got %v\nwant %v", req, got, want)
			}
			if want.effect == pb.Effect_EFFECT_REEXPAND && !slices.Equal(decision.Remedies[0].RestoreKeys, want.keys) {
				t.Fatalf("restores %v, want %v", decision.Remedies[0].RestoreKeys, want.keys)
			}
		}
	})
	for _, effect := range []pb.Effect{pb.Effect_EFFECT_UNSPECIFIED, pb.Effect_EFFECT_REEXPAND, pb.Effect_EFFECT_ESCALATE} {
		if outcomes[effect] < 300 {
			t.Errorf("only %d ledgers came out as %v", outcomes[effect], effect)
		}
	}
}

type ledgerOutcome struct {
	effect                 pb.Effect
	readers, keys, doubted []string
}

func compareAllPairs(req *pb.ArbitrateRequest) (out ledgerOutcome) {
	there := req.Nodes[1]
	for _, reader := range req.Branches {
		if reader.NodeId != "here" || reader.Status == pb.BranchStatus_BRANCH_STATUS_DISCARDED {
			continue
		}
		for _, read := range reader.Ledger.Reads {
			if there.Launched > 0 && (read.Sequence == 0 || there.FirstSequence <= read.Sequence) {
				out.doubted = append(out.doubted, reader.Id)
			}
			for _, writer := range req.Branches {
				for _, write := range writer.Ledger.Writes {
					if writer == reader || write.Key != read.Key && (!read.Prefix || !strings.HasPrefix(write.Key, read.Key)) {
						continue
					}
					between := func(key string, sequence uint64) bool {
						return key == write.Key && write.Sequence < sequence && sequence < read.Sequence
					}
					ordered := read.Sequence != 0 && write.Sequence != 0
					if !ordered && writer.NodeId != reader.NodeId {
						out.doubted = append(out.doubted, reader.Id)
						continue
					}
					if ordered && (write.Sequence > read.Sequence ||
						slices.ContainsFunc(req.Baselines, func(b *pb.Baseline) bool { return between(b.Key, b.Sequence) }) ||
						slices.ContainsFunc(reader.Ledger.Writes, func(w *pb.Write) bool { return between(w.Key, w.Sequence) })) {
						continue
					}
					out.readers, out.keys = append(out.readers, reader.Id), append(out.keys, write.Key)
					if out.effect = max(out.effect, pb.Effect_EFFECT_REEXPAND); !ordered || irreversibleSince(req, write) {
						out.effect = pb.Effect_EFFECT_ESCALATE
					}
				}
			}
		}
	}
	for _, list := range []*[]string{&out.readers, &out.keys, &out.doubted} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return out
}

// irreversibleSince reports whether the write's key has an irreversible write that is not known to be earlier.
func irreversibleSince(req *pb.ArbitrateRequest, write *pb.Write) bool {
	return slices.ContainsFunc(req.Branches, func(b *pb.Branch) bool {
		return slices.ContainsFunc(b.Ledger.Writes, func(w *pb.Write) bool {
			return w.Key == write.Key && !w.Reversible && (w.Sequence == 0 || w.Sequence >= write.Sequence)
		})
	})
}
