//go:build mutation

package mutation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// A suite is a package's tests. All but the last two know no expected decision, only the truth.
type suite struct{ pkg, tests, skipped string }

var (
	exhaustive = suite{"test/exhaustive", "TestSoundAndLive", ""}
	lanes      = suite{"test/exhaustive", "Lanes", ""}
	streams    = suite{"test/exhaustive", "Given|Budget", ""}
	simulation = suite{"internal/ctl/simulate", "Scenarios|Restored", ""}
	rules      = suite{"internal/arbiter", ".", "Lane|Draft"}
	laneRules  = suite{"internal/arbiter", "Cases|Lane|Draft", ""}
)

// A mutant forces a condition in the rules to one value, wherever its file has it. Paths start at internal/.
// Where the condition's text alone would match too much, it stands between « and » in its context.
type mutant struct {
	killer                suite
	name, file, condition string
	forced                bool
}

var mutants = []mutant{
	{exhaustive, "poisoned branches vote", "validate/voters.go", "output.rejects(in)", false},
	{rules, "silent consumers are never poisoned", "validate/output.go", "= «output.hasSole» && output.rejects(", false},
	{exhaustive, "failed branches vote", "validate/voters.go", "b.Failed()", false},
	{rules, "invalid values vote", "validate/voters.go", "b.Value.Flaw != match.NoFlaw", false},
	{exhaustive, "discarded branches vote", "validate/voters.go", "b.Discarded", false},
	{exhaustive, "a pending seat leaves no ambiguity", "validate/output.go", "ambiguous: «node.Pending() > 0»", false},
	{exhaustive, "dissent leaves no ambiguity", "validate/output.go", "node.Values() > 1", false},
	{streams, "a replaced given node is not ambiguous", "validate/output.go", "node.Stated.Replaced", false},
	{rules, "a given node needs no reason to change", "arbiter/session.go", "!validate.MayBeReplaced(sent.Node, sent.Consumed, &s.graph)", false},
	{rules, "a given node forgets that it was poisoned", "arbiter/refresh.go", "st.Poisoned", false},
	{rules, "no sample id is needed", "validate/applies.go", `b.Msg.SampleId == ""`, false},
	{rules, "no parent hash is needed", "validate/applies.go", `b.Msg.ParentStateHash == ""`, false},
	{rules, "no history is needed", "validate/applies.go", "!knownLog(b)", false},
	{rules, "no ledger is needed", "validate/applies.go", "b.Msg.Ledger == nil", false},
	{rules, "no read is in doubt", "validate/applies.go", "slices.ContainsFunc(b.Ledger.Reads, inDoubt)", false},
	{simulation, "ordered writes are never seen", "validate/applies.go", "read.SawForeignWrite()", false},
	{rules, "unordered writes are never seen", "validate/applies.go", "siblings.MayPrecede(read)", false},
	{simulation, "every key can be restored", "validate/applies.go", "b.Ledger.SawLastingWrite(ordered[first:])", false},
	{rules, "SAME_HISTORY is SAME_WORLD", "validate/applies.go", "j.Node.HistoryRule == pb.HistoryRule_HISTORY_RULE_SAME_HISTORY", false},
	{simulation, "SAME_WORLD sees no conflict", "validate/applies.go", "len(conflictsOf(j.Voters)) > 0", false},
	{exhaustive, "a fault domain has many seats", "validate/replication.go", `domain != ""`, false},
	{exhaustive, "duplicates vote", "validate/count.go", "samples.first(i) == i", true},
	{rules, "only the first sample id counts", "evidence/graph.go", "!yield(id)", true},
	{exhaustive, "no quorum is needed", "validate/count.go", "c.Support >= c.Quorum", true},
	{exhaustive, "no lead is needed", "validate/count.go", "c.Support >= rival(j)+node.Pending()+leadOf(node)", true},
	{rules, "a tie is not named", "validate/count.go", "c.Support == c.RunnerUp", false},
	{exhaustive, "a lead needs no more seats than faults", "validate/count.go", "if «node.Quorum.Majority» {", true},
	{exhaustive, "a lead needs a majority too", "validate/count.go", "if «needsMajority(node)» {", true},
	{rules, "a summary needs no runner-up", "validate/count.go", "summary.RunnerUp == nil", false},
	{rules, "void votes are counted", "validate/judge.go", "!j.Void", true},
	{exhaustive, "unsettled ancestors hand nothing down", "validate/ancestors.go", "!above.Output.Sound", false},
	{rules, "ESCALATE is not handed down", "validate/ancestors.go", "above.Verdict == pb.Verdict_VERDICT_ESCALATE", false},
	{rules, "unsettled checkers count", "validate/ancestors.go", "!checker.Settled()", false},
	{rules, "replaying checkers count", "validate/ancestors.go", "slices.ContainsFunc(checker.Count.Endorsers, replays)", false},
	{rules, "dissenting checkers agree", "validate/ancestors.go", "winningKey(checker) != winningKey(j)", false},
	{simulation, "there is no budget", "validate/remedy.go", "spent(j)+price(j, r) > j.Node.MaxBranches", false},
	{streams, "a new summary has a new budget", "evidence/statement.go", "!now.continues(old)", false},
	{rules, "no lineage is fast", "validate/latency.go", "score > bestScore", false},
	{rules, "there is no floor", "evidence/settings.go", "floor != nil", false},

	{rules, "every target is vouched", "validate/count.go", "!target.Vouched", false},
	{rules, "no target is vouched", "validate/count.go", "!target.Vouched", true},
	{rules, "an unvouched winner commits", "validate/count.go", "slices.ContainsFunc(j.Count.Endorsers, hasUnvouched)", false},
	{rules, "an unvouched loser escalates", "validate/count.go", "slices.ContainsFunc(j.Count.Endorsers, hasUnvouched)", true},

	{simulation, "drafts join no lanes", "evidence/drafts.go", "n.MaxFaults > 0", false},
	{laneRules, "no draft is taken on trust", "evidence/drafts.go", "n.MaxFaults > 0", true},
	{lanes, "lanes end at a given node", "evidence/drafts.go", "n.Given()", false},
	{lanes, "a bottleneck joins no lanes", "validate/lanes.go", "bottleneckAbove(node, g) != nil", false},
	{lanes, "a walk ends after one step", "validate/lanes.go", "lanes.joins < most", false},
	{laneRules, "a draft's seats join no lanes", "validate/lanes.go", "seating.shared != nil", false},
	{simulation, "copies of a draft join no lanes", "validate/lanes.go", "s.at.Node.JoinsLanes()", false},
	{laneRules, "copies at two drafts join no lanes", "validate/lanes.go", "!node.SharesSamples", true},
	{laneRules, "a fault domain joins no families", "evidence/drafts.go", `domain != ""`, false},
	{lanes, "a draft's branch need not be named", "validate/output.go", "len(node.Branches) != 1", false},
	{laneRules, "a value names a draft's branch", "validate/output.go", "in.Branch == nil", false},
	{lanes, "a failed draft poisons nobody", "validate/output.go", "!o.accepted[taken.Place]", false},
	{laneRules, "a draft may be misquoted", "validate/output.go", "in.Key != taken.Value.Key", false},
	{laneRules, "a stream misses a change of lanes", "validate/output.go", "!o.inLanes", true},
	{laneRules, "a draft commits", "validate/judge.go", "node.Draft() || node.NearestDraft != nil", false},
	{laneRules, "a given node commits on a draft", "validate/judge.go", "node.NearestDraft != nil", false},
	{laneRules, "one check of a suspect draft counts", "validate/ancestors.go", "&& «weakerThanItsDrafts(node)»", false},
	{laneRules, "lanes need one history", "evidence/settings.go", "if «inLanes» {", false},
	{laneRules, "discards leave lanes joined", "validate/remedy.go", "len(discard) > 0", false},
	{laneRules, "finding lanes has no limit", "arbiter/refresh.go", "s.graph.Effort > mostLaneEffort+s.store.Bytes()", false},
}

// Each finding has a mutant too, in which it is never made. The rules' own tests must kill those not named here.
var findingKillers = map[pb.FindingCode]suite{
	pb.FindingCode_FINDING_CODE_INPUT_UNKNOWN:    exhaustive,
	pb.FindingCode_FINDING_CODE_UNDER_REPLICATED: exhaustive,
	pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED: simulation,
	pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED: simulation,
	pb.FindingCode_FINDING_CODE_ENTANGLED:        simulation,
}

// These are made another way, or the rules would crash without them, which proves nothing. The mutants above disable their conditions.
var indispensable = []pb.FindingCode{
	pb.FindingCode_FINDING_CODE_UNSPECIFIED, pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED,
	pb.FindingCode_FINDING_CODE_LATENCY_ANOMALY,
	pb.FindingCode_FINDING_CODE_TIE, pb.FindingCode_FINDING_CODE_NO_QUORUM,
}

func TestEveryMutantIsKilled(t *testing.T) {
	dir := t.TempDir()
	overlay := writeOverlay(t, dir)
	run := func(s suite, mutant string) ([]byte, error) {
		test := exec.Command(filepath.Join(dir, filepath.Base(s.pkg)+".test"), "-test.failfast", "-test.timeout=5m", "-test.run="+s.tests, "-test.skip="+s.skipped)
		test.Dir, test.Env = "../../"+s.pkg, append(os.Environ(), "MUTANT="+mutant)
		return test.CombinedOutput()
	}
	for _, s := range []suite{exhaustive, simulation, rules} {
		if out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", dir, "../../"+s.pkg).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	for _, s := range []suite{exhaustive, lanes, streams, simulation, rules, laneRules} {
		if out, err := run(s, "none"); err != nil {
			t.Fatalf("%s fails with no check disabled:\n%s", s.pkg, out)
		}
	}
	all := slices.Clone(mutants)
	for code := range pb.FindingCode(len(pb.FindingCode_name)) {
		if !slices.Contains(indispensable, code) {
			all = append(all, mutant{killer: cmp.Or(findingKillers[code], rules), name: code.String()})
		}
	}
	for _, m := range all {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			// Only a failed assertion is a kill. Go ends a panic or a timeout with the exit code 2.
			out, err := run(m.killer, m.name)
			if exit, failed := errors.AsType[*exec.ExitError](err); !failed || exit.ExitCode() != 1 || !bytes.Contains(out, []byte("--- FAIL")) {
				t.Errorf("no test of %s caught it: %v\n%.600s", m.killer.pkg, err, out)
			}
		})
	}
}

// writeOverlay compiles all mutants into one build, each behind a switch in the environment.
func writeOverlay(t *testing.T, dir string) string {
	sources := map[string]string{}
	edit := func(file, old, replacement string) {
		if sources[file] == "" {
			text, err := os.ReadFile("../../internal/" + file)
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
		marked := m.condition
		if !strings.Contains(marked, "«") {
			marked = "«" + marked + "»"
		}
		switched := strings.NewReplacer("«", fmt.Sprintf("forced(%q, %t, ", m.name, m.forced), "»", ")")
		edit(m.file, strings.NewReplacer("«", "", "»", "").Replace(marked), switched.Replace(marked))
	}
	const record = "*fs = append(*fs, "
	edit("validate/finding.go", record, "if mutant == code.String() { return }; "+record)
	for _, pkg := range []string{"evidence", "validate", "arbiter"} {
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
		replace["../../internal/"+file] = write(file, []byte(text))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", overlay)
}
