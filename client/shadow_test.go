package client_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// reports is what a Shadow function got.
type reports struct {
	decisions []*pb.Decision
	failures  []error
}

func shadowClient(t *testing.T, address string) (*client.Client, *reports) {
	got := &reports{}
	return connect(t, address, client.Options{Shadow: func(d *pb.Decision, err error) {
		got.decisions, got.failures = append(got.decisions, d), append(got.failures, err)
	}}), got
}

func shadowRun(t *testing.T, options client.RunOptions) (*client.Run, *reports) {
	c, got := shadowClient(t, daemontest.Start(t).Addr)
	return runOn(t, c, options), got
}

// shadowed votes and runs two steps that a gate would refuse.
func shadowed(t *testing.T, address string) *reports {
	c, got := shadowClient(t, address)
	cached := client.Answer{Value: "42", SampleID: "same"}
	result, err := c.Vote(t.Context(), []client.Answer{{Value: "41"}, cached, cached}, client.Rules{})
	if err != nil || result.Value != "42" {
		t.Fatalf("got %q, %v", result.Value, err)
	}

	var paid atomic.Int32
	run := runOn(t, c, client.RunOptions{})
	price := client.Voted(run, textStep{Name: "price", Replicas: 1, Do: says("90")})
	quote := client.Voted(run, textStep{Name: "quote", After: after(price), Do: func(_ ctx, b branch) (string, error) {
		counted(&paid).Queue(b, 1)
		return fresh(b, []string{"not ", "at ", "at "}[b.Index()]+price.In(b))
	}})
	commits(t, quote, "not 90")
	commits(t, quote, "not 90")
	want(t, "calls", run.Calls(), 4)
	want(t, "paid", paid.Load(), 1)
	want(t, "reports", len(got.decisions), 3)
	return got
}

func TestShadowReportsAndDoesNotGate(t *testing.T) {
	got := shadowed(t, daemontest.Start(t).Addr)
	want(t, "errors", errors.Join(got.failures...), nil)
	want(t, "the vote's contamination", fmt.Sprint(got.decisions[0].GetContamination()), "[CONTAMINATION_CORRELATED]")
	want(t, "the quote's contamination", fmt.Sprint(got.decisions[2].GetContamination()), "[CONTAMINATION_UPSTREAM]")
}

func TestShadowOutlivesTheDaemon(t *testing.T) {
	for _, err := range shadowed(t, socket(t)).failures {
		wantErr(t, err, client.ErrUnavailable)
	}
}

func TestShadowVoteMakesUpNoAnswer(t *testing.T) {
	c, _ := shadowClient(t, daemontest.Start(t).Addr)
	_, err := c.Vote(t.Context(), samples("", " "), client.Rules{})
	wantText(t, err, "no branch gave an answer")
}

func TestShadowCountsSpellingsAsTheDaemonDoes(t *testing.T) {
	c, _ := shadowClient(t, daemontest.Start(t).Addr)
	rules := client.Rules{Match: client.MatchAnswer}
	result, err := c.Vote(t.Context(), samples("7", "0.5", "1/2"), rules)
	want(t, "the vote", fmt.Sprint(result.Value, " ", result.Verdict, err), "0.5 VERDICT_COMMIT <nil>")
	result, err = c.Ask(t.Context(), client.Question{Models: []client.Model{saying("7"), saying("0.5"), saying("1/2")}, Rules: rules})
	want(t, "the ask", fmt.Sprint(result.Value, " ", result.Verdict, err), "0.5 VERDICT_COMMIT <nil>")
}

func TestShadowLetsAToolSeeTheEffectAndSaysThatAGateWouldNot(t *testing.T) {
	run, got := shadowRun(t, client.RunOptions{})
	var paid atomic.Int32
	balance := client.Tool[int, int32]{Name: "paid", Memoize: true, Func: func(ctx, int) (int32, error) { return paid.Load(), nil }}
	commits(t, client.Voted(run, client.Step[int32]{Name: "refund", Do: func(ctx ctx, b branch) (int32, error) {
		for {
			if seen, err := balance.Call(ctx, b, 0); err != nil || seen > 0 {
				b.Sampled(fmt.Sprint("response-", b.Index()))
				return seen, err
			}
			counted(&paid).Queue(b, 42)
		}
	}}), 42)
	want(t, "paid", paid.Load(), 42)
	wantErr(t, got.failures[0], client.ErrCallAfterEffect)
}

func TestShadowHidesTheFirstBranchFromSlowerOnes(t *testing.T) {
	store := stored(t, "count=|")
	run, got := shadowRun(t, client.RunOptions{Store: store})
	var paid atomic.Int32
	balance := client.Tool[int, int32]{Name: "paid", Func: func(ctx, int) (int32, error) { return paid.Load(), nil }}
	for turn, count := range []string{"||", "|||"} {
		acted := make(chan struct{})
		commits(t, client.Voted(run, textStep{Name: "q", Shared: true, Rules: unanimous, Do: func(ctx ctx, b branch) (string, error) {
			if b.Index() == 0 {
				defer close(acted)
			} else {
				<-acted
			}
			seen, _ := balance.Call(ctx, b, 0)
			put(ctx, b, "count", get(ctx, b, "count")+"|")
			counted(&paid).Queue(b, 1)
			return fresh(b, fmt.Sprint(seen, get(ctx, b, "count")))
		}}), fmt.Sprint(turn, count))
		want(t, "verdict", got.decisions[turn].GetVerdict(), pb.Verdict_VERDICT_COMMIT)
		want(t, "store", contents(t, store), "count="+count)
	}
}

func TestShadowCopiesNothingOfTheFirstBranch(t *testing.T) {
	run, _ := shadowRun(t, client.RunOptions{})
	type handle struct{ score float64 }
	original := &handle{math.NaN()}
	var given []*handle
	echo := client.Tool[*handle, *handle]{Name: "echo", Func: func(_ ctx, h *handle) (*handle, error) { return h, nil }}
	keep := client.Effect[*handle]{Name: "keep", Func: func(_ ctx, h *handle) error { given = append(given, h); return nil }}
	first := client.Given(run, client.Step[*handle]{Name: "first", Do: func(ctx, branch) (*handle, error) { return original, nil }})
	commits(t, client.Voted(run, client.Step[*handle]{Name: "q", After: after(first), Do: func(ctx ctx, b branch) (*handle, error) {
		h, err := echo.Call(ctx, b, first.In(b))
		keep.Queue(b, h)
		return h, err
	}}), original)
	want(t, "the effect got the original, once", len(given) == 1 && given[0] == original, true)
	commits(t, client.Voted(run, textStep{Name: "blank", Do: says("", "a")}), "")
}

func TestShadowReturnsTheFirstBranchsOwnError(t *testing.T) {
	run, _ := shadowRun(t, client.RunOptions{})
	busy := errors.New("busy")
	var paid atomic.Int32
	failingOnce := func(pays bool) *client.Node[string] {
		return client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
			if pays {
				counted(&paid).Queue(b, 1)
			}
			if b.Index() == 0 {
				return "", busy
			}
			return fresh(b, "a")
		}})
	}
	harmless, paying := failingOnce(false), failingOnce(true)
	want(t, "error", fails(t, harmless), busy)
	commits(t, harmless, "a")
	want(t, "error", fails(t, paying), busy)
	want(t, "the second error", fails(t, paying), busy)
	want(t, "paid", paid.Load(), 1)
}

func TestShadowStopsAtAFailedEffect(t *testing.T) {
	store := stored(t)
	run, _ := shadowRun(t, client.RunOptions{Store: store})
	declined := errors.New("declined")
	var mailed atomic.Int32
	wantErr(t, fails(t, client.Voted(run, textStep{Name: "q", Do: func(ctx ctx, b branch) (string, error) {
		client.Effect[int]{Name: "refund", Func: func(context.Context, int) error { return declined }}.Queue(b, 42)
		put(ctx, b, "refunded", "yes")
		counted(&mailed).Queue(b, 1)
		return fresh(b, "a")
	}})), declined)
	want(t, "mailed", mailed.Load(), 0)
	want(t, "store", contents(t, store), "")
}

func TestShadowTimesOutOnlyTheOtherBranches(t *testing.T) {
	run, _ := shadowRun(t, client.RunOptions{})
	var others sync.WaitGroup
	others.Add(2)
	commits(t, client.Voted(run, textStep{Name: "q", Timeout: time.Millisecond, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() > 0 {
			defer others.Done()
			<-ctx.Done()
		} else {
			others.Wait()
		}
		return "slow", ctx.Err()
	}}), "slow")
}
