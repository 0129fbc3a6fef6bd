package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// counted is an effect that adds its argument to total.
func counted(total *atomic.Int32) client.Effect[int32] {
	return client.Effect[int32]{Name: "add", Func: func(_ ctx, n int32) error { total.Add(n); return nil }}
}

func TestEffectRunsOnceHoweverManyAsk(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	var paid atomic.Int32
	pay := client.Voted(run, textStep{Name: "pay", Do: func(_ ctx, b branch) (string, error) {
		counted(&paid).Queue(b, 40)
		return fresh(b, "paid")
	}})
	var group sync.WaitGroup
	for range 8 {
		next := client.Voted(run, client.Step[int32]{Name: "next", After: after(pay), Do: func(_ ctx, b branch) (int32, error) { return fresh(b, paid.Load()) }})
		group.Go(func() {
			if seen, err := next.Commit(t.Context()); err != nil || seen != 40 {
				t.Errorf("a later step saw %d paid, %v", seen, err)
			}
		})
		group.Go(func() {
			if _, err := pay.Commit(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	want(t, "paid", paid.Load(), 40)
}

func TestEffectArgumentsAreVotedOn(t *testing.T) {
	for _, match := range []pb.ValueMatch{client.MatchExact, client.MatchText, client.MatchJSON} {
		run, _ := newRun(t, client.RunOptions{})
		var paid atomic.Int32
		paying := func(amounts ...int32) textStep {
			return textStep{Name: "pay", Budget: 3, Rules: client.Rules{Match: match}, Do: func(_ ctx, b branch) (string, error) {
				counted(&paid).Queue(b, amounts[b.Index()])
				return fresh(b, `"paid"`)
			}}
		}
		_ = refusal(t, fails(t, client.Voted(run, paying(1, 2, 3))), pb.FindingCode_FINDING_CODE_TIE)
		want(t, "paid with no COMMIT", paid.Load(), 0)
		commits(t, client.Voted(run, paying(4000, 40, 40)), `"paid"`)
		want(t, "paid", paid.Load(), 40)
	}
}

func TestVolatileEffectArgumentsDoNotSplitTheVote(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	var notes []string
	refund := client.Effect[map[string]string]{Name: "refund", Volatile: []string{"note"}, Func: func(_ ctx, args map[string]string) error {
		notes = append(notes, args["note"][:6])
		return nil
	}}
	commits(t, client.Voted(run, textStep{Name: "pay", Budget: 3, Do: func(_ ctx, b branch) (string, error) {
		refund.Queue(b, map[string]string{"order": "7", "note": fmt.Sprint("sorry ", b.Index())})
		return fresh(b, "paid")
	}}), "paid")
	want(t, "notes", fmt.Sprintf("%q", notes), `["sorry "]`)
}

func TestFailedEffectIsNeverRepeated(t *testing.T) {
	for text, breakDown := range map[string]func() error{
		"declined":   func() error { return errors.New("declined") },
		"panic: bug": func() error { panic("bug") },
	} {
		run, _ := newRun(t, client.RunOptions{})
		var tries, later atomic.Int32
		refund := client.Effect[int]{Name: "refund", Func: func(ctx, int) error { tries.Add(1); return breakDown() }}
		pay := client.Voted(run, textStep{Name: "pay", Do: func(_ ctx, b branch) (string, error) {
			refund.Queue(b, 40)
			counted(&later).Queue(b, 1)
			return fresh(b, "paid")
		}})
		for _, node := range []*client.Node[string]{pay, pay, client.Voted(run, textStep{Name: "next", After: after(pay), Do: says("a")})} {
			err := fails(t, node)
			wantText(t, err, text)
			if failure, ok := errors.AsType[*client.EffectError](err); !ok || failure.Effect != "refund" {
				t.Fatalf("error = %v", err)
			}
		}
		want(t, "tries", tries.Load(), 1)
		want(t, "later effects", later.Load(), 0)
	}
}

func TestEffectsResumeAfterCancellation(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	short, cancel := context.WithCancel(t.Context())
	var total atomic.Int32
	stop := client.Effect[int]{Name: "stop", Func: func(ctx, int) error { cancel(); return nil }}
	node := client.Given(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
		counted(&total).Queue(b, 1)
		stop.Queue(b, 0)
		counted(&total).Queue(b, 10)
		return "a", nil
	}})
	_, err := node.Commit(short)
	wantErr(t, err, context.Canceled)
	want(t, "total", total.Load(), 1)
	commits(t, node, "a")
	want(t, "total", total.Load(), 11)
}

func TestAnEffectsKeyIsTheSameWhenTheTaskIsRunAgain(t *testing.T) {
	address := daemontest.Start(t).Addr
	keysOf := func(options client.Options, runID string, vouched bool) string {
		var keys []string
		pay := client.Effect[int]{Name: "pay", Func: func(ctx ctx, _ int) error { keys = append(keys, client.IdempotencyKey(ctx)); return nil }}
		run := runOn(t, connect(t, address, options), client.RunOptions{ID: runID})
		for range 2 {
			step := client.Voted(run, textStep{Name: "act", Do: func(_ ctx, b branch) (string, error) {
				b.Target(client.Target{Name: "to", Vouched: vouched})
				pay.Queue(b, 1)
				pay.Queue(b, 1)
				return fresh(b, "paid")
			}})
			if _, err := step.Commit(t.Context()); err != nil {
				_, err = step.Approve(t.Context(), step.Proposals()[0])
				want(t, "approving", err, nil)
			}
		}
		return strings.Join(keys, ",")
	}
	const keys = "ticket-7/act#1/0,ticket-7/act#1/1,ticket-7/act#2/0,ticket-7/act#2/1"
	want(t, "committed", keysOf(client.Options{}, "ticket-7", true), keys)
	want(t, "approved", keysOf(client.Options{}, "ticket-7", false), keys)
	want(t, "in shadow mode", keysOf(client.Options{Shadow: func(*pb.Decision, error) {}}, "ticket-7", true), keys)
	want(t, "with no id", keysOf(client.Options{}, "", true), ",,,")
}
