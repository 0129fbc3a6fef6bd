package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const exhausted = pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED

func noise(_ ctx, b branch) (string, error) { return fresh(b, fmt.Sprint(b.Index())) }

func TestEverySpentBudgetIsOneEscalationInTheMetrics(t *testing.T) {
	daemon := daemontest.Start(t)
	for _, test := range []struct {
		step, run int
		policy    *pb.Policy
		says      string
	}{
		{step: 5, says: "the step has used 5 of 5"},
		{step: 2, says: "the step has used 0 of 2"},
		{run: 4, says: "the run has used 3 of 4"},
		{run: 2, says: "the run has used 0 of 2"},
		{policy: &pb.Policy{MaxBranches: new(uint32(4))}, says: "the step has used 3 of 4"},
	} {
		before := metric(t, daemon, "arbiter_decisions_total", `"escalate"`)
		run := runOn(t, connect(t, daemon.Addr, client.Options{Policy: test.policy}), client.RunOptions{Budget: test.run})
		err := fails(t, client.Voted(run, textStep{Name: "q", Budget: test.step, Do: noise}))
		wantErr(t, refusal(t, err, exhausted), client.ErrBudget)
		wantText(t, err, test.says)
		want(t, "escalations for "+test.says, metric(t, daemon, "arbiter_decisions_total", `"escalate"`)-before, 1)
	}
}

func TestOperatorsLimitIsLearnedAgainAfterAReconnection(t *testing.T) {
	address := socket(t)
	strict := daemontest.Start(t, "--listen="+address, "--max-branches=3")
	run := runOn(t, connect(t, address, client.Options{}), client.RunOptions{})
	commits(t, client.Voted(run, textStep{Name: "q", Do: says("a")}), "a")
	restart(t, strict)
	commits(t, client.Voted(run, textStep{Name: "q", Do: says("a")}), "a")
	commits(t, client.Voted(run, textStep{Name: "q", Do: says("a", "b", "c", "a")}), "a")
}

func TestStepsThatCannotSucceedStopAfterOneRound(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	type mail struct{ To, Body string }
	body := func(b branch) string {
		return fmt.Sprint("We are sorry, and we will send the money back to you within ", b.Index(), " days.")
	}
	send := client.Effect[mail]{Name: "send", Func: func(ctx, mail) error { t.Error("an effect ran"); return nil }}
	look := client.Tool[int, int]{Name: "look", Func: func(ctx, int) (int, error) { t.Error("a tool ran"); return 0, nil }}
	for name, test := range map[string]struct {
		step textStep
		want error
	}{
		"prose in an effect": {textStep{Do: func(_ ctx, b branch) (string, error) {
			send.Queue(b, mail{"ann", body(b)})
			return fresh(b, "sent")
		}}, client.ErrProse},
		"a call after an effect": {textStep{Do: func(ctx ctx, b branch) (string, error) {
			send.Queue(b, mail{})
			_, _ = look.Call(ctx, b, 0)
			return fresh(b, "sent")
		}}, client.ErrCallAfterEffect},
		"a blank key": {textStep{Do: noise, Key: func(string) string { return "" }}, client.ErrEmptyBallot},
	} {
		test.step.Name = name
		node := client.Voted(run, test.step)
		err := fails(t, node)
		wantErr(t, refusal(t, err, exhausted), test.want)
		want(t, "it advises a larger budget", strings.Contains(err.Error(), "BUDGET_EXHAUSTED"), false)
		want(t, "branches for "+name, node.Usage().Branches, 3)
	}
}

func TestAValueThatSaysNothingCannotCarryWrites(t *testing.T) {
	store := stored(t)
	run, _ := newRun(t, client.RunOptions{Store: store})
	wantErr(t, fails(t, client.Voted(run, client.Step[struct{}]{Name: "q", Do: func(ctx ctx, b branch) (struct{}, error) {
		put(ctx, b, "amount", fmt.Sprint(b.Index()))
		return fresh(b, struct{}{})
	}})), client.ErrEmptyBallot)
	want(t, "store", contents(t, store), "")
	// A step that is there for its effects may agree that none is called for.
	commits(t, client.Voted(run, client.Step[struct{}]{Name: "q", Do: func(_ ctx, b branch) (struct{}, error) { return fresh(b, struct{}{}) }}), struct{}{})
}

func TestSharedProseDoesNotStopARepair(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	type refund struct {
		Cents int
		Terms string
	}
	terms := strings.Repeat("Refunds take five working days. ", 3)
	commits(t, client.Voted(run, client.Step[refund]{Name: "q", Do: func(_ ctx, b branch) (refund, error) {
		return fresh(b, refund{min(b.Index(), 2), terms})
	}}), refund{2, terms})
}
