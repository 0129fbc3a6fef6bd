package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Summary counts the outcomes of many requests. The zero value is ready to use.
type Summary struct {
	Decided  int
	Bad      int
	verdicts map[pb.Verdict]int
	reasons  map[string]int
}

// Add counts a decision.
func (s *Summary) Add(d *pb.Decision) {
	if s.Decided == 0 {
		s.verdicts, s.reasons = map[pb.Verdict]int{}, map[string]int{}
	}
	s.Decided++
	s.verdicts[d.GetVerdict()]++
	for _, reason := range Reasons(d) {
		s.reasons[reason]++
	}
}

func (s *Summary) String() string {
	text := fmt.Sprintf("%s: %d COMMIT, %d PROVISIONAL, %d REEXPAND, %d ESCALATE", Count(s.Decided+s.Bad, "request"),
		s.verdicts[pb.Verdict_VERDICT_COMMIT], s.verdicts[pb.Verdict_VERDICT_PROVISIONAL],
		s.verdicts[pb.Verdict_VERDICT_REEXPAND], s.verdicts[pb.Verdict_VERDICT_ESCALATE])
	if s.Bad > 0 {
		text += fmt.Sprintf(", %d bad", s.Bad)
	}
	if len(s.reasons) > 0 {
		text += "\nHeld back by: " + Ranking(s.reasons)
	}
	return text + "\n"
}

// Reasons returns the codes of the findings that are more than notes, each once.
func Reasons(d *pb.Decision) []string {
	var reasons []string
	for _, finding := range d.GetFindings() {
		if name := Name(finding.GetCode()); finding.GetEffect() != pb.Effect_EFFECT_NOTE && !slices.Contains(reasons, name) {
			reasons = append(reasons, name)
		}
	}
	return reasons
}

// Commonest returns the keys by falling count, then by name.
func Commonest(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
}

// Ranking returns counts as "TIE 7, NO_QUORUM 2".
func Ranking(counts map[string]int) string {
	names := Commonest(counts)
	for i, name := range names {
		names[i] = fmt.Sprintf("%s %d", name, counts[name])
	}
	return strings.Join(names, ", ")
}

// Counts returns a titled list of the commonest keys, safe to show. It is empty if there are none.
func Counts(title string, counts map[string]int) string {
	const most = 20
	if len(counts) == 0 {
		return ""
	}
	text := "\n" + title + ":\n"
	for _, key := range Commonest(counts)[:min(len(counts), most)] {
		text += fmt.Sprintf("%8d  %s\n", counts[key], printable.Text(printable.Clip(key, 100)))
	}
	if len(counts) > most {
		text += fmt.Sprintf("%8s  and %d more\n", "", len(counts)-most)
	}
	return text
}
