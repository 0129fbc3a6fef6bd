package decider

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/merge-arbiter/arbiterd/internal/dial"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

type way func(*pb.ArbitrateRequest) (*pb.Decision, error)

func everyWay(t *testing.T) map[string]way {
	t.Helper()
	conn, err := dial.Daemon(daemontest.Start(t).Addr, dial.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	ways := map[string]way{}
	for name, d := range map[string]Decider{"local": InProcess, "remote": Remote(conn)} {
		ways[name+" call"] = func(req *pb.ArbitrateRequest) (*pb.Decision, error) { return Call(t.Context(), d, req) }
		ways[name+" stream"] = func(req *pb.ArbitrateRequest) (*pb.Decision, error) { return Stream(t.Context(), d, req) }
	}
	return ways
}

func TestEveryWayGivesTheCasesDecision(t *testing.T) {
	cases := casetest.Load(t)
	for name, decide := range everyWay(t) {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for _, c := range cases {
				decision, err := decide(casetest.Shuffled(c.Request, rng))
				if err != nil {
					t.Fatalf("%s: %v", c.Name, err)
				}
				c.Check(t, decision)
			}
		})
	}
}

func TestEveryWayRefusesTheRequestsOwnField(t *testing.T) {
	const start = `nodes {id: "n"} branches {id: "a" node_id: "n"} branches {id: "b" node_id: "n"} `
	ways := everyWay(t)
	for text, field := range map[string]string{
		``:                "merge_node",
		`merge_node: "x"`: "merge_node",
		`merge_node: "n" branches {id: "c" node_id: "x"}`:                                    "branches[2].node_id",
		`merge_node: "n" branches {id: "a" node_id: "n"} branches {node_id: "n"}`:            "branches[3].id",
		`merge_node: "n" branches {id: "a" node_id: "n" sample_id: "fine in a stream"}`:      "branches[2].id",
		`merge_node: "n" branches {id: "c" node_id: "n" ledger {reads {key: "k"} reads {}}}`: "branches[2].ledger.reads[1].key",
		`merge_node: "n" nodes {id: "n" launched: 3}`:                                        "nodes[1].id",
		`merge_node: "n" baselines {key: "k"}`:                                               "baselines[0].sequence",
		`merge_node: "n" policy {max_faults: 5000}`:                                          "policy.max_faults",
	} {
		req := &pb.ArbitrateRequest{}
		if err := prototext.Unmarshal([]byte(start+text), req); err != nil {
			t.Fatal(err)
		}
		for name, decide := range ways {
			_, err := decide(req)
			if refusal, ok := errors.AsType[*evidence.Error](err); !ok || refusal.Field != field {
				t.Errorf("%s of %s: got %v, want a refusal of %s", name, text, err, field)
			}
		}
	}
}

func TestEveryWayHasTheSameSizeLimit(t *testing.T) {
	request := func(size int) *pb.ArbitrateRequest {
		return &pb.ArbitrateRequest{
			MergeNode: "n", Policy: &pb.Policy{MaxFaults: new(uint32)},
			Nodes:    []*pb.Node{{Id: "n", Isolation: pb.Isolation_ISOLATION_SEALED}},
			Branches: []*pb.Branch{{Id: "a", NodeId: "n", SampleId: "s", Value: strings.Repeat("v", size)}},
		}
	}
	fits := limits.MessageBytes - 1000
	for name, decide := range everyWay(t) {
		if decision, err := decide(request(fits)); err != nil || len(decision.GetValue()) != fits {
			t.Errorf("%s: %d bytes came back, %v", name, len(decision.GetValue()), err)
		}
		_, err := decide(request(limits.MessageBytes))
		if refusal, ok := errors.AsType[*evidence.Error](err); !ok || !refusal.TooLarge {
			t.Errorf("%s: got %v past the limit", name, err)
		}
	}
}

func TestABusyDaemonIsNotTheRequestsFault(t *testing.T) {
	tooLarge := status.New(codes.ResourceExhausted, "no")
	busy, err := tooLarge.WithDetails(&errdetails.RetryInfo{})
	if err != nil {
		t.Fatal(err)
	}
	for answer, want := range map[*status.Status]bool{tooLarge: true, busy: false} {
		if _, got := errors.AsType[*evidence.Error](remote{}.translate(answer.Err())); got != want {
			t.Errorf("with details %v, the request is blamed: %v", answer.Details(), got)
		}
	}
}
