package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestTheStatusIsTheWorstVerdict(t *testing.T) {
	args := []string{"check"}
	for _, c := range []struct {
		file, want string
		status     int
	}{
		{"smallest.yaml", `smallest.yaml:2: answer: COMMIT "42"`, 0},
		{"weak-ancestor.yaml", "Run 1 new branch of price", 3},
		{"diverged.yaml", "HISTORY_DIVERGED at pay", 4},
		{"entangled.json", "4 requests: 1 COMMIT, 1 PROVISIONAL, 1 REEXPAND, 1 ESCALATE", 5},
		{"history.labels.jsonl", "branch_id: unknown field", 2},
		{"missing.json", "missing.json: no such file", 1},
	} {
		args = append([]string{"check", examples + c.file}, args[1:]...)
		arbiterctl(t, "", args...).want(t, c.status, c.want, `COMMIT "42"`)
	}
	arbiterctl(t, "", "check", "-").want(t, exitBadInput, "<stdin>: there is no request")
}

func TestFlagsOverrideOnlyWhatTheySet(t *testing.T) {
	arbiterctl(t, "", "check", "--explain", "--max-faults", "2", examples+"diverged.yaml").want(t, 4, "max_faults 2, SAME_WORLD", "void: run-1")
	arbiterctl(t, "", "check", "--explain", "--history-rule", "same-history", examples+"diverged.yaml").want(t, 4, "max_faults 1, SAME_HISTORY")
}

func TestABadRequestIsPlacedAndTheOthersAreDecided(t *testing.T) {
	good := readFile(t, examples+"smallest.yaml")
	input := good + "---\n" + strings.Replace(good, "{id: c, node_id: answer", "{id: c, node_id: typo", 1) + "---\n[\n---\n" + good
	dir, err := os.MkdirTemp("", "ctl") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	addr := daemontest.Start(t, "--listen", "unix://"+filepath.Join(dir, "s")).Addr
	for _, flags := range [][]string{nil, {"--stream"}, {"--addr", addr}, {"--addr", addr, "--stream"}} {
		got := arbiterctl(t, input, append([]string{"check", "-", "--output", "json"}, flags...)...)
		got.want(t, exitBadInput, `<stdin>:17: branches[2].node_id: no node has the id "typo"`, "not valid YAML", `"node_id":"answer"`)
		lines := strings.Split(strings.TrimSpace(got.out), "\n")
		for _, line := range lines {
			var response pb.ArbitrateResponse
			if err := protojson.Unmarshal([]byte(line), &response); err != nil || response.GetDecision().GetValue() != "42" || len(lines) != 2 {
				t.Errorf("%v: %v in\n%s", flags, err, got.out)
			}
		}
	}
}

func TestADaemonThatDoesNotAnswer(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	arbiterctl(t, "", "check", "--addr", silent.Addr().String(), "--timeout", "50ms", "--stream", examples+"smallest.yaml").
		want(t, exitCouldNotRun, "no decision within --timeout 50ms")
	arbiterctl(t, "", "check", "--addr", "unix://"+filepath.Join(t.TempDir(), "none"), examples+"smallest.yaml").
		want(t, exitCouldNotRun, "is arbiterd running")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	const evil = `\u001b[2J\u009b\u202e\r\nFORGED`
	input := strings.NewReplacer(`"release"`, `"`+evil+`"`, `"r2"`, `"r`+evil+`"`, "scratch/", evil).Replace(readFile(t, examples+"entangled.json")) +
		`{"merge_node":"n","nodes":[{"id":"n"}],"branches":[{"id":"a","node_id":"n","value":"` + evil + `"}]}` + "\n" +
		`{"` + evil + `":1}` + "\n" + `{"merge_node":"` + evil + `"}` + "\n\x1b[2J\n"
	path := tempFile(t, "\x1b[2J.json", input)
	for _, output := range []string{"text", "json", "dot"} {
		got := arbiterctl(t, "", "check", "--explain", "--output", output, path, path+"\x1b")
		got.want(t, exitCouldNotRun, "ESCALATE", "PROVISIONAL", "FORGED")
		if all := got.out + got.err; strings.Contains(all, "\nFORGED") || strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%s: %q", output, all)
		}
	}
}

func TestTargetsLeadsAndSharedSamplesAreShown(t *testing.T) {
	for _, output := range []string{"text", "dot"} {
		arbiterctl(t, "", "check", "-o", output, examples+"unvouched.yaml").want(t, exitEscalate,
			"UNVOUCHED_TARGET", "must lead by 2", "send_money.recipient", "not vouched", "read_file", "is vouched", "b, c share the sample id")
	}
}

func TestQuorumFlags(t *testing.T) {
	const request = `{merge_node: n, policy: {quorum: {seats: 1, of: 1}}, nodes: [{id: n, isolation: sealed}], branches: [
		{id: a, node_id: n, sample_id: a, value: 1/2}, {id: b, node_id: n, sample_id: b, value: "**0.5**"},
		{id: c, node_id: n, sample_id: c, value: 7}, {id: d, node_id: n, sample_id: d, value: 8}]}`
	check := func(flags ...string) result {
		return arbiterctl(t, strings.ReplaceAll(request, "\t", " "), append([]string{"check", "-", "--explain", "--value-match", "answer"}, flags...)...)
	}
	check().want(t, exitReexpand, "quorum 1 of 1")
	check("--lead", "1").want(t, exitOK, "2 of 4 seats, quorum 2, must lead by 1", "lead 1.")
	check("--lead", "2").want(t, exitReexpand, "Run 1 new branch")
	check("--seats", "3").want(t, exitReexpand, "2 of 4 seats, quorum 3:")
	check("--lead", "0").want(t, exitBadInput, "--lead: it must be at least 1")
	check("--seats", "99999").want(t, exitBadInput, "seats")
}
