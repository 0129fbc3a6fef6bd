package client_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const never = 1 << 30

func TestRunSurvivesRestartsOfItsDaemon(t *testing.T) {
	address, tap := socket(t), &wire{}
	daemon := daemontest.Start(t, "--listen="+address)
	w := workload{seed: 1, turns: 4, during: func(int) { daemon = restart(t, daemon) }}
	want(t, "transcript", w.play(t, connect(t, address, tap.options()), never), w.expected())
	want(t, "a new stream after each restart", tap.streams > w.turns, true)
}

func TestLostResponsesAndFoldingChangeNothing(t *testing.T) {
	address := daemontest.Start(t).Addr
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 1))
		tap := &wire{tamper: func(*pb.ArbitrateStreamResponse) error {
			if random.IntN(12) == 0 {
				return status.Error([]codes.Code{codes.Unavailable, codes.Internal, codes.Unknown, codes.Canceled}[random.IntN(4)], "lost")
			}
			return nil
		}}
		w := workload{seed: seed, turns: 12, during: func(int) {}}
		want(t, "transcript", w.play(t, connect(t, address, tap.options()), 4<<10), w.expected())
	}
}

func TestLongRunFoldsItsEvidence(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	page := client.Tool[string, int]{Name: "page", Func: func(ctx, string) (int, error) { return 0, nil }}
	step := func(deps ...client.Dependency) *client.Node[string] {
		return client.Voted(run, textStep{Name: "turn", After: deps, Do: func(ctx ctx, b branch) (string, error) {
			for range 2 {
				_, _ = page.Call(ctx, b, strings.Repeat("x", 4000))
			}
			return fresh(b, "a")
		}})
	}
	unrelated, last := step(), step()
	commits(t, unrelated, "a")
	for range 100 {
		last = step(last)
		commits(t, last, "a")
	}
	sent := tap.sent()
	want(t, "the first turn is still sent", slices.ContainsFunc(sent.GetNodes(), func(n *pb.Node) bool { return n.GetId() == "turn#2" }), false)
	want(t, "the replicas of the oldest that is left", sent.GetNodes()[0].GetSummary().GetReplicas(), 3)
	want(t, "most branches are gone", len(sent.GetBranches()) < 200, true)

	calls := run.Calls()
	commits(t, unrelated, "a")
	commits(t, step(unrelated), "a")
	want(t, "further calls", run.Calls()-calls, 3)
}

// keyedLoop commits turns that each read the whole text of the one before. It folds at every tenth.
func keyedLoop(t *testing.T, run *client.Run, last *client.Node[string], turns int) *client.Node[string] {
	for turn := range turns {
		before := last
		last = client.Voted(run, textStep{Name: "turn", After: after(before), Key: lastWord, Do: func(_ ctx, b branch) (string, error) {
			return fresh(b, fmt.Sprint(firstWord(before.In(b)), " in wording ", b.Index(), " invoice"))
		}})
		if turn%10 == 0 {
			run.FoldAt(0)
		}
		_, err := last.Commit(t.Context())
		want(t, "error", err, nil)
	}
	return last
}

func TestALoopOfKeyedStepsOutlastsTheLimitOnNodes(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{}, "--limit-nodes=70")
	last := keyedLoop(t, run, client.Draft(run, textStep{Name: "summary", Do: writes("4800", "480")}), 150)
	commits(t, client.Voted(run, reads(last)), "480")
}

func TestALoopInShadowModeOutlastsAVoteThatFailed(t *testing.T) {
	arbiter, got := shadowClient(t, daemontest.Start(t, "--limit-nodes=100").Addr)
	run := runOn(t, arbiter, client.RunOptions{})
	keyedLoop(t, run, client.Voted(run, textStep{Name: "tie", Do: says("1", "2", "3")}), 100)
	want(t, "errors", errors.Join(got.failures...), nil)
	want(t, "the last verdict", got.decisions[100].GetVerdict(), pb.Verdict_VERDICT_COMMIT)
}

func TestANewLaneRunsThroughAFoldedLoop(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	last := keyedLoop(t, run, client.Draft(run, textStep{Name: "summary", Do: writes("1", "2", "480")}), 40)
	commits(t, client.Voted(run, reads(last)), "480")
	want(t, "what the new lane of the first turn read", tap.branch("turn#1/rest/3").GetInputs()[0].GetBranchId(), "summary#1/3")
}

func TestFoldingKeepsCopiesOfADraftInOneLane(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	summary := client.Draft(run, textStep{Name: "summary", Do: func(c ctx, b branch) (string, error) {
		if b.Index() < 2 {
			b.Sampled("cached")
		}
		return writes("4800", "4800", "480")(c, b)
	}})
	commits(t, client.Voted(run, reads(keyedLoop(t, run, summary, 40))), "480")
}

func TestFoldingOverturnsNeitherAPluralityNorACrossCheckedStep(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{OnOverturn: func(d *pb.Decision) { t.Errorf("overturned: %v", d) }})
	plurality := client.Voted(run, textStep{Name: "plurality", Replicas: 5, Rules: client.Rules{Quorum: &pb.Quorum{Seats: 2}}, Do: says("a", "a", "b", "c", "d")})
	last := client.Voted(run, textStep{Name: "checked", After: after(plurality),
		Do: func(ctx, branch) (string, error) { return "a", nil }, CrossCheck: &textStep{Do: says("a")}})
	for range 24 {
		run.FoldAt(0)
		last = client.Voted(run, textStep{Name: "turn", After: after(last), Do: says("a")})
		commits(t, last, "a")
	}
	want(t, "calls", run.Calls(), 5+6+24*3)
}

func TestFoldingHidesNoWriteFromAStepThatIsStillRunning(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{Store: stored(t, "k=clean")})
	wrote, read, folded := meet(4), meet(4), make(chan struct{})
	reader := client.Voted(run, textStep{Name: "reader", Shared: true, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() >= 3 {
			return fresh(b, get(ctx, b, "k"))
		}
		wrote()
		seen := get(ctx, b, "k")
		read()
		<-folded
		return fresh(b, seen)
	}})
	result := make(chan string, 1)
	go func() { value, err := reader.Commit(t.Context()); result <- fmt.Sprint(value, err) }()

	commits(t, client.Voted(run, textStep{Name: "writer", Shared: true, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() == 0 {
			put(ctx, b, "k", "dirty")
			wrote()
			read()
		}
		return says("lie", "a")(ctx, b)
	}}), "a")
	for range 20 {
		run.FoldAt(0)
		commits(t, client.Voted(run, textStep{Name: "turn", Do: says("a")}), "a")
	}
	close(folded)
	want(t, "the reader's result", <-result, "clean<nil>")
	want(t, "entangled first", tap.saw(entangled), true)
}

func TestEvidencePastTheMessageLimitIsSentAgainInParts(t *testing.T) {
	address := socket(t)
	daemon := daemontest.Start(t, "--listen="+address)
	run := runOn(t, connect(t, address, client.Options{Patience: time.Minute}), client.RunOptions{})
	run.FoldAt(never)
	page := client.Tool[int, int]{Name: strings.Repeat("x", 4000), Func: func(ctx, int) (int, error) { return 0, nil }}
	node := client.Voted(run, textStep{Name: "q", Replicas: 15, Rules: unanimous, Do: func(ctx ctx, b branch) (string, error) {
		for range 300 {
			_, _ = page.Call(ctx, b, 0)
		}
		return fresh(b, "a")
	}})
	commits(t, node, "a")
	restart(t, daemon)
	commits(t, node, "a")
}

func TestConcurrentStepsOfOneRun(t *testing.T) {
	store := stored(t, "in=a")
	run, _ := newRun(t, client.RunOptions{Store: store, OnOverturn: func(d *pb.Decision) { t.Errorf("overturned: %v", d) }})
	run.FoldAt(4 << 10)
	var effects atomic.Int32
	root := client.Voted(run, textStep{Name: "root", Do: says("r")})
	var group sync.WaitGroup
	for lane := range 8 {
		group.Go(func() {
			last, key := root, fmt.Sprint("lane", lane)
			for turn := range 8 {
				last = client.Voted(run, textStep{Name: "turn", After: after(last), Shared: lane%2 == 0, Do: func(ctx ctx, b branch) (string, error) {
					grown := get(ctx, b, key) + get(ctx, b, "in")
					put(ctx, b, key, grown)
					counted(&effects).Queue(b, 1)
					return fresh(b, grown)
				}})
				if got, err := last.Commit(t.Context()); err != nil || got != strings.Repeat("a", turn+1) {
					t.Errorf("lane %d, turn %d: got %q, %v", lane, turn, got, err)
					return
				}
			}
		})
	}
	group.Wait()
	want(t, "effects", effects.Load(), 64)
}

func TestUnreachableDaemonIsNoCommitAndCostsNoCalls(t *testing.T) {
	address := socket(t)
	c := connect(t, address, client.Options{Patience: 200 * time.Millisecond})
	result, err := c.Vote(t.Context(), samples("a", "a", "a"), client.Rules{})
	wantErr(t, err, client.ErrUnavailable)
	want(t, "value", result.Value, "")
	run := runOn(t, c, client.RunOptions{})
	wantErr(t, fails(t, client.Voted(run, textStep{Name: "q", Do: says("a")})), client.ErrUnavailable)
	want(t, "calls", run.Calls(), 0)
}

// gagged is a connection on which nothing more arrives while its gag is locked.
type gagged struct {
	net.Conn
	gag *sync.RWMutex
}

func (c gagged) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.gag.RLock()
	defer c.gag.RUnlock()
	return n, err
}

func TestSilentDaemonIsNoCommitAndLosesNoWork(t *testing.T) {
	var gag sync.RWMutex
	dial := grpc.WithContextDialer(func(ctx ctx, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return gagged{conn, &gag}, err
	})
	options := client.Options{Patience: 2 * time.Second, DialOptions: []grpc.DialOption{dial}}
	run := runOn(t, connect(t, daemontest.Start(t).Addr, options), client.RunOptions{})
	var paid atomic.Int32
	met, freeze := meet(3), sync.OnceFunc(gag.Lock)
	node := client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
		freeze()
		met()
		counted(&paid).Queue(b, 1)
		return fresh(b, "a")
	}})
	wantErr(t, fails(t, node), client.ErrUnavailable)
	want(t, "paid", paid.Load(), 0)
	gag.Unlock()
	commits(t, node, "a")
	want(t, "paid", paid.Load(), 1)
	want(t, "calls", run.Calls(), 3)
}

func TestStrangeAnswersAreNoCommit(t *testing.T) {
	address := daemontest.Start(t).Addr
	for name, change := range map[string]func(*pb.Decision){
		"unknown verdict":  func(d *pb.Decision) { d.Verdict = 9 },
		"no verdict":       func(d *pb.Decision) { d.Verdict = 0 },
		"another node":     func(d *pb.Decision) { d.NodeId = "other" },
		"another value":    func(d *pb.Decision) { d.Value = "b" },
		"unknown endorser": func(d *pb.Decision) { d.Endorsers = []string{"other"} },
		"unknown action": func(d *pb.Decision) {
			d.Verdict, d.Remedies = pb.Verdict_VERDICT_REEXPAND, []*pb.Remedy{{NodeId: d.GetNodeId(), Action: 99}}
		},
		"a remedy that does nothing": func(d *pb.Decision) {
			d.Verdict, d.Remedies = pb.Verdict_VERDICT_REEXPAND, []*pb.Remedy{{NodeId: d.GetNodeId(), Action: pb.Action_ACTION_RERUN}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			tap := &wire{tamper: func(response *pb.ArbitrateStreamResponse) error {
				for _, decision := range response.GetDecisions() {
					change(decision)
				}
				return nil
			}}
			var paid atomic.Int32
			run := runOn(t, connect(t, address, tap.options()), client.RunOptions{})
			_ = fails(t, client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
				counted(&paid).Queue(b, 1)
				return fresh(b, "a")
			}}))
			want(t, "paid", paid.Load(), 0)
		})
	}
}

func TestOversizedEvidenceIsNotSentAgain(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{}, "--limit-message-bytes=4096")
	err := fails(t, client.Voted(run, textStep{Name: "q", Do: says(strings.Repeat("x", 8000))}))
	want(t, "code", status.Code(err), codes.ResourceExhausted)
	want(t, "streams", tap.streams, 1)
}

func TestRefusedRequestIsNotSentAgain(t *testing.T) {
	calls := 0
	count := func(ctx ctx, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		calls++
		return call(ctx, method, request, reply, conn, opts...)
	}
	options := client.Options{DialOptions: []grpc.DialOption{grpc.WithUnaryInterceptor(count)}}
	options.Policy = &pb.Policy{Enforce: []pb.FindingCode{pb.FindingCode_FINDING_CODE_TIE}}
	run := runOn(t, connect(t, daemontest.Start(t).Addr, options), client.RunOptions{})
	err := fails(t, client.Voted(run, textStep{Name: "q", Do: says("a")}))
	wantText(t, err, "policy.enforce")
	want(t, "code", status.Code(err), codes.InvalidArgument)
	want(t, "calls", calls, 1)
}
