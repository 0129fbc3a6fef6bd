package validate

import (
	"fmt"
	"os"
	"strings"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var cureNames = map[cure]string{
	crossCheck: "cross-check", supplyEvidence: "supply evidence", topUp: "top up",
	replaceNamed: "replace the named", replaceEverySeat: "replace all", recompute: "compute again",
}

func row(code pb.FindingCode) string {
	short := func(name fmt.Stringer, prefix string) string {
		return strings.NewReplacer("UNSPECIFIED", "", "NOTE", "note").Replace(strings.TrimPrefix(name.String(), prefix))
	}
	rule := table[code]
	effect, voids, remedy := short(rule.effect, "EFFECT_"), "", cureNames[rule.cure]
	if rule.grave != 0 {
		effect += " or " + short(rule.grave, "EFFECT_")
	}
	if rule.voids {
		voids = "yes"
	}
	if rule.awaits {
		remedy = "wait or " + remedy
	}
	if max(rule.effect, rule.grave) == escalate {
		remedy = strings.TrimPrefix(remedy+" or review", " or ")
	}
	cells := []string{"`" + short(code, "FINDING_CODE_") + "`", effect, voids, short(rule.contamination, "CONTAMINATION_"), remedy}
	return strings.Join(strings.Fields("| "+strings.Join(cells, " | ")+" |"), " ")
}

func TestTheFindingsPageAgreesWithTheTable(t *testing.T) {
	content, err := os.ReadFile("../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(content)
	for code := pb.FindingCode(1); int(code) < len(pb.FindingCode_name); code++ {
		if int(code) >= len(table) || table[code].effect == 0 {
			t.Fatalf("table.go lacks %v", code)
		}
		if rule := table[code]; rule.cure == noCure && (rule.effect == provisional || rule.effect == reexpand || rule.grave == provisional || rule.grave == reexpand) {
			t.Errorf("%v refuses a vote and has no cure", code)
		}
		if !strings.Contains(page, "\n"+row(code)+"\n") {
			t.Errorf("the page lacks this row:\n%s", row(code))
		}
		if heading := "\n### " + strings.TrimPrefix(code.String(), "FINDING_CODE_") + "\n"; !strings.Contains(page, heading) {
			t.Errorf("the page lacks the section %q", heading)
		}
	}
	if rows, want := strings.Count(page, "\n| `"), len(pb.FindingCode_name)-1; rows != want {
		t.Errorf("the page has %d rows for %d findings", rows, want)
	}
}
