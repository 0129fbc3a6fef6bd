package client_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func echo(of *client.Node[string]) func(ctx, branch) (string, error) {
	return func(_ ctx, b branch) (string, error) { return fresh(b, "at "+of.In(b)) }
}

func TestWeakAncestorIsRepairedBeforeItIsUsed(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	price := client.Voted(run, textStep{Name: "price", Replicas: 1, Do: says("90", "120")})
	commits(t, client.Voted(run, textStep{Name: "quote", After: after(price), Replicas: 5, Do: echo(price)}), "at 120")
	want(t, "calls", run.Calls(), 3+5)
}

func TestRefusedAncestorStopsItsDescendants(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	price := client.Voted(run, textStep{Name: "price", Budget: 3, Do: says("1", "2", "3")})
	err := fails(t, client.Voted(run, textStep{Name: "quote", After: after(price), Do: echo(price)}))
	want(t, "refused node", refusal(t, err, pb.FindingCode_FINDING_CODE_TIE).Node, "price#1")
	want(t, "calls", run.Calls(), 3)
}

// overturning returns a run, and a function that swaps its daemon, which trusts one replica, for one that wants three.
func overturning(t *testing.T, options client.RunOptions) (*client.Run, *wire, func()) {
	address, tap := socket(t), &wire{}
	lax := daemontest.Start(t, "--listen="+address, "--max-faults=0")
	return runOn(t, connect(t, address, tap.options()), options), tap, func() { restart(t, lax) }
}

func TestUnsettledAncestorGetsReplicasAndOnlyThePoisonedRunAgain(t *testing.T) {
	run, tap, tighten := overturning(t, client.RunOptions{OnOverturn: func(d *pb.Decision) { t.Errorf("told of %v, whose value nobody had", d) }})
	price := client.Voted(run, textStep{Name: "price", Replicas: 1, Do: says("90", "120")})
	note := client.Given(run, textStep{Name: "note", After: after(price), Do: func(_ ctx, b branch) (string, error) { return "at " + price.In(b), nil }})
	tax := client.Voted(run, textStep{Name: "tax", Do: says("7")})
	met := meet(3)
	quote := client.Voted(run, textStep{Name: "quote", After: after(note, tax), Do: func(_ ctx, b branch) (string, error) {
		if b.Index() == 0 {
			tighten()
		}
		if b.Index() < 3 {
			met()
		}
		return fresh(b, note.In(b)+" plus "+tax.In(b))
	}})
	commits(t, quote, "at 120 plus 7")
	want(t, "discards", fmt.Sprint(tap.sent().GetDiscard()), "[quote#1/0 quote#1/1 quote#1/2]")
	want(t, "calls", run.Calls(), 3+2+3+6)
}

func TestOverturnOfAReturnedValue(t *testing.T) {
	for _, later := range []string{"90", "120"} {
		t.Run("the new replicas say "+later, func(t *testing.T) {
			var told []string
			var charges atomic.Int32
			charge := counted(&charges)
			run, _, tighten := overturning(t, client.RunOptions{OnOverturn: func(d *pb.Decision) { told = append(told, d.GetNodeId()) }})
			price := client.Voted(run, textStep{Name: "price", Replicas: 1, Do: func(ctx ctx, b branch) (string, error) {
				charge.Queue(b, 1)
				return says("90", later)(ctx, b)
			}})
			commits(t, price, "90")
			tighten()

			quote := client.Voted(run, textStep{Name: "quote", After: after(price), Do: echo(price)})
			if later == "90" {
				commits(t, quote, "at 90")
			} else {
				wantErr(t, fails(t, quote), client.ErrOverturned)
				wantErr(t, fails(t, price), client.ErrOverturned)
			}
			want(t, "told", fmt.Sprint(told), "[price#1]")
			want(t, "charges", charges.Load(), 1)
		})
	}
}

func TestCrossCheck(t *testing.T) {
	noIDs := func(answers ...string) func(ctx, branch) (string, error) {
		return func(_ ctx, b branch) (string, error) { return answers[min(b.Index()/3, len(answers)-1)], nil }
	}
	t.Run("lifts a provisional vote, and its effects are dropped", func(t *testing.T) {
		run, _ := newRun(t, client.RunOptions{})
		var charges atomic.Int32
		charging := func(do func(ctx, branch) (string, error)) func(ctx, branch) (string, error) {
			return func(ctx ctx, b branch) (string, error) { counted(&charges).Queue(b, 1); return do(ctx, b) }
		}
		commits(t, client.Voted(run, textStep{Name: "q", Do: charging(noIDs("a")), CrossCheck: &textStep{Do: charging(says("a"))}}), "a")
		want(t, "charges", charges.Load(), 1)
	})
	t.Run("sends a contradicted vote back", func(t *testing.T) {
		run, tap := newRun(t, client.RunOptions{})
		commits(t, client.Voted(run, textStep{Name: "q", Do: noIDs("wrong", "right"), CrossCheck: &textStep{Do: says("right")}}), "right")
		want(t, "failed first", tap.saw(pb.FindingCode_FINDING_CODE_CROSS_CHECK_FAILED), true)
	})
	t.Run("that is itself unproven lifts nothing", func(t *testing.T) {
		run, _ := newRun(t, client.RunOptions{})
		err := fails(t, client.Voted(run, textStep{Name: "q", Do: noIDs("a"), CrossCheck: &textStep{Do: noIDs("a")}}))
		want(t, "refused node", refusal(t, err, pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN).Node, "q#1")
	})
	t.Run("answers an enforced check", func(t *testing.T) {
		options := client.Options{Policy: &pb.Policy{Enforce: []pb.FindingCode{pb.FindingCode_FINDING_CODE_THIN_ANCESTOR}}}
		run := runOn(t, connect(t, daemontest.Start(t).Addr, options), client.RunOptions{})
		price := client.Voted(run, textStep{Name: "price", Do: says("90")})
		quote := textStep{Name: "quote", After: after(price), Replicas: 5, Do: echo(price)}
		_ = refusal(t, fails(t, client.Voted(run, quote)), pb.FindingCode_FINDING_CODE_THIN_ANCESTOR)
		quote.CrossCheck = &textStep{Name: "recompute", Do: says("at 90")}
		commits(t, client.Voted(run, quote), "at 90")
	})
	t.Run("is not run for a healthy vote", func(t *testing.T) {
		run, _ := newRun(t, client.RunOptions{})
		commits(t, client.Voted(run, textStep{Name: "q", Do: says("a"), CrossCheck: &textStep{Do: says("b")}}), "a")
		want(t, "calls", run.Calls(), 3)
	})
}
