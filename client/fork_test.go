package client_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
)

func TestStatesThatFormNoTreeFailTheirBranchAndSpareTheRun(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	forking := func(state, parent string) *client.Node[string] {
		return client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
			b.ForkedFrom(state, parent)
			return fresh(b, "a")
		}})
	}
	commits(t, forking("b", "a"), "a")
	wantText(t, fails(t, forking("b", "x")), `cannot come from both "a" and "x"`)
	wantText(t, fails(t, forking("a", "b")), "which comes from it")
	wantText(t, fails(t, forking("", "b")), "the state of a fork must be")
	commits(t, forking("b", ""), "a")
	want(t, "streams", tap.streams, 1)
}

func TestBranchesThatNameNoStateAreGivenNone(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	commits(t, client.Voted(run, textStep{Name: "q", Do: func(ctx ctx, b branch) (string, error) {
		return says("a", "b", "c", "a"+b.FromState())(ctx, b)
	}}), "a")
}

func TestFastBranchesFromAStaleStateDoNotOutrunTheRest(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	commits(t, client.Voted(run, textStep{Name: "q", Replicas: 8, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() < 5 {
			b.ForkedFrom("stale", "root")
			return fresh(b, "stale")
		}
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
		b.ForkedFrom("new", "root")
		return fresh(b, "new")
	}}), "new")
}

func TestFastBranchesThatReadTooEarlyDoNotOutrunTheRest(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	allHaveRead := meet(8)
	commits(t, client.Voted(run, textStep{Name: "q", Replicas: 8, Do: func(c ctx, b branch) (string, error) {
		search := client.Tool[int, bool]{Name: "search", Func: func(ctx, int) (bool, error) { return b.Index() >= 5, nil }}
		isFull, _ := search.Call(c, b, 1)
		if b.Index() < 8 {
			if allHaveRead(); isFull {
				<-c.Done()
			}
		}
		return fresh(b, strconv.FormatBool(isFull))
	}}), "true")
}
