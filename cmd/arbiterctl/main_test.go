package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const examples = "../../examples/requests/"

type result struct {
	out, err string
	status   int
}

func arbiterctl(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var out, err strings.Builder
	status := run(t.Context(), args, &console{in: strings.NewReader(stdin), out: &out, err: &err})
	return result{out.String(), err.String(), status}
}

// want checks the status, and that each text is in the output or among the errors.
func (r result) want(t *testing.T, status int, texts ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("status %d, want %d:\n%s%s", r.status, status, r.out, r.err)
	}
	for _, text := range texts {
		if !strings.Contains(r.out+r.err, text) {
			t.Errorf("%q is not in:\n%s%s", text, r.out, r.err)
		}
	}
}

func tempFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheCommandLine(t *testing.T) {
	arbiterctl(t, "", "--version").want(t, 0, "arbiterctl devel")
	arbiterctl(t, "", "check", "--help").want(t, 0, "--tls-server-name", "Exit status")
	for args, want := range map[string]string{
		"":                               "check",
		"check":                          "<file>",
		"check - --output xml":           "--output",
		"check - --history-rule same":    "same_history, same_world",
		"check - --max-faults 5000":      "max_faults",
		"check - --tls-ca ca":            "need --addr",
		"check - --addr :1 --tls-cert c": "go together",
	} {
		arbiterctl(t, "", strings.Fields(args)...).want(t, exitBadInput, want)
	}
}

func TestEvaluate(t *testing.T) {
	requests, labels := examples+"history.jsonl", examples+"history.labels.jsonl"
	arbiterctl(t, "", "evaluate", requests, "--labels", labels, "--value-match", "text", "-o", "json").want(t, 0,
		`{"gate":"majority","requests":6,"commits":5,"wrong_commits":2,`,
		`{"gate":"arbiter","requests":6,"commits":3,"wrong_commits":1,"right_commits_lost":1,"wrong_commits_stopped":1,"findings":{"TIE":{"refusals":3,`,
		`{"gate":"arbiter+flags","requests":6,"commits":4,"wrong_commits":1,`)
	got := arbiterctl(t, "", "evaluate", requests, examples+"smallest.yaml", "--labels", labels)
	got.out = strings.Join(strings.Fields(got.out), " ")
	got.want(t, exitBadInput, `smallest.yaml:6: branches[0].id: branch "a" has no label`, "leave out 1 bad request", "majority 5 2 - - arbiter 3 1 1 1", "TIE 3 1 1")
}

func TestSimulate(t *testing.T) {
	arbiterctl(t, "", "simulate", "--runs", "2").want(t, 0, "thin-ancestor", "in 32 runs within the bound", "0 by the arbiter")
	arbiterctl(t, "", "simulate", "--runs", "2", "-o", "json").want(t, 0,
		`{"scenario":"healthy","gate":"arbiter","within_bound":true,"runs":2,"commits":2,"wrong_commits":0,`, `"branches":`)
	arbiterctl(t, "", "simulate", "--runs", "0").want(t, exitBadInput, "--runs: 0")
}
