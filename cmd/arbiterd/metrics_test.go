package main_test

import (
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func inWorkflow(name string, req *pb.ArbitrateRequest) *pb.ArbitrateRequest {
	req.Workflow = name
	return req
}

func TestMetricsGiveTheContaminationRate(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--known-workflows=billing", "--max-workflows=2")
	for _, series := range []string{
		`arbiter_decisions_total{verdict="escalate",workflow="billing"}`, `arbiter_contaminated_decisions_total{workflow="other"}`,
		`arbiter_contamination_total{kind="causal",workflow="none"}`, `arbiter_findings_total{code="budget_exhausted"}`,
		`arbiter_remedies_total{action="review"}`, refused("internal"), "arbiter_decision_log_dropped_total",
	} {
		wantMetric(t, d, series, 0)
	}

	c := client(t, d)
	waiting := vote("yes")
	waiting.Nodes[0].Launched = 3
	for _, req := range []*pb.ArbitrateRequest{unanimous(), vote("a", "a", "a", "a", "b"), workedCase("diverged-tree"), waiting} {
		must(c.Arbitrate(deadline(t), inWorkflow("billing", req)))
	}
	post(t, d, asJSON(inWorkflow("a \"quoted\"\nname", unanimous())))
	post(t, d, asJSON(inWorkflow("one too many", unanimous())))
	entangled := inWorkflow("billing", workedCase("entangled"))
	s := must(c.ArbitrateStream(deadline(t)))
	for range 3 {
		must(exchange(s, arbiter.AsMessage(entangled)))
	}

	for series, want := range map[string]float64{
		`arbiter_decisions_total{verdict="commit",workflow="billing"}`:            2,
		`arbiter_decisions_total{verdict="reexpand",workflow="billing"}`:          1,
		`arbiter_decisions_total{verdict="escalate",workflow="billing"}`:          1,
		`arbiter_decisions_total{verdict="commit",workflow="a \"quoted\"\nname"}`: 1,
		`arbiter_decisions_total{verdict="commit",workflow="other"}`:              1,
		`arbiter_contaminated_decisions_total{workflow="billing"}`:                2,
		`arbiter_contamination_total{kind="diverged",workflow="billing"}`:         1,
		`arbiter_contamination_total{kind="causal",workflow="billing"}`:           1,
		`arbiter_findings_total{code="entangled"}`:                                1,
		`arbiter_findings_total{code="no_quorum"}`:                                0,
		`arbiter_repair_branches_total{workflow="billing"}`:                       8,
		`arbiter_remedies_total{action="await"}`:                                  1,
		`arbiter_remedies_total{action="review"}`:                                 1,
		`arbiter_decision_duration_seconds_count`:                                 9,
		`arbiter_path_spare_replicas_count`:                                       6,
		`arbiter_path_spare_replicas_bucket{le="-1"}`:                             0,
		`arbiter_open_streams`:                                                    1,
		`grpc_server_handled_total{grpc_code="OK",grpc_method="Arbitrate",grpc_service="arbiter.v1.ArbiterService",grpc_type="unary"}`:   6,
		`grpc_server_msg_received_total{grpc_method="ArbitrateStream",grpc_service="arbiter.v1.ArbiterService",grpc_type="bidi_stream"}`: 3,
	} {
		wantMetric(t, d, series, want)
	}
	if samples := must(d.Scrape()); samples["arbiter_evidence_bytes"] <= 0 || samples["go_goroutines"] <= 0 {
		t.Error("want evidence bytes and goroutines above 0")
	}
	check(t, s.CloseSend())
	wantMetric(t, d, "arbiter_open_streams", 0)
	wantMetric(t, d, "arbiter_evidence_bytes", 0)
}

func TestGivenStepsAreNoVotes(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	c := client(t, d)
	given := &pb.ArbitrateRequest{MergeNode: "g", Nodes: []*pb.Node{{Id: "g", Outcome: &pb.Node_Given{Given: &pb.Given{Value: "1"}}}}}
	for _, req := range []*pb.ArbitrateRequest{given, unanimous(), inWorkflow("", workedCase("entangled"))} {
		must(c.Arbitrate(deadline(t), req))
		must(exchange(must(c.ArbitrateStream(deadline(t))), arbiter.AsMessage(req)))
	}
	wantMetric(t, d, `arbiter_decisions_total{verdict="commit",workflow="none"}`, 4)
	wantMetric(t, d, `arbiter_votes_total{verdict="commit",workflow="none"}`, 2)
	wantMetric(t, d, `arbiter_votes_total{verdict="escalate",workflow="none"}`, 2)
	wantMetric(t, d, `arbiter_contaminated_votes_total{workflow="none"}`, 2)
}

func TestABranchsCostIsCountedOnceHoweverOftenItIsSent(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	c := client(t, d)
	s := must(c.ArbitrateStream(deadline(t)))
	for _, req := range []*pb.ArbitrateRequest{vote("yes", "yes"), unanimous()} {
		for _, branch := range req.Branches {
			branch.Tokens, branch.ModelCalls = 100, 2
		}
		must(c.Arbitrate(deadline(t), inWorkflow("calls", req)))
		must(exchange(s, arbiter.AsMessage(inWorkflow("stream", req))))
	}
	for _, workflow := range []string{"calls", "stream"} {
		wantMetric(t, d, `arbiter_branch_tokens_total{workflow="`+workflow+`"}`, 300)
		wantMetric(t, d, `arbiter_branch_model_calls_total{workflow="`+workflow+`"}`, 6)
	}
}
