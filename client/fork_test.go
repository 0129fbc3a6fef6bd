package client_test

import (
	"testing"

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
