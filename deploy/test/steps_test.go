package test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
)

// orchestrator runs steps on the Go client, and keeps its own count of what their branches cost.
type orchestrator struct {
	*client.Run
	modelCalls atomic.Int64
}

const tokensPerCall = 100

// vote runs a step to its commit. If it is cached, its first three branches get one reply, and it needs a repair.
func (o *orchestrator) vote(t *testing.T, name string, cached bool) {
	var started atomic.Int64
	allStarted := make(chan struct{})
	_, err := client.Voted(o.Run, client.Step[string]{
		Name: name,
		Do: func(_ context.Context, b *client.Branch) (string, error) {
			// No branch of the first round may be cancelled before it has called its model.
			if started.Add(1) == 3 {
				close(allStarted)
			}
			id := fmt.Sprint("reply-number-", o.modelCalls.Add(1))
			if cached && b.Index() < 3 {
				id = "cached-reply-of-" + name
			}
			err := b.Record(client.Sample{ID: id, Tokens: tokensPerCall})
			<-allStarted
			return "yes", err
		},
	}).Commit(t.Context())
	must(t, err)
}

func TestTheContaminationRateIsTheTrueShareOfSteps(t *testing.T) {
	t.Parallel()
	manifests, err := helm(`{gateway: {enabled: true}, extraArgs: ["--known-workflows=always,quarter,map"]}`,
		"--set-file", "config=../examples/gateway/arbiter.yaml")
	must(t, err)
	p := startPod(t, manifests, shortTempDir(t), refunding)
	watcher := watch(t, p)
	want := func(workflow string, steps, contaminated float64) {
		t.Helper()
		watcher.await(t, map[string]float64{fmt.Sprintf("arbiter_steps_total{workflow=%q}", workflow): steps})
		watcher.await(t, map[string]float64{
			fmt.Sprintf("workflow:arbiter_contaminated_steps:ratio_rate5m{workflow=%q}", workflow): contaminated / steps,
			panelQueries(t, workflow)["Contamination rate"][0]:                                     contaminated / steps,
		})
	}

	for workflow, traffic := range map[string]struct{ steps, cached int }{"always": {6, 6}, "quarter": {12, 3}, "map": {500, 0}} {
		o := &orchestrator{Run: openShop(t, p, workflow).arbiter.NewRun(client.RunOptions{})}
		for i := range traffic.steps {
			o.vote(t, fmt.Sprint("step-", i), i < traffic.cached)
		}
		o.Close()
		want(workflow, float64(traffic.steps), float64(traffic.cached))
		watcher.await(t, map[string]float64{
			fmt.Sprintf("arbiter_branch_model_calls_total{workflow=%q}", workflow): float64(o.modelCalls.Load()),
			// Of three copies of a reply, one keeps its vote.
			fmt.Sprintf(`arbiter_lost_tokens_total{workflow=%q,kind="correlated"}`, workflow): float64(2 * tokensPerCall * traffic.cached),
		})
	}

	// The retry of a held turn is the same step.
	for _, message := range []string{namesTheAccount, namesTheAccount, namesTheAccount, namesNoAccount, namesNoAccount} {
		p.turn(t, message)
	}
	want("refunds", 4, 1)
	watcher.await(t, map[string]float64{"all:arbiter_contaminated_steps:ratio_rate5m": 10.0 / 522})
}
