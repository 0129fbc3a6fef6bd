//go:build compat

package compat

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// A check returns the ways in which a candidate for the next release breaks the last one.
type check func(t *testing.T, candidate *tree) (breaks []string)

// Each check comes with what it must report of the release once the sabotage below is applied to it.
var checks = []struct {
	name  string
	check check
	finds string
}{
	{"contract", contractBreaks, "explain"},
	{"Go names", goNameBreaks, "Calls"},
	{"Python names", pythonNameBreaks, "Arbiter.voted"},
	{"Go example on the new client", onNewClient(goExample), "not enough arguments"},
	{"Python example on the new client", onNewClient(pythonExample), "missing 1 required"},
	{"Go client on the new daemon", onNewDaemon(goExample), "after 11 calls"},
	{"Python client on the new daemon", onNewDaemon(pythonExample), "branches=5"},
	{"arbiterctl on the new daemon", keeps(answersToOldArbiterctl), "VERDICT_COMMIT"},
	{"flags", keeps(flags), "--keepalive"},
	{"exit codes", keeps(exitCodes), "exits with 5"},
	{"routes", keeps(routes), "/healthz"},
	{"metrics", keeps(metrics), "arbiter_open_streams"},
	{"chart values", chartBreaks, "nodeSelector"},
	{"decision log", ofEveryRelease(decisionLogBreaks), "format"},
	{"request files", keepsStored(answersToRequestFiles), "VERDICT_COMMIT"},
	{"label files", keepsStored(scoresOfLabelFiles), "arbiter"},
	{"the operator's file", keeps(settingsFiles), "examples/tools/arbiter.yaml"},
	{"sample files", keeps(calibrationOfSampleFiles), "samples.csv"},
}

var sabotage = []struct{ file, from, to string }{
	{"proto/arbiter/v1/arbiter.proto", "bool explain = 8;", ""},
	{"client/run.go", "Calls() int", "Calls(step string) int"},
	{"python/src/arbiterd/_arbiter.py", "def voted(\n        self,", "def voted(self, first: str,"},
	{"internal/arbiter/arbiter.go", "MaxFaults:   proto.Uint32(1)", "MaxFaults: proto.Uint32(2)"},
	{"cmd/arbiterd/flags.go", `default:"1m" help:"Ping`, `name:"ping" default:"1m" help:"Ping`},
	{"cmd/arbiterctl/console.go", "exitEscalate    = 5", "exitEscalate = 6"},
	{"internal/server/admin.go", "GET /healthz", "GET /livez"},
	{"internal/metrics/metrics.go", "arbiter_open_streams", "arbiter_streams"},
	{"deploy/chart/templates/deployment.yaml", ".Values.nodeSelector", ".Values.nodes"},
	{"internal/server/decisionlog/record.go", "encoded.Format < 1", "encoded.Format < 2"},
	{"internal/server/settings/gateway.go", `"vouches"`, `"vouching"`},
	{"internal/ctl/calibrate/samples/samples.go", `"correct"`, `"right"`},
}

// Each deliberate break is a part of what a check reports, with the words by which CHANGELOG.md gives its upgrade step.
var deliberateBreaks = []struct{ reported, documented string }{
	{"ErrOldDaemon", "`ErrOldDaemon` is gone"},
	{"Answer: old is comparable", "`Answer` cannot be compared"},
	{"--shutdown-grace=25s", "`--shutdown-grace` is 2 minutes"},
	{".Run.__init__", "`Run`, `Step`, `Recorder` and `Proposal` have other constructors"},
	{".Step.__init__", "`Run`, `Step`, `Recorder` and `Proposal` have other constructors"},
	{".Recorder.__init__", "`Run`, `Step`, `Recorder` and `Proposal` have other constructors"},
	{".Proposal.__", "`Run`, `Step`, `Recorder` and `Proposal` have other constructors"},
}

func isDeliberate(t *testing.T, broken string) bool {
	changelog := string(readFile(t, workingTree.path("CHANGELOG.md")))
	for _, deliberate := range deliberateBreaks {
		if strings.Contains(broken, deliberate.reported) && strings.Contains(changelog, deliberate.documented) {
			return true
		}
	}
	return false
}

func TestTheWorkingTreeKeepsTheReleasesPromises(t *testing.T) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for _, broken := range c.check(t, workingTree) {
				if !isDeliberate(t, broken) {
					t.Error(broken)
				}
			}
		})
	}
}

func TestEveryCheckCanFail(t *testing.T) {
	sabotaged, err := unpack(releaseCommits[len(releaseCommits)-1], t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range sabotage {
		path := sabotaged.path(edit.file)
		writeFile(t, path, bytes.ReplaceAll(readFile(t, path), []byte(edit.from), []byte(edit.to)))
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if breaks := strings.Join(c.check(t, sabotaged), "\n"); !strings.Contains(breaks, c.finds) {
				t.Errorf("the check does not report %q. It reports:\n%s", c.finds, breaks)
			}
		})
	}
}

// keeps makes a check of a function that lists facts about a tree. A candidate may add facts, and must lose none.
func keeps(facts func(*testing.T, *tree) []string) check {
	return func(t *testing.T, candidate *tree) []string {
		return lost(t, facts(t, release), facts(t, candidate))
	}
}

// keepsStored is like keeps, for facts about the files that each release stored.
func keepsStored(facts func(t *testing.T, reader, stored *tree) []string) check {
	return ofEveryRelease(func(t *testing.T, candidate, stored *tree) []string {
		return lost(t, facts(t, stored, stored), facts(t, candidate, stored))
	})
}

func ofEveryRelease(breaksOf func(t *testing.T, candidate, stored *tree) []string) check {
	return func(t *testing.T, candidate *tree) (breaks []string) {
		for _, stored := range releases {
			breaks = append(breaks, breaksOf(t, candidate, stored)...)
		}
		return breaks
	}
}

func lost(t *testing.T, released, kept []string) (breaks []string) {
	t.Helper()
	if len(released) == 0 {
		t.Fatal("the check found nothing in the release")
	}
	for _, fact := range released {
		if !slices.Contains(kept, fact) {
			breaks = append(breaks, "no longer true: "+fact)
		}
	}
	return breaks
}
