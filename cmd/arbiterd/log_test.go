package main_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestTheLogNamesDecisionsOtherThanCommit(t *testing.T) {
	t.Parallel()
	const trace = callersTrace
	d := daemontest.Start(t, withHTTP)
	c, tie := client(t, d), vote("a", "b")
	traced := func(header string) string {
		return must(c.Arbitrate(metadata.AppendToOutgoingContext(deadline(t), "traceparent", header), tie)).Decision.DecisionId
	}
	want := map[string]string{
		traced("00-" + trace + "-00f067aa0ba902b7-01"):                   trace,
		traced("00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01"): "",
		traced("nonsense"): "",
		traced("ff-" + trace + "-00f067aa0ba902b7-01"): "",
		traced("00-" + trace + "-0000000000000000-01"): "",
		traced("00-" + trace + "-00f067aa0ba902bz-01"): "",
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
	if len(want) > 0 || !slices.Equal(traces, []string{trace, "", "", "", "", "", trace}) {
		t.Errorf("lines have traces %q, and lack %v", traces, want)
	}
}

func TestValuesNeverReachTheLog(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--log-level=debug")
	c := client(t, d)
	for _, req := range []*pb.ArbitrateRequest{vote("s3cret", "s3cret", "s3cret"), vote("s3cret"), vote("s3cret", "S3CRET ")} {
		must(c.Arbitrate(deadline(t), req))
		must(exchange(must(c.ArbitrateStream(deadline(t))), arbiter.AsMessage(req)))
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

// logged returns the daemon's lines with that message.
func logged(t *testing.T, d *daemontest.Daemon, message string) (lines []map[string]any) {
	for line := range strings.Lines(d.Logs()) {
		var fields map[string]any
		check(t, json.Unmarshal([]byte(line), &fields))
		if fields["msg"] == message {
			lines = append(lines, fields)
		}
	}
	return lines
}

func TestEscalationsAndOverturnedCommitsAreNeverSampledOut(t *testing.T) {
	t.Parallel()
	// One message draws them all, so they fall within a second however slow the machine is.
	const each = 1000
	d := daemontest.Start(t)
	s := must(client(t, d).ArbitrateStream(deadline(t)))
	commits, escalations, ties := &pb.ArbitrateStreamRequest{}, &pb.ArbitrateStreamRequest{}, &pb.ArbitrateStreamRequest{}
	add := func(msg *pb.ArbitrateStreamRequest, id string, req *pb.ArbitrateRequest) *pb.Node {
		req.Nodes[0].Id = id
		for _, branch := range req.Branches {
			branch.Id, branch.NodeId, branch.SampleId = id+branch.Id, id, id+branch.Id
		}
		msg.Decide, msg.Nodes, msg.Branches = append(msg.Decide, id), append(msg.Nodes, req.Nodes...), append(msg.Branches, req.Branches...)
		return req.Nodes[0]
	}
	overturn := &pb.ArbitrateStreamRequest{}
	for i := range each {
		add(commits, fmt.Sprint("c", i), unanimous())
		overturn.Discard = append(overturn.Discard, commits.Branches[3*i].Id)
		add(escalations, fmt.Sprint("e", i), vote("a", "b", "c")).MaxBranches = new(uint32(3))
		add(ties, fmt.Sprint("t", i), vote("a", "b", "c"))
	}
	for _, msg := range []*pb.ArbitrateStreamRequest{commits, ties, escalations, overturn} {
		must(exchange(s, msg))
	}
	wantMetric(t, d, `arbiter_overturned_commits_total{workflow="none"}`, each)
	check(t, d.Stop())

	var escalated, overturned, others int
	for _, line := range logged(t, d, "decision") {
		switch {
		case line["verdict"] == "escalate":
			escalated++
		case line["overturned"] == true:
			overturned++
		default:
			others++
		}
	}
	if escalated != each || overturned != each || others == 0 || others == each {
		t.Errorf("of %d each, the log has %d escalations, %d overturned commits and %d ties", each, escalated, overturned, others)
	}
}

func TestCallersControlCharactersComeOutEscaped(t *testing.T) {
	t.Parallel()
	const text = "red\x1b[31m\r\a\x7f\u009b\u202e"
	for _, format := range []string{"json", "console"} {
		dir := t.TempDir()
		var output bytes.Buffer
		cmd := exec.CommandContext(deadline(t), daemontest.Binary(t), "--log-format", format, "--decision-log=-",
			"--listen=unix://"+dir+"/api", "--admin-listen=unix://"+dir+"/admin")
		cmd.Stdout, cmd.Stderr = &output, &output
		check(t, cmd.Start())
		req := inWorkflow(text, vote(text))
		req.RunId, req.MergeNode, req.Nodes[0].Id, req.Branches[0].NodeId = text, text, text, text
		must(client(t, &daemontest.Daemon{Addr: "unix://" + dir + "/api"}).Arbitrate(deadline(t), req, grpc.WaitForReady(true)))
		admin := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", dir+"/admin") }}
		page := do(t, admin, must(http.NewRequestWithContext(deadline(t), http.MethodGet, "http://localhost/metrics", nil))).body
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, cmd.Wait())

		for name, got := range map[string]string{format + " logs": output.String(), "/metrics": string(page)} {
			if !strings.Contains(got, `red\`) || strings.ContainsAny(got, "\x1b\r\a\x7f\u009b\u202e") {
				t.Errorf("%s: want the text, escaped, in %.1000q", name, got)
			}
		}
	}
}
