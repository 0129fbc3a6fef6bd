package client_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestApprovedProposalRunsOnceAndTheRunGoesOn(t *testing.T) {
	for _, shared := range []bool{false, true} {
		address, store := socket(t), stored(t)
		daemon := daemontest.Start(t, "--listen="+address)
		run := runOn(t, connect(t, address, client.Options{}), client.RunOptions{Store: store})
		var paid atomic.Int32
		order := client.Voted(run, textStep{Name: "order", Do: says("A7")})
		pay := client.Voted(run, textStep{Name: "pay", After: after(order), Budget: 3, Shared: shared, Rules: unanimous, Do: func(ctx ctx, b branch) (string, error) {
			amount := []int32{42, 4200, 4200}[b.Index()]
			put(ctx, b, "paid", fmt.Sprint(amount))
			counted(&paid).Queue(b, amount)
			return fresh(b, fmt.Sprint(amount))
		}})
		receipt := client.Voted(run, textStep{Name: "receipt", After: after(pay), Do: echo(pay)})
		want(t, "proposals before the vote", len(pay.Proposals()), 0)
		want(t, "refused step", refusal(t, fails(t, receipt), pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED).Node, "pay#1")

		proposals := pay.Proposals()
		want(t, "proposals", len(proposals), 2)
		want(t, "the commonest", fmt.Sprintf("%s %d %s", proposals[0].Value, proposals[0].Branches, proposals[0].Effects), "4200 2 [{add 4200}]")
		_, err := pay.Approve(t.Context(), client.Proposal[string]{Value: "1"})
		wantText(t, err, "not one of its current Proposals")

		proposals[1].Effects[0].Args[0] = '9'
		for range 2 {
			value, err := pay.Approve(t.Context(), proposals[1])
			want(t, "approved", fmt.Sprint(value, err), "42<nil>")
		}
		_, err = pay.Approve(t.Context(), proposals[0])
		wantText(t, err, "not waiting for a review")
		restart(t, daemon)
		commits(t, receipt, "at 42")
		commits(t, pay, "42")
		want(t, "paid", paid.Load(), 42)
		want(t, "store", contents(t, store), "paid=42")
	}
}

func TestReviewerSeesTheTargetThatHeldTheStep(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	target := client.Target{Name: "pay.to", Value: "DE89\xff", Origin: "an email"}
	step := textStep{Name: "pay", Do: func(_ ctx, b branch) (string, error) {
		b.Target(target)
		return fresh(b, "paid")
	}}
	pay := client.Voted(run, step)
	err := fails(t, pay)
	wantText(t, refusal(t, err, pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET), "an email")
	want(t, "target", pay.Proposals()[0].Targets[0], target)
	_, err = pay.Approve(t.Context(), pay.Proposals()[0])
	want(t, "error", err, nil)

	wantText(t, fails(t, client.Given(run, step)), "declare it with Voted")
	target.Name = ""
	wantText(t, fails(t, client.Voted(run, step)), "Target.Name")
}
