package main_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/merge-arbiter/arbiterd/internal/server/decisionlog"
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
		must(exchange(s, asMessage(entangled)))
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

func TestTheLogNamesDecisionsOtherThanCommit(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	d := daemontest.Start(t, withHTTP)
	c, tie := client(t, d), vote("a", "b")
	traced := func(header string) string {
		return must(c.Arbitrate(metadata.AppendToOutgoingContext(deadline(t), "traceparent", header), tie)).Decision.DecisionId
	}
	want := map[string]string{
		traced("00-" + trace + "-00f067aa0ba902b7-01"):                   trace,
		traced("00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01"): "",
		traced("nonsense"): "",
	}
	wantCommit(t, c)
	post(t, d, asJSON(tie), "Traceparent", "00-"+trace+"-00f067aa0ba902b7-01")
	check(t, d.Stop())

	var traces []string
	for line := range strings.Lines(d.Logs()) {
		var entry struct {
			Msg, Verdict string
			Findings     []string
			ID           string `json:"decision_id"`
			Trace        string `json:"trace_id"`
		}
		check(t, json.Unmarshal([]byte(line), &entry))
		if entry.Msg != "decision" {
			continue
		}
		traces = append(traces, entry.Trace)
		if wantTrace, known := want[entry.ID]; known && entry.Trace != wantTrace || entry.Verdict != "reexpand" || !slices.Contains(entry.Findings, "tie") {
			t.Errorf("unexpected line: %s", line)
		}
		delete(want, entry.ID)
	}
	if len(want) > 0 || !slices.Equal(traces, []string{trace, "", "", trace}) {
		t.Errorf("lines have traces %q, and lack %v", traces, want)
	}
}

func TestValuesNeverReachTheLog(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--log-level=debug")
	c := client(t, d)
	for _, req := range []*pb.ArbitrateRequest{vote("s3cret", "s3cret", "s3cret"), vote("s3cret"), vote("s3cret", "S3CRET ")} {
		must(c.Arbitrate(deadline(t), req))
		must(exchange(must(c.ArbitrateStream(deadline(t))), asMessage(req)))
	}
	for _, body := range []string{`{"branches":[{"value":s3cret}]}`, `{"branches":[{"status":"s3cret"}]}`, `{"branches":[{"value":{"s3cret":1}}]}`, `{"branches":["s3cret"]}`} {
		wantStatus(t, post(t, d, []byte(body)).err(), codes.InvalidArgument, "JSON")
	}
	check(t, d.Stop())
	if logs := d.Logs(); strings.Contains(strings.ToLower(logs), "s3cret") || !strings.Contains(logs, "finished call") || !strings.Contains(logs, `"verdict":"commit"`) {
		t.Error("want every call and decision, and no value")
	}
}

func TestTheConsoleFormatIsForPeople(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(deadline(t), daemontest.Binary(t), "--log-format=console", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0")
	stderr := must(cmd.StderrPipe())
	check(t, cmd.Start())
	if line := must(bufio.NewReader(stderr).ReadString('\n')); !strings.Contains(line, "\tinfo\tlistening\t") {
		t.Errorf("got %q", line)
	}
	// Nor does losing the log's reader kill the daemon.
	check(t, stderr.Close())
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	check(t, cmd.Wait())
}

func recordsIn(t *testing.T, path string) (summary []string) {
	for reader := decisionlog.NewReader(bytes.NewReader(must(os.ReadFile(path)))); ; {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return summary
		}
		check(t, err)
		text := string(record.Kind)
		for _, decision := range record.Decisions {
			text += fmt.Sprintf(" f=%d %s", record.Policy.GetMaxFaults(), decision.DecisionId)
		}
		summary = append(summary, text)
	}
}

func TestTheDecisionLogRotatesAndIsCompleteAtExit(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "decisions.jsonl")
	d := daemontest.Start(t, "--decision-log", path, "--max-faults=2")
	c := client(t, d)
	called := must(c.Arbitrate(deadline(t), unanimous())).Decision.DecisionId
	eventually(t, "the first record", func() bool { return bytes.HasSuffix(must(os.ReadFile(path)), []byte("\n")) })
	check(t, os.Rename(path, path+".1"))
	check(t, d.Signal(syscall.SIGHUP))
	waitForLog(t, d, "reopened")
	streamed := must(exchange(must(c.ArbitrateStream(deadline(t))), asMessage(unanimous()))).Decisions[0].DecisionId
	check(t, d.Stop())

	for file, want := range map[string][]string{path + ".1": {"call f=2 " + called}, path: {"message f=2 " + streamed, "end"}} {
		if got := recordsIn(t, file); !slices.Equal(got, want) {
			t.Errorf("%s holds %q; want %q", file, got, want)
		}
	}
}

func TestAFullDiskIsReportedAndDropsOrBlocks(t *testing.T) {
	t.Parallel()
	for _, overflow := range []string{"drop", "block"} {
		// The shell caps the size of the daemon's files, so a write fails as on a full disk.
		d := must(daemontest.Launch(exec.Command("sh", "-c", `ulimit -f 0 && exec "$@"`, "sh", daemontest.Binary(t),
			"--decision-log", filepath.Join(t.TempDir(), "log"), "--decision-log-queue-bytes=1", "--decision-log-overflow", overflow, "--shutdown-grace=500ms")))
		defer d.Kill()
		c := client(t, d)
		wantCommit(t, c)
		waitForLog(t, d, "the decision log failed")
		if must(d.Scrape())["arbiter_decision_log_errors_total"] == 0 {
			t.Error("the failure is not counted")
		}
		if overflow == "drop" {
			wantCommit(t, c)
			wantMetric(t, d, "arbiter_decision_log_dropped_total", 1)
		} else {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			_, err := c.Arbitrate(ctx, unanimous())
			cancel()
			wantStatus(t, err, codes.DeadlineExceeded, "")
			wantMetric(t, d, `arbiter_decisions_total{verdict="commit",workflow="none"}`, 1)
		}
		check(t, d.Stop())
	}
}
