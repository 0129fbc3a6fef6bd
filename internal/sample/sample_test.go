package sample_test

import (
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/sample"
)

// The conformance cases test the rest of this package, through the client and the gateway.

func TestReasoningNeedsAnAnswerThatStandsInTheText(t *testing.T) {
	prose := strings.Repeat("Each shelf takes fourteen jars, and there are six shelves. ", 4)
	query := "SELECT " + strings.Repeat("col1, col2, ", 20) + "total FROM orders LIMIT 100"
	for _, c := range []struct {
		name, text, answer string
		marks              bool
	}{
		{"a last line", prose + "\n81", "81", true},
		{"another letter case", prose + "So: YES.", "yes", true},
		{"a field", `{"why": "` + prose + `", "total": 81}`, "81", true},
		{"data", prose + `{"b": "x", "a": 1}`, `{"a":1,"b":"x"}`, true},
		{"a script with no spaces", strings.Repeat("算", 200) + "是", "是", true},
		{"one character too few", strings.Repeat("算", 199) + "是", "是", false},
		{"the whole text", prose, prose, false},
		{"computed rows", query, `[["b",7]]`, false},
		{"rows of which only a part is there", query, `[["b",100]]`, false},
		{"a result that stands in the query by chance", query, "100", false},
		{"a statement that writes", "INSERT INTO totals " + query, "100", false},
		{"a script", "jars = 0\nfor shelf in shelves:\n" + strings.Repeat("    jars = jars + 14\n", 12), "0", false},
		{"reasoning that begins with a sum", "Jars = 6 * 14. " + prose + "\n81", "81", true},
		{"a fenced query", "This should do:\n```sql\n" + query + "\n```", "[[100]]", false},
		{"a fenced answer", prose + "```\n81\n```", "81", true},
		{"a part of a number", query, "10", false},
		{"a part of a name", query, "1", false},
		{"no rows", query, "[]", false},
		{"a blank", prose, " ", false},
		{"data beside the answer", `{"total": 81, "ids": [` + strings.Repeat(`"A-123456789",`, 30) + `""]}`, "81", false},
	} {
		if got := sample.Reasoning(c.text, c.answer) != ""; got != c.marks {
			t.Errorf("%s: marks copies = %v, want %v", c.name, got, c.marks)
		}
	}
}

func TestHitHeaders(t *testing.T) {
	for header, hit := range map[string]bool{
		"X-Cache: HIT from proxy": true, "X-Portkey-Cache-Status: SEMANTIC HIT": true,
		"X-Cache: MISS": false, "X-Cache: hitch": false, "X-Rate-Limit: hit": false,
	} {
		name, value, _ := strings.Cut(header, ": ")
		if got := sample.HasHitHeader(map[string][]string{name: {value}}); got != hit {
			t.Errorf("%s: hit = %v, want %v", header, got, hit)
		}
	}
}
