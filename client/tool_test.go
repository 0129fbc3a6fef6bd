package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const diverged = pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED

// unanimous makes a step wait for every branch, so that a test sees them all vote.
var unanimous = client.Rules{Quorum: &pb.Quorum{Seats: 1, Of: 1}}

func calling[Args, Reply any](tool client.Tool[Args, Reply], args func(index int) Args) textStep {
	return textStep{Name: "q", Rules: unanimous, Do: func(ctx ctx, b branch) (string, error) {
		_, _ = tool.Call(ctx, b, args(b.Index()))
		return fresh(b, "a")
	}}
}

func noArgs(int) struct{} { return struct{}{} }

func TestTimestampedTool(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	var clock atomic.Int32
	tool := client.Tool[struct{}, map[string]any]{Name: "order", Func: func(ctx, struct{}) (map[string]any, error) {
		return map[string]any{"lines": []any{map[string]any{"total": 40, "at": clock.Add(1)}}}, nil
	}}
	_ = refusal(t, fails(t, client.Voted(run, calling(tool, noArgs))), diverged)

	masked := tool
	masked.Volatile = []string{"at"}
	commits(t, client.Voted(run, calling(masked, noArgs)), "a")

	var calls atomic.Int32
	memoized := client.Tool[struct{}, int32]{Name: "time", Memoize: true, Func: func(ctx, struct{}) (int32, error) { return calls.Add(1), nil }}
	commits(t, client.Voted(run, calling(memoized, noArgs)), "a")
	commits(t, client.Voted(run, calling(memoized, noArgs)), "a")
	want(t, "calls in two steps", calls.Load(), 2)
}

func TestMemoizedToolIsCalledOnceAndSharesNoMemory(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	var calls atomic.Int32
	tool := client.Tool[int, []int]{Name: "list", Memoize: true, Func: func(_ ctx, n int) ([]int, error) { calls.Add(1); return []int{n}, nil }}
	commits(t, client.Voted(run, client.Step[int]{Name: "q", Replicas: 5, Rules: unanimous, Do: func(ctx ctx, b branch) (int, error) {
		one, _ := tool.Call(ctx, b, 1)
		two, _ := tool.Call(ctx, b, 2)
		one[0] += two[0]
		return fresh(b, one[0])
	}}), 3)
	want(t, "calls", calls.Load(), 2)
}

func TestMemoizedCallThatBreaksDoesNotStopTheOthers(t *testing.T) {
	for name, breakDown := range map[string]func(*testing.T) error{
		"error": func(*testing.T) error { return errors.New("busy") },
		"panic": func(*testing.T) error { panic("bug") },
		"hang":  func(t *testing.T) error { forever(t); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run, _ := newRun(t, client.RunOptions{})
			var calls atomic.Int32
			tool := client.Tool[int, string]{Name: "get", Memoize: true, Func: func(ctx, int) (string, error) {
				if calls.Add(1) == 1 {
					return "", breakDown(t)
				}
				return "a", nil
			}}
			commits(t, client.Voted(run, textStep{Name: "q", Timeout: time.Second, Do: func(ctx ctx, b branch) (string, error) {
				b.Sampled(fmt.Sprint(b.Index()))
				return tool.Call(ctx, b, 1)
			}}), "a")
		})
	}
}

func TestArgumentsAreCanonical(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	tool := client.Tool[json.RawMessage, int]{Name: "get", Volatile: []string{"call_id"}, Func: func(ctx, json.RawMessage) (int, error) { return 1, nil }}
	spellings := []string{`{"a":100,"b":"é"}`, `{ "b": "\u00e9", "a": 100.00 }`, `{"call_id":"x1","a":100.0,"b":"é"}`}
	commits(t, client.Voted(run, calling(tool, func(i int) json.RawMessage { return json.RawMessage(spellings[i]) })), "a")
	want(t, "key", tap.branch("q#1/1").GetHistory().GetObservations()[0].GetKey(), `get({"a":100,"b":"é"})`)

	long := json.RawMessage(`"` + strings.Repeat("x", 5000) + `"`)
	commits(t, client.Voted(run, calling(tool, func(int) json.RawMessage { return long })), "a")
}

func TestSwallowedToolErrorVoidsTheVote(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	var calls atomic.Int32
	tool := client.Tool[struct{}, string]{Name: "get", Func: func(ctx, struct{}) (string, error) {
		if calls.Add(1) == 1 {
			return "", errors.New("busy")
		}
		return "", nil
	}}
	commits(t, client.Voted(run, calling(tool, noArgs)), "a")
	want(t, "diverged first", tap.saw(diverged), true)
	want(t, "calls", run.Calls(), 6)
}

func TestSameWorldLetsBranchesExplore(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	step := calling(client.Tool[int, int]{Name: "page", Func: func(_ ctx, n int) (int, error) { return n, nil }}, func(i int) int { return i })
	_ = refusal(t, fails(t, client.Voted(run, step)), diverged)
	step.Rules.History = client.SameWorld
	commits(t, client.Voted(run, step), "a")
}

func TestOnlyTheBranchThatSkippedARequiredCallRunsAgain(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	verify := client.Tool[int, int]{Name: "verify", Func: func(_ ctx, n int) (int, error) { return n, nil }}
	step := calling(verify, func(i int) int { return min(i, 1) })
	step.Rules.History, step.Require = client.SameWorld, []string{verify.Key(1)}
	commits(t, client.Voted(run, step), "a")
	want(t, "discards", fmt.Sprint(tap.sent().GetDiscard()), "[q#1/0]")
	want(t, "calls", run.Calls(), 4)
}
