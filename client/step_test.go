package client_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func TestHealthyStepsCostTheirReplicasAndNoMore(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	type quote struct {
		Item  string
		Cents int64
	}
	plan := client.Given(run, textStep{Name: "plan", Do: func(ctx, branch) (string, error) { return "tea", nil }})
	price := client.Voted(run, client.Step[quote]{Name: "price", After: after(plan, plan), Replicas: 5,
		Do: func(_ ctx, b branch) (quote, error) {
			if b.Index() == 0 {
				return fresh(b, quote{plan.In(b), 1<<60 + 1})
			}
			return fresh(b, quote{plan.In(b), 1 << 60})
		}})
	commits(t, price, quote{"tea", 1 << 60})
	commits(t, price, quote{"tea", 1 << 60})
	commits(t, plan, "tea")
	want(t, "calls", run.Calls(), 6)
}

func TestZeroValuesAreVotes(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	blank := client.Given(run, textStep{Name: "blank", Do: func(ctx, branch) (string, error) { return "", nil }})
	commits(t, client.Voted(run, client.Step[bool]{Name: "no", After: after(blank), Do: func(_ ctx, b branch) (bool, error) { return fresh(b, false) }}), false)
	commits(t, blank, "")
}

func TestKeyPicksWhatIsVotedOn(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	got, err := client.Voted(run, textStep{
		Name: "judge", Do: says("no: it broke", "Yes: it is late", "yes: it came late"), Rules: client.Rules{Match: client.MatchText},
		Key: func(answer string) string { return strings.Split(answer, ":")[0] },
	}).Commit(t.Context())
	if err != nil || got != "Yes: it is late" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestDaemonDefaultMatchAppliesToTextAlone(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{}, "--value-match=text")
	commits(t, client.Voted(run, textStep{Name: "text", Do: says("YES", "yes", "no"), Budget: 3}), "YES")
	type id struct{ ID string }
	_ = refusal(t, fails(t, client.Voted(run, client.Step[id]{Name: "id", Budget: 3, Do: func(_ ctx, b branch) (id, error) {
		return fresh(b, id{[]string{"aB", "Ab", "AB"}[b.Index()]})
	}})), pb.FindingCode_FINDING_CODE_TIE)
}

func TestEarlyCommitCancelsStragglersAndReportsThem(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	cancelled := make(chan error, 2)
	commits(t, client.Voted(run, textStep{Name: "q", Replicas: 5, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() >= 3 {
			<-ctx.Done()
			cancelled <- ctx.Err()
			return fresh(b, "cut off")
		}
		return fresh(b, "a")
	}}), "a")
	for _, id := range []string{"q#1/3", "q#1/4"} {
		wantErr(t, <-cancelled, context.Canceled)
		want(t, id, tap.branch(id).GetStatus(), pb.BranchStatus_BRANCH_STATUS_FAILED)
	}
}

func TestBrokenBranchesAreReplaced(t *testing.T) {
	for name, breakDown := range map[string]func(*testing.T) (string, error){
		"error":  func(*testing.T) (string, error) { return "wrong", errors.New("rate limit") },
		"panic":  func(*testing.T) (string, error) { panic("bug") },
		"goexit": func(*testing.T) (string, error) { runtime.Goexit(); return "", nil },
		"blank":  func(*testing.T) (string, error) { return " \n", nil },
		"hang":   func(t *testing.T) (string, error) { forever(t); return "wrong", nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run, tap := newRun(t, client.RunOptions{})
			commits(t, client.Voted(run, textStep{Name: "q", Timeout: time.Second, Do: func(_ ctx, b branch) (string, error) {
				if b.Index() < 2 {
					b.Sampled(fmt.Sprint("broken-", b.Index()))
					return breakDown(t)
				}
				return fresh(b, "right")
			}}), "right")
			want(t, "discards", fmt.Sprint(tap.sent().GetDiscard()[:2]), "[q#1/0 q#1/1]")
		})
	}
}

func TestRefusalCarriesTheBranchesFailure(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	quota := errors.New("quota")
	err := fails(t, client.Voted(run, textStep{Name: "q", Do: func(ctx, branch) (string, error) { return "", quota }}))
	wantErr(t, err, quota)
	wantErr(t, err, client.ErrBudget)
	want(t, "calls", run.Calls(), 12)
}

func TestGivenFailureIsReturnedAndMayBeRetried(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	plan := client.Given(run, textStep{Name: "plan", Do: func(_ ctx, b branch) (string, error) {
		if b.Index() == 0 {
			panic("bug")
		}
		return "go", nil
	}})
	act := client.Voted(run, textStep{Name: "act", After: after(plan), Do: says("done")})
	wantText(t, fails(t, act), "panic: bug")
	want(t, "calls", run.Calls(), 1)
	commits(t, act, "done")
}

func TestReplaysNeverCommit(t *testing.T) {
	for name, responses := range map[string]func(index int) []string{
		"one cached answer":          func(int) []string { return []string{"cached"} },
		"a fresh call, then a cache": func(i int) []string { return []string{fmt.Sprint("fresh-", i), "cached"} },
		"an id past the limit":       func(int) []string { return []string{strings.Repeat("x", 300)} },
	} {
		t.Run(name, func(t *testing.T) {
			run, _ := newRun(t, client.RunOptions{})
			_ = refusal(t, fails(t, client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
				for _, id := range responses(b.Index()) {
					b.Sampled(id)
				}
				return "refund", nil
			}})), pb.FindingCode_FINDING_CODE_CORRELATED_VOTES)
		})
	}
}

func TestNoSampleIDIsInvented(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	err := fails(t, client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) { b.Sampled(""); return "a", nil }}))
	_ = refusal(t, err, pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN)
	wantText(t, err, "Branch.Sampled")
	want(t, "calls", run.Calls(), 3)
}

func TestRunBudgetIsHardUnderConcurrentSteps(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{Budget: 20})
	var calls atomic.Int32
	var group sync.WaitGroup
	for range 10 {
		group.Go(func() {
			_, err := client.Voted(run, client.Step[int32]{Name: "noise", Do: func(_ ctx, b branch) (int32, error) { return fresh(b, calls.Add(1)) }}).Commit(t.Context())
			if !errors.Is(err, client.ErrBudget) {
				t.Errorf("error = %v", err)
			}
		})
	}
	group.Wait()
	if got := int(calls.Load()); got > 20 || got != run.Calls() {
		t.Fatalf("made %d calls and counted %d, on a budget of 20", got, run.Calls())
	}
}

func TestEscalateStopsTheStep(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{}, "--max-branches=3")
	refused := refusal(t, fails(t, client.Voted(run, textStep{Name: "q", Do: says("a", "b", "c")})), pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED)
	want(t, "verdict", refused.Decision.GetVerdict(), pb.Verdict_VERDICT_ESCALATE)
	want(t, "calls", run.Calls(), 3)
}

func TestCancelledCommitCanBeResumed(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	short, cancel := context.WithCancel(t.Context())
	node := client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
		if b.Index() < 3 {
			cancel()
			forever(t)
		}
		return fresh(b, "a")
	}})
	_, err := node.Commit(short)
	wantErr(t, err, context.Canceled)
	commits(t, node, "a")
}

func TestCloseEndsStepsInProgress(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	node := client.Voted(run, textStep{Name: "q", Do: func(ctx ctx, _ branch) (string, error) {
		run.Close()
		<-ctx.Done()
		return "", ctx.Err()
	}})
	wantErr(t, fails(t, node), client.ErrClosed)
	wantErr(t, fails(t, node), client.ErrClosed)
}

func TestMisuseIsNamedAndSparesTheRun(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	other, _ := newRun(t, client.RunOptions{})
	ok := says("a")
	first := client.Voted(run, textStep{Name: "first", Do: ok})
	var unset *client.Node[string]
	for text, step := range map[string]textStep{
		"Name must be":               {Do: ok},
		"Do is nil":                  {Name: "q"},
		"Replicas":                   {Name: "q", Do: ok, Replicas: -1},
		"negative":                   {Name: "q", Do: ok, Timeout: -1},
		"After[0]":                   {Name: "q", Do: ok, After: after(client.Voted(other, textStep{Name: "q", Do: ok}))},
		"After[1]":                   {Name: "q", Do: ok, After: after(first, unset)},
		"Require[0]":                 {Name: "q", Do: ok, Require: []string{""}},
		"Rules.Quorum":               {Name: "q", Do: ok, Rules: client.Rules{Quorum: &pb.Quorum{Seats: 3, Of: 2}}},
		"Rules.MaxFaults":            {Name: "q", Do: ok, Rules: client.Rules{MaxFaults: new(uint32(1001))}},
		"Rules.History":              {Name: "q", Do: ok, Rules: client.Rules{History: 7}},
		"cannot have a CrossCheck":   {Name: "q", Do: ok, CrossCheck: &textStep{Do: ok, CrossCheck: &textStep{}}},
		"has used 0 of 2":            {Name: "q", Do: ok, Budget: 2},
		"does not list it in After":  {Name: "q", Do: func(_ ctx, b branch) (string, error) { return first.In(b), nil }},
		"Commit inside a branch":     {Name: "q", Do: func(ctx ctx, _ branch) (string, error) { return first.Commit(ctx) }},
		"a store key must be 1 to 4": {Name: "q", Do: func(ctx ctx, b branch) (string, error) { _ = b.Store().Put(ctx, "", nil); return fresh(b, "a") }},
	} {
		wantText(t, fails(t, client.Voted(run, step)), text)
	}
	wantText(t, fails(t, client.Given(run, textStep{Name: "q", Do: ok, Shared: true})), "a given step takes no")
	commits(t, first, "a")
}

func TestValuesThatJSONWouldBlurAreRefused(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	type secret struct{ amount int }
	wantText(t, fails(t, client.Voted(run, client.Step[*secret]{Name: "q", Do: func(_ ctx, b branch) (*secret, error) { return fresh(b, &secret{b.Index()}) }})), "no exported fields")
	wantText(t, fails(t, client.Voted(run, client.Step[any]{Name: "q", Do: func(_ ctx, b branch) (any, error) { return fresh[any](b, int64(1<<60+1)) }})), "changes when it is copied")
}

func TestBranchesGetTheirOwnCopyOfAnInput(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	counts := client.Given(run, client.Step[map[string]int]{Name: "counts", Do: func(ctx, branch) (map[string]int, error) { return map[string]int{"n": 1}, nil }})
	commits(t, client.Voted(run, client.Step[int]{Name: "q", After: after(counts), Budget: 3, Do: func(_ ctx, b branch) (int, error) {
		own := counts.In(b)
		own["n"]++
		return fresh(b, own["n"])
	}}), 2)
}
