//go:build mutation

package mutation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// A mutant forces a condition in the rules to one value, wherever its file has it. Paths start at internal/.
type mutant struct {
	name, file, condition string
	forced                bool
}

var mutants = []mutant{
	{"poisoned branches vote", "validate/inputs.go", "offer.rejects(in.Dep, in.Key)", false},
	{"silent consumers are never poisoned", "validate/offer.go", "o.hasSole && o.rejects(dep, o.sole)", false},
	{"failed branches vote", "validate/inputs.go", "b.Msg.Status == pb.BranchStatus_BRANCH_STATUS_FAILED", false},
	{"invalid values vote", "validate/inputs.go", "b.Value.Flaw != evidence.NoFlaw", false},
	{"discarded branches vote", "validate/inputs.go", "b.Discarded", false},
	{"a pending seat leaves no ambiguity", "validate/offer.go", "node.Pending() > 0", false},
	{"dissent leaves no ambiguity", "validate/offer.go", "node.Values.Len() > 1", false},
	{"no sample id is needed", "validate/provenance.go", `b.Msg.SampleId == ""`, false},
	{"no parent hash is needed", "validate/provenance.go", `b.Msg.ParentStateHash == ""`, false},
	{"no history is needed", "validate/provenance.go", "!knownLog(b)", false},
	{"no ledger is needed", "validate/ledger.go", "b.Msg.Ledger == nil", false},
	{"no read is in doubt", "validate/ledger.go", "slices.ContainsFunc(b.Reads, inDoubt)", false},
	{"ordered writes are never seen", "validate/entanglement.go", "read.SawForeignWrite()", false},
	{"unordered writes are never seen", "validate/entanglement.go", "siblings.mayPrecede(read)", false},
	{"SAME_HISTORY is SAME_WORLD", "validate/history.go", "node.HistoryRule == pb.HistoryRule_HISTORY_RULE_SAME_HISTORY", false},
	{"SAME_WORLD sees no conflict", "validate/history.go", "len(conflicts) > 0", false},
	{"a fault domain has many seats", "validate/replication.go", `b.Msg.FaultDomain == ""`, true},
	{"a fault domain has many votes", "arbiter/count.go", `voter.Msg.FaultDomain == ""`, true},
	{"duplicates vote", "arbiter/count.go", "!fresh", false},
	{"no quorum is needed", "arbiter/count.go", "c.support >= c.quorum", true},
	{"no lead is needed", "arbiter/count.go", "c.support > c.runnerUp+node.Pending()", true},
	{"void votes are counted", "arbiter/judge.go", "!st.void", true},
	{"unsettled ancestors hand nothing down", "arbiter/judge.go", "!above.settled()", false},
	{"ESCALATE is not handed down", "arbiter/judge.go", "above.verdict == pb.Verdict_VERDICT_ESCALATE", false},
	{"unsettled checkers count", "arbiter/crosscheck.go", "!checker.settled()", false},
	{"replaying checkers count", "arbiter/crosscheck.go", "slices.ContainsFunc(checker.count.endorsers, func(b *evidence.Branch) bool { return samples[b.Msg.SampleId] })", false},
	{"dissenting checkers agree", "arbiter/crosscheck.go", "checker.winningKey() != st.winningKey()", false},
	{"there is no budget", "arbiter/remedy.go", "st.spent()+r.branches > budget", false},
}

// The first suite that fails is the one reported, so those that know no expected decision come first.
var suites = []string{"exhaustive", "simulate", "arbiter"}

func TestEveryMutantIsKilled(t *testing.T) {
	dir := t.TempDir()
	overlay := writeOverlay(t, dir)
	for _, suite := range suites {
		if out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", dir, "../"+suite).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	killer := func(name string) (suite, output string) {
		for _, suite := range suites {
			test := exec.Command(filepath.Join(dir, suite+".test"), "-test.failfast", "-test.timeout=5m", "-test.run=SoundAndLive|Scenarios")
			if suite == "arbiter" {
				test.Args = test.Args[:3]
			}
			test.Dir, test.Env = "../"+suite, append(os.Environ(), "MUTANT="+name)
			if out, err := test.CombinedOutput(); err != nil {
				return suite, string(out)
			}
		}
		return "", ""
	}
	if suite, output := killer("none"); suite != "" {
		t.Fatalf("%s fails with no check disabled:\n%s", suite, output)
	}
	for _, name := range names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite, _ := killer(name)
			if suite == "" {
				t.Fatal("every test passes")
			}
			t.Logf("killed by %s", suite)
		})
	}
}

// names lists the mutants above, and one for each finding, which is then never made.
func names() []string {
	var names []string
	for _, m := range mutants {
		names = append(names, m.name)
	}
	for code := range pb.FindingCode(len(pb.FindingCode_name)) {
		if code != pb.FindingCode_FINDING_CODE_UNSPECIFIED && code != pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED {
			names = append(names, code.String())
		}
	}
	return names
}

// writeOverlay compiles all mutants into one build, each behind a switch in the environment.
func writeOverlay(t *testing.T, dir string) string {
	sources := map[string]string{}
	edit := func(file, old, replacement string) {
		if sources[file] == "" {
			text, err := os.ReadFile("../" + file)
			if err != nil {
				t.Fatal(err)
			}
			sources[file] = string(text)
		}
		if !strings.Contains(sources[file], old) {
			t.Fatalf("%s no longer has %q", file, old)
		}
		sources[file] = strings.ReplaceAll(sources[file], old, replacement)
	}
	for _, m := range mutants {
		edit(m.file, m.condition, fmt.Sprintf("forced(%q, %t, %s)", m.name, m.forced, m.condition))
	}
	const record = "*fs = append(*fs, "
	edit("validate/finding.go", record, "if mutant == code.String() { return }; "+record)
	for _, pkg := range []string{"validate", "arbiter"} {
		sources[pkg+"/mutant.go"] = "package " + pkg + `
import "os"
var mutant = os.Getenv("MUTANT")
func forced(name string, to, condition bool) bool { return mutant == name && to || mutant != name && condition }`
	}

	write := func(name string, content []byte) string {
		path := filepath.Join(dir, strings.ReplaceAll(name, "/", "-"))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for file, text := range sources {
		replace["../"+file] = write(file, []byte(text))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", overlay)
}
