package main_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const floors = `
workflows:
  default:
    floor: {max_faults: 1}
  refunds:
    policy: {max_faults: 3}
    floor: {max_faults: 2}
  drafts: {}
`

// unguarded tries to have one branch commit alone.
func unguarded(workflow string) *pb.ArbitrateRequest {
	req := inWorkflow(workflow, vote("yes"))
	req.Policy = &pb.Policy{MaxFaults: new(uint32(0))}
	return req
}

func wantRequired(t *testing.T, decision *pb.Decision, replicas uint32, raised ...string) {
	t.Helper()
	if decision.GetPath().GetRequired() != replicas || !slices.Equal(decision.Raised, raised) {
		t.Errorf("got %v; want %d replicas required, and %q raised", decision, replicas, raised)
	}
}

func TestAWeakerRequestOrNodeIsRaisedToItsWorkflowsFloor(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--config", writeFile(t, floors), "--max-workflows=0")
	const raised = `arbiter_floor_raised_total{setting="max_faults",workflow="refunds"}`
	wantMetric(t, d, raised, 0)
	wantMetric(t, d, `arbiter_votes_total{verdict="escalate",workflow="drafts"}`, 0)

	c := client(t, d)
	call := func(req *pb.ArbitrateRequest) *pb.Decision { return must(c.Arbitrate(deadline(t), req)).Decision }
	weakNode := inWorkflow("refunds", vote("yes"))
	weakNode.Nodes[0].MaxFaults = new(uint32(0))
	for _, req := range []*pb.ArbitrateRequest{unguarded("refunds"), weakNode} {
		wantRequired(t, call(req), 5, "max_faults")
		wantRequired(t, must(exchange(must(c.ArbitrateStream(deadline(t))), arbiter.AsMessage(req))).Decisions[0], 5, "max_faults")
		overHTTP := &pb.ArbitrateResponse{}
		check(t, protojson.Unmarshal(post(t, d, asJSON(req)).body, overHTTP))
		wantRequired(t, overHTTP.Decision, 5, "max_faults")
	}
	wantRequired(t, call(inWorkflow("refunds", vote("yes"))), 7)
	wantRequired(t, call(unguarded("unlisted")), 3, "max_faults")
	wantRequired(t, call(unguarded("")), 3, "max_faults")
	wantRequired(t, call(unguarded("drafts")), 1)
	wantMetric(t, d, raised, 6)
}

func TestAStreamKeepsItsFloorAndABadReloadKeepsTheLastGoodOne(t *testing.T) {
	t.Parallel()
	file := writeFile(t, floors)
	d := daemontest.Start(t, "--config", file)
	c := client(t, d)
	s := must(c.ArbitrateStream(deadline(t)))
	wantRequired(t, must(exchange(s, arbiter.AsMessage(unguarded("refunds")))).Decisions[0], 5, "max_faults")

	const failing = `arbiter_reload_failing{source="config"}`
	replaceFile(t, file, "workflows:\n  refunds:\n    flor: {max_faults: 0}\n")
	wantMetric(t, d, failing, 1)
	wantMetric(t, d, `arbiter_reload_failures_total{source="config"}`, 1)
	waitForLog(t, d, file+":3")
	wantRequired(t, must(c.Arbitrate(deadline(t), unguarded("refunds"))).Decision, 5, "max_faults")
	wantNoStart(t, file+":3", "--config", file)

	replaceFile(t, file, "workflows:\n  refunds: {floor: {max_faults: 1}}\n  added: {}\n")
	wantMetric(t, d, failing, 0)
	wantMetric(t, d, `arbiter_decisions_total{verdict="escalate",workflow="added"}`, 0)
	wantRequired(t, must(c.Arbitrate(deadline(t), unguarded("refunds"))).Decision, 3, "max_faults")
	wantRequired(t, must(exchange(s, askAgain)).Decisions[0], 5, "max_faults")
}

func TestTheDecisionLogHoldsEnoughToDecideAgainWithoutTheFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "decisions.jsonl")
	d := daemontest.Start(t, "--config", writeFile(t, floors), "--decision-log", path)
	for _, req := range []*pb.ArbitrateRequest{unguarded("refunds"), inWorkflow("refunds", vote("yes"))} {
		must(client(t, d).Arbitrate(deadline(t), req))
		must(exchange(must(client(t, d).ArbitrateStream(deadline(t))), arbiter.AsMessage(req)))
	}
	check(t, d.Stop())

	records := slices.DeleteFunc(readLog(t, path), func(r *decisionlog.Record) bool { return r.Kind == decisionlog.KindEnd })
	if len(records) != 4 {
		t.Fatalf("got %d records", len(records))
	}
	for _, record := range records {
		rules, msg := must(must(arbiter.New(nil, evidence.DefaultLimits())).With(record.Policy, record.Floor)), record.Message
		if msg == nil {
			msg = arbiter.AsMessage(record.Request)
		}
		again := must(rules.NewSession().Apply(deadline(t), msg))[0]
		if again.DecisionId = record.Decisions[0].DecisionId; !proto.Equal(again, record.Decisions[0]) {
			t.Errorf("got %v; the log has %v", again, record.Decisions[0])
		}
	}
}

func TestATokenCannotPickAWorkflowBeyondItsOwn(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--config", writeFile(t, floors), "--token-file", writeFile(t, "plain\nlimited name=shop workflows=refunds,returns\n"))
	c := client(t, d)
	for _, try := range []struct {
		token, workflow string
		want            codes.Code
	}{
		{"plain", "drafts", codes.OK}, {"limited", "refunds", codes.OK}, {"limited", "returns", codes.OK},
		{"limited", "drafts", codes.PermissionDenied}, {"limited", "", codes.PermissionDenied}, {"limited", "Refunds", codes.PermissionDenied},
	} {
		req := unguarded(try.workflow)
		_, err := c.Arbitrate(withToken(t, try.token), req)
		wantStatus(t, err, try.want, "")
		_, err = exchange(must(c.ArbitrateStream(withToken(t, try.token))), arbiter.AsMessage(req))
		wantStatus(t, err, try.want, "")
		if r := post(t, d, asJSON(req), "Authorization", "Bearer "+try.token); (r.code == http.StatusForbidden) != (try.want != codes.OK) {
			t.Errorf("%+v: HTTP status %d", try, r.code)
		}
	}
	wantMetric(t, d, refused("forbidden"), 9)
	waitForLog(t, d, `"reason":"forbidden","field":"workflow","caller":"shop"`)

	s := must(c.ArbitrateStream(withToken(t, "limited")))
	must(exchange(s, arbiter.AsMessage(unguarded("refunds"))))
	_, err := exchange(s, arbiter.AsMessage(unguarded("drafts")))
	wantInvalid(t, err, "workflow")
}

func TestTheRunAndTheCallerReachBothLogs(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "decisions.jsonl")
	d := daemontest.Start(t, "--decision-log", path, "--token-file", writeFile(t, "s3cret name=shop"))
	c, req := client(t, d), inWorkflow("refunds", vote("a", "b"))
	req.RunId = "run-7"
	must(c.Arbitrate(withToken(t, "s3cret"), req))
	s := must(c.ArbitrateStream(withToken(t, "s3cret")))
	must(exchange(s, arbiter.AsMessage(req)))
	must(exchange(s, askAgain))
	if page := string(get(t, d.AdminAddr, "/metrics").body); strings.Contains(page, "run-7") {
		t.Error("a run id is a label")
	}
	check(t, d.Stop())

	var got []string
	for _, line := range logged(t, d, "decision") {
		got = append(got, fmt.Sprint(line["workflow"], " ", line["run_id"], " ", line["caller"]))
	}
	for _, record := range readLog(t, path)[:3] {
		got = append(got, fmt.Sprint(record.Workflow, " ", record.RunID, " ", record.Caller))
	}
	if !slices.Equal(got, slices.Repeat([]string{"refunds run-7 shop"}, 6)) {
		t.Errorf("got %q", got)
	}
}
