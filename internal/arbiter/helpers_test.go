package arbiter_test

import (
	"context"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

func defaultArbiter(t testing.TB) *arbiter.Arbiter { return newArbiter(t, nil) }

func newArbiter(t testing.TB, defaults *pb.Policy) *arbiter.Arbiter {
	t.Helper()
	a, err := arbiter.New(defaults, evidence.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func decide(t testing.TB, req *pb.ArbitrateRequest) *pb.Decision {
	t.Helper()
	decision, err := defaultArbiter(t).Arbitrate(context.Background(), req)
	if err != nil {
		t.Fatalf("%v\nrequest: %v", err, req)
	}
	return decision
}

func apply(t testing.TB, session *arbiter.Session, msg *pb.ArbitrateStreamRequest) []*pb.Decision {
	t.Helper()
	decisions, err := session.Apply(context.Background(), msg)
	if err != nil {
		t.Fatalf("%v\nmessage: %v", err, msg)
	}
	return decisions
}

func streamed(t testing.TB, req *pb.ArbitrateRequest) *pb.Decision {
	t.Helper()
	session := defaultArbiter(t).NewSession()
	var last []*pb.Decision
	for _, msg := range casetest.AsStream(req) {
		last = apply(t, session, msg)
	}
	return casetest.About(t, last, req.MergeNode)
}

// parse reads a message in the protobuf text format, which keeps the tests' evidence short.
func parse[M any, P interface {
	*M
	proto.Message
}](t testing.TB, text string) P {
	t.Helper()
	msg := P(new(M))
	if err := prototext.Unmarshal([]byte(text), msg); err != nil {
		t.Fatal(err)
	}
	return msg
}

func findingOf(decision *pb.Decision, code pb.FindingCode) *pb.Finding {
	for _, finding := range decision.Findings {
		if finding.Code == code {
			return finding
		}
	}
	return nil
}

// cleanBranch is a voter that lacks no evidence but its inputs.
func cleanBranch(node, id, value string, inputs ...*pb.Input) *pb.Branch {
	return &pb.Branch{Id: id, NodeId: node, Value: value, SampleId: id, ParentStateHash: "s1", History: &pb.History{}, Ledger: &pb.Ledger{}, Inputs: inputs}
}
