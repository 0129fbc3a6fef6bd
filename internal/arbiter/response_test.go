package arbiter_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func sessionWithMessagesOf(t *testing.T, bytes int) *arbiter.Session {
	t.Helper()
	limits := evidence.DefaultLimits()
	limits.MessageBytes = bytes
	a, err := arbiter.New(nil, limits)
	if err != nil {
		t.Fatal(err)
	}
	return a.NewSession()
}

func sizeOf(decisions []*pb.Decision) int {
	return proto.Size(&pb.ArbitrateStreamResponse{Decisions: decisions})
}

func TestEveryOverturnedCommitIsReported(t *testing.T) {
	const steps, limit = 2000, 1 << 20
	req, session := chain(steps, 3), sessionWithMessagesOf(t, limit)
	for _, node := range req.Nodes {
		node.Launched = 3
	}
	if commits := apply(t, session, &pb.ArbitrateStreamRequest{Nodes: req.Nodes, Branches: req.Branches}); len(commits) != steps {
		t.Fatalf("%d commits", len(commits))
	}
	overturn := &pb.ArbitrateStreamRequest{}
	for _, node := range req.Nodes[:40] {
		overturn.Discard = append(overturn.Discard, node.Id+".0")
	}
	decisions := apply(t, session, overturn)
	if len(decisions) != steps || sizeOf(decisions) > limit {
		t.Fatalf("%d decisions in %d bytes", len(decisions), sizeOf(decisions))
	}
	for _, d := range decisions {
		if d.Verdict != pb.Verdict_VERDICT_PROVISIONAL || d.Findings[0].Code != pb.FindingCode_FINDING_CODE_UNDER_REPLICATED || d.Abridged == (len(d.Remedies) > 0) {
			t.Fatalf("got %v", d)
		}
	}
	if first, last := decisions[0], decisions[steps-1]; first.Abridged || !last.Abridged {
		t.Errorf("the cause must be whole, and the last of its consequences abridged:\n%v\n%v", first, last)
	}
	if again := apply(t, session, &pb.ArbitrateStreamRequest{Decide: []string{req.MergeNode}})[0]; again.Abridged || len(again.Remedies) != 32 {
		t.Errorf("asked about alone, it is still not whole: %v", again)
	}
}

func TestARunThatKeepsOverturningItselfDrawsSmallAnswers(t *testing.T) {
	const steps = 300
	req, session := chain(steps, 3), defaultArbiter(t).NewSession()
	for _, node := range req.Nodes {
		node.Launched = 3
	}
	apply(t, session, &pb.ArbitrateStreamRequest{Nodes: req.Nodes, Branches: req.Branches})
	root, total := req.Nodes[0].Id, 0
	for round := range 20 {
		overturned := apply(t, session, &pb.ArbitrateStreamRequest{Discard: []string{fmt.Sprint(root, ".", round)}})
		restored := apply(t, session, &pb.ArbitrateStreamRequest{Branches: []*pb.Branch{cleanBranch(root, fmt.Sprint(root, ".", round+3), "v")}})
		if len(overturned) != steps || len(restored) != steps || restored[steps-1].Value != "v" {
			t.Fatalf("round %d: %d and %d decisions", round, len(overturned), len(restored))
		}
		total += sizeOf(overturned) + sizeOf(restored)
	}
	if each := total / (20 * 2 * steps); each > 150 {
		t.Errorf("a decision took %d bytes on average", each)
	}
}

func TestACommitThatDoesNotFitWaitsForTheNextResponse(t *testing.T) {
	session, value := sessionWithMessagesOf(t, 10_000), strings.Repeat("v", 6000)
	msg := parse[pb.ArbitrateStreamRequest](t, `policy{max_faults:0} nodes{id:"a" launched:1} nodes{id:"b" launched:1}`)
	msg.Branches = []*pb.Branch{cleanBranch("a", "1", value), cleanBranch("b", "2", value)}
	for _, want := range []string{"a", "b"} {
		if got := apply(t, session, msg); len(got) != 1 || got[0].NodeId != want || got[0].Value != value {
			t.Fatalf("want the COMMIT of %s, got %.200v", want, got)
		}
		msg = &pb.ArbitrateStreamRequest{}
	}
}

func TestARemedyWithMoreKeysThanFitStillGivesAVerdict(t *testing.T) {
	const keys = 5000
	writer, reader := cleanBranch("q", "writer", "v"), cleanBranch("q", "reader", "v")
	reader.Ledger.Reads = []*pb.Read{{Prefix: true, Sequence: 2}}
	for i := range keys {
		writer.Ledger.Writes = append(writer.Ledger.Writes, &pb.Write{Key: fmt.Sprintf("%0100d", i), Sequence: 1, Reversible: true})
	}
	msg := &pb.ArbitrateStreamRequest{Nodes: []*pb.Node{{Id: "q"}}, Branches: []*pb.Branch{writer, reader}, Decide: []string{"q"}}
	for limit, whole := range map[int]bool{1 << 20: true, 1 << 18: false} {
		got := apply(t, sessionWithMessagesOf(t, limit), msg)[0]
		listed := len(got.Remedies[0].RestoreKeys)
		if got.Verdict != pb.Verdict_VERDICT_REEXPAND || got.Abridged == whole || (listed == keys) != whole || listed < keys/4 {
			t.Errorf("within %d bytes: %v with %d keys, abridged %t", limit, got.Verdict, listed, got.Abridged)
		}
	}
}

func TestAReplacedSummaryGivesItsMemoryBack(t *testing.T) {
	session := defaultArbiter(t).NewSession()
	var first int
	for round := range 20 {
		value := fmt.Sprintf(`{"round": %d, "text": %q}`, round+10, strings.Repeat("V", 10_000))
		apply(t, session, &pb.ArbitrateStreamRequest{Nodes: []*pb.Node{
			{Id: "g", Outcome: &pb.Node_Given{Given: &pb.Given{}}, ValueMatch: pb.ValueMatch_VALUE_MATCH_TEXT},
			{Id: "s", DependsOn: []string{"g"}, ValueMatch: pb.ValueMatch_VALUE_MATCH_JSON,
				Outcome: &pb.Node_Summary{Summary: &pb.Summary{Value: value, Replicas: 3, Support: 3, Inputs: []*pb.Input{{NodeId: "g", Value: value}}}}},
		}})
		if round == 0 {
			first = session.Footprint()
		} else if session.Footprint() != first {
			t.Fatalf("the footprint went from %d to %d bytes", first, session.Footprint())
		}
	}
}
