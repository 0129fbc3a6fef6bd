package main_test

import (
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/ctl/replay"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const correlated = pb.Contamination_CONTAMINATION_CORRELATED

// totals are a workflow's counts of steps and cost.
type totals struct{ steps, contaminated, escalated, tokens, modelCalls, lostToCopies float64 }

func wantTotals(t *testing.T, d *daemontest.Daemon, workflow string, want totals) {
	t.Helper()
	samples, label := must(d.Scrape()), `workflow="`+workflow+`"}`
	got := totals{
		samples["arbiter_steps_total{"+label], samples["arbiter_contaminated_steps_total{"+label], samples["arbiter_escalated_steps_total{"+label],
		samples["arbiter_branch_tokens_total{"+label], samples["arbiter_branch_model_calls_total{"+label],
		samples[`arbiter_lost_tokens_total{kind="correlated",`+label],
	}
	if got != want {
		t.Errorf("%s: got %+v; want %+v", workflow, got, want)
	}
}

// repairedStep returns the requests of one step whose branches cost 100 tokens each. Its first three branches are copies
// of one sample. The second request discards those that the rules name, and adds three fresh ones.
func repairedStep(t *testing.T, c pb.ArbiterServiceClient, workflow string) (void, repaired *pb.ArbitrateRequest, discard []string) {
	repaired = vote("yes", "yes", "yes", "yes", "yes", "yes")
	for i, branch := range repaired.Branches {
		if branch.Tokens, branch.ModelCalls = 100, 1; i < 3 {
			branch.SampleId = "cached"
		}
	}
	void = proto.CloneOf(repaired)
	void.Branches = void.Branches[:3]
	discard = must(c.Arbitrate(deadline(t), void)).Decision.Remedies[0].Discard
	for _, branch := range repaired.Branches {
		if slices.Contains(discard, branch.Id) {
			branch.Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED
		}
	}
	if len(discard) == 0 {
		t.Fatal("the copies were not to be discarded")
	}
	return inWorkflow(workflow, void), inWorkflow(workflow, repaired), discard
}

func TestARepairedStepCountsOnceWithoutReports(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	c := client(t, d)
	void, repaired, discard := repairedStep(t, c, "calls")
	must(c.Arbitrate(deadline(t), void))
	must(c.Arbitrate(deadline(t), repaired))

	s := must(c.ArbitrateStream(deadline(t)))
	for range 2 {
		must(exchange(s, arbiter.AsMessage(inWorkflow("stream", void))))
	}
	wantStreamCommit(t, s, &pb.ArbitrateStreamRequest{Discard: discard, Branches: repaired.Branches[3:], Decide: []string{"q"}})
	// A report that comes without reports_steps finds its step counted.
	must(exchange(s, &pb.ArbitrateStreamRequest{Reports: []*pb.StepReport{{NodeId: "q", Tokens: 600}}}))

	for _, workflow := range []string{"calls", "stream"} {
		wantTotals(t, d, workflow, totals{steps: 1, contaminated: 1, tokens: 600, modelCalls: 6, lostToCopies: 100 * float64(len(discard))})
	}
}

func TestReportsAloneCountForACallerThatSendsThem(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP)
	c := client(t, d)
	void, repaired, _ := repairedStep(t, c, "w")
	// Each stream after the first stands for a reconnection.
	for _, req := range []*pb.ArbitrateRequest{void, void, repaired} {
		req.ReportsSteps = true
		must(c.Arbitrate(deadline(t), req))
		must(exchange(must(c.ArbitrateStream(deadline(t))), arbiter.AsMessage(req)))
	}
	wantTotals(t, d, "w", totals{})

	report := func(r *pb.StepReport) *pb.ArbitrateRequest {
		return &pb.ArbitrateRequest{Workflow: "w", ReportsSteps: true, Reports: []*pb.StepReport{r}}
	}
	must(exchange(must(c.ArbitrateStream(deadline(t))), arbiter.AsMessage(report(&pb.StepReport{
		NodeId: "q", Verdict: pb.Verdict_VERDICT_COMMIT, Tokens: 700, ModelCalls: 7, Losses: []*pb.Loss{{Kind: correlated, Tokens: 200}},
		Contamination: []pb.Contamination{correlated, pb.Contamination_CONTAMINATION_UPSTREAM, correlated},
	}))))
	must(c.Arbitrate(deadline(t), report(&pb.StepReport{NodeId: "r", Verdict: pb.Verdict_VERDICT_ESCALATE, Tokens: 30, ModelCalls: 3})))
	post(t, d, asJSON(report(&pb.StepReport{NodeId: "summary", CostOnly: true, Tokens: 4, ModelCalls: 1})))
	wantTotals(t, d, "w", totals{steps: 2, contaminated: 1, escalated: 1, tokens: 734, modelCalls: 11, lostToCopies: 200})
	wantMetric(t, d, `arbiter_step_contamination_total{kind="correlated",workflow="w"}`, 1)
}

func TestPlansAndReportsAloneAreAnsweredLoggedAndReplayed(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "decisions.jsonl")
	d := daemontest.Start(t, withHTTP, "--max-faults=2", "--decision-log="+log)
	c := client(t, d)
	plan := &pb.ArbitrateRequest{Plans: []*pb.Node{{Id: "q"}}}
	report := &pb.ArbitrateRequest{Reports: []*pb.StepReport{{NodeId: "q"}}}
	want := &pb.ArbitrateResponse{Terms: []*pb.Terms{{NodeId: "q", FewestSeats: 5, MaxBranches: 20}}}

	overHTTP := &pb.ArbitrateResponse{}
	check(t, protojson.Unmarshal(post(t, d, asJSON(plan)).body, overHTTP))
	s := must(c.ArbitrateStream(deadline(t)))
	onStream := &pb.ArbitrateResponse{Terms: must(exchange(s, arbiter.AsMessage(plan))).Terms}
	for _, got := range []*pb.ArbitrateResponse{must(c.Arbitrate(deadline(t), plan)), overHTTP, onStream} {
		if !proto.Equal(got, want) {
			t.Errorf("got %v; want %v", got, want)
		}
	}
	must(exchange(s, arbiter.AsMessage(unanimous())))
	must(exchange(s, arbiter.AsMessage(report)))
	if got := must(c.Arbitrate(deadline(t), report)); proto.Size(got) > 0 {
		t.Errorf("a report got %v", got)
	}
	check(t, d.Stop())

	again := replay.New(nil)
	for _, record := range readLog(t, log) {
		must(again.Apply(t.Context(), record))
	}
	if got := again.Totals.String(); got != "Replayed 1 decision from 3 calls and 1 stream: 0 would change.\n" {
		t.Error(got)
	}
}

func TestADraftIsNoVoteAndNoStep(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	s := must(client(t, d).ArbitrateStream(deadline(t)))
	req := workedCase("three-lanes")
	for _, branch := range req.Branches {
		branch.ModelCalls = 1
	}
	message := arbiter.AsMessage(inWorkflow("w", req))
	message.Decide = []string{"summary", "decide"}
	must(exchange(s, message))
	wantTotals(t, d, "w", totals{steps: 1, modelCalls: 6})
	wantMetric(t, d, `arbiter_votes_total{verdict="provisional",workflow="w"}`, 0)
}
