package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/ctl/search"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const releasedLog = "../../internal/decisionlog/testdata/format-1.jsonl"

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte(text)); err != nil || packer.Close() != nil {
		t.Fatal("could not pack the text")
	}
	return packed.String()
}

// nightsLog has a real daemon decide the examples. The workflow "strict" has a floor.
func nightsLog(t *testing.T, flags ...string) string {
	t.Helper()
	log := filepath.Join(t.TempDir(), "log")
	daemon := daemontest.Start(t, "--decision-log", log, "--config", tempFile(t, "arbiter.yaml", "workflows: {strict: {floor: {max_faults: 2}}}"))
	diverged, smallest := readFile(t, examples+"diverged.yaml"), readFile(t, examples+"smallest.yaml")
	requests := strings.Join([]string{
		diverged, strings.ReplaceAll(diverged, "(17)", "(18)") + "run_id: run-18\n", smallest, smallest + "workflow: strict\n",
		readFile(t, examples+"unvouched.yaml"), readFile(t, examples+"weak-ancestor.yaml"),
	}, "---\n")
	arbiterctl(t, requests, append([]string{"check", "--addr", daemon.Addr, "-", examples + "entangled.json"}, flags...)...).want(t, exitEscalate)
	if err := daemon.Stop(); err != nil {
		t.Fatal(err)
	}
	return log
}

func TestFromTopToTheDecisionAndItsPicture(t *testing.T) {
	for _, flags := range [][]string{nil, {"--stream"}} {
		log := nightsLog(t, flags...)
		var report search.Report
		if err := json.Unmarshal([]byte(arbiterctl(t, "", "top", log, "--since", "1h", "-o", "json").out), &report); err != nil {
			t.Fatal(err)
		}
		if report.Decisions != 7 || report.Ranked != 6 || report.Tools.Top[0] != (search.Ranked{Name: "read_invoice", Count: 2}) {
			t.Errorf("%v: %+v", flags, report)
		}
		arbiterctl(t, "", "top", filepath.Dir(log)).want(t, exitOK, "6 refusals among 7 decisions", "33%  read_invoice\n", "17%  send_money\n", "17%  scratch/", "17%  price\n")

		last := arbiterctl(t, "", "show", log, "--tool", "read_invoice", "--last", "1")
		last.want(t, exitOK, "workflow payments, run run-18", "read_invoice(18)", "last 1 of the 2")
		id := regexp.MustCompile(`decision (\w{8})`).FindStringSubmatch(last.out)[1]
		arbiterctl(t, "", "show", log, "--id", id, "--explain").want(t, exitOK, "void: run-1, run-2, run-3")

		for filter, file := range map[string]string{"--node=price": "weak-ancestor.yaml", "--finding=entangled": "entangled.json", "--tool=send_money": "unvouched.yaml"} {
			for _, output := range []string{"--output=dot", "--explain", "--output=text"} {
				checked := arbiterctl(t, "", "check", examples+file, output).out
				if output != "--output=dot" {
					_, checked, _ = strings.Cut(checked, ": ")
				}
				arbiterctl(t, "", "show", log, filter, output).want(t, exitOK, checked)
			}
		}

		arbiterctl(t, "", "show", log, "--workflow", "strict", "--explain").want(t, exitOK, "PROVISIONAL", "floor raised max_faults",
			"Before the floor raised it: max_faults 1", "Floor   max_faults 2.")
		arbiterctl(t, "", "replay", log).want(t, exitOK, "0 would change")

		for filters, want := range map[string]int{
			"": 7, "--verdict commit": 1, "--verdict ESCALATE,reexpand": 4, "--run run-18": 1, "--workflow payments --finding history-diverged": 2,
			"--contamination any": 5, "--contamination correlated": 1, "--since 2d --until 0s": 7, "--since 2001-02-03": 7,
			"--until 1h": 0, "--until 2001-02-03T04:05:06+02:00": 0, "--run other": 0, "--caller x": 0, "--trace x": 0, "--overturned": 0,
		} {
			got := arbiterctl(t, "", append([]string{"show", log, "-o", "json"}, strings.Fields(filters)...)...)
			if lines := strings.Count(got.out, "\n"); lines != want || (got.status == exitNoneFound) != (want == 0) {
				t.Errorf("%v %s: %d decisions and status %d, want %d", flags, filters, lines, got.status, want)
			}
		}
	}
}

func TestShowReadsRotatedPackedAndTornFilesOfTheFirstRelease(t *testing.T) {
	lines := strings.SplitAfter(readFile(t, releasedLog), "\n")
	older := tempFile(t, "log.1.gz", gzipped(t, lines[0]+lines[1]))
	newer := tempFile(t, "log", strings.Join(lines[2:], "")+lines[0][:90])
	whole := arbiterctl(t, "", "show", newer, older, "--explain")
	if whole.want(t, exitOK, "log:5: the line is torn", "Passed over 1 line"); strings.Count(whole.out, "Policy") != 4 || strings.Contains(whole.out, "Gap") {
		t.Errorf("want 4 whole decisions in\n%s", whole.out)
	}
	arbiterctl(t, "", "show", newer).want(t, exitOK, "Gap", "1 for the value of a")
	arbiterctl(t, "", "show", newer, "-o", "dot").want(t, exitBadInput, "cannot be explained in full, as part of its stream is missing")

	packed := gzipped(t, strings.Join(lines, ""))
	if err := os.WriteFile(older, []byte(packed[:len(packed)-4]), 0o600); err != nil {
		t.Fatal(err)
	}
	arbiterctl(t, "", "top", older).want(t, exitOK, "cut off here", "among 4 decisions")
}

func TestShowAndTopRefuseWhatTheyCannotUse(t *testing.T) {
	for _, command := range []string{"show", "top"} {
		arbiterctl(t, "", command, examples+"history.jsonl").want(t, exitBadInput, "the log has no record", "Passed over 6 lines")
		arbiterctl(t, "", command, "missing").want(t, exitCouldNotRun, "no such file")
		arbiterctl(t, "", command, releasedLog, "--since", "yesterday").want(t, exitBadInput, `--since: "yesterday"`)
		arbiterctl(t, "", command, releasedLog, "--since", "1h", "--until", "2h").want(t, exitBadInput, "is not before")
		arbiterctl(t, "", command, releasedLog, "--verdict", "held").want(t, exitBadInput, "commit, provisional")
	}
}

func TestShowFillsInAnAbridgedAnswerAndKeepsTheLoggedOne(t *testing.T) {
	const record = `{"format":1,"kind":"call","time":"2026-01-02T03:04:05Z","version":"v9","run_id":"\u001b[2J","policy":{},
		"request":{"merge_node":"n","nodes":[{"id":"n","isolation":"ISOLATION_SEALED"}],"branches":[{"id":"a","node_id":"n","value":"1","sample_id":"a"}]},
		"decisions":[{"node_id":"n","verdict":"VERDICT_PROVISIONAL","abridged":true,"decision_id":"d1",
		"findings":[{"code":"FINDING_CODE_UNDER_REPLICATED","node_id":"n","effect":"EFFECT_PROVISIONAL"}]}]}`
	log := strings.ReplaceAll(record, "\n", "")
	arbiterctl(t, log, "show", "-").want(t, exitOK, `run \x1b[2J`, "is abridged", "gives no count", "UNDER_REPLICATED at n\n")
	arbiterctl(t, log, "show", "-", "--explain").want(t, exitOK, "decision d1", "1 of 1 seat")
	arbiterctl(t, strings.Replace(log, "VERDICT_PROVISIONAL", "VERDICT_ESCALATE", 1), "show", "-", "--explain").
		want(t, exitBadInput, "n: ESCALATE", "this build would answer PROVISIONAL, candidate \"1\", and the daemon was v9")
}
