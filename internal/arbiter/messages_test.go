package arbiter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

func samples(t *testing.T, values ...string) *pb.ArbitrateRequest {
	req := parse[pb.ArbitrateRequest](t, `merge_node:"q" nodes{id:"q"}`)
	for i, value := range values {
		req.Branches = append(req.Branches, cleanBranch("q", fmt.Sprint("q-", i+1), value))
	}
	return req
}

func TestMessagesNameTheCause(t *testing.T) {
	worked := map[string]*pb.ArbitrateRequest{}
	for _, c := range casetest.Load(t) {
		worked[c.Name] = c.Request
	}
	conflict := samples(t, "a", "a")
	conflict.Policy = &pb.Policy{HistoryRule: pb.HistoryRule_HISTORY_RULE_SAME_WORLD}
	conflict.Branches[0].History = parse[pb.History](t, `observations{key:"now" digest:"x"} observations{key:"now" digest:"y"}`)
	conflict.Branches[1].History = parse[pb.History](t, `observations{key:"other" digest:"x"} observations{key:"now" digest:"x"} observations{key:"now" digest:"z"}`)
	elsewhere := func(node, branch string) *pb.ArbitrateRequest {
		req := samples(t, "a", "a", "a")
		req.Branches[0].Ledger = parse[pb.Ledger](t, `reads{key:"k" sequence:3}`)
		req.Nodes = append(req.Nodes, parse[pb.Node](t, `id:"side" `+node))
		req.Branches = append(req.Branches, parse[pb.Branch](t, `id:"s" node_id:"side" `+branch))
		return req
	}

	for _, c := range []struct {
		req      *pb.ArbitrateRequest
		code     string
		subjects []string
		says     []string
	}{
		{worked["weak-ancestor"], "UNDER_REPLICATED", nil, []string{"price has 2 replicas; tolerating 1 fault takes 3."}},
		{worked["weak-ancestor"], "EXCESS_MARGIN", []string{"price"}, []string{"3 of 5", "1 of 2"}},
		{worked["weak-ancestor"], "LATENCY_ANOMALY", []string{"price"}, []string{"price-1, quote-1 and quote-2", "2.1 times"}},
		{worked["weak-ancestor-settled"], "REJECTED_INPUT", []string{"price"}, []string{"quote-1 and quote-2", "rejected at price"}},
		{worked["input-unknown"], "INPUT_UNKNOWN", []string{"price"}, []string{"from price", "inputs"}},
		{worked["one-model"], "UNDER_REPLICATED", []string{worked["one-model"].Branches[0].FaultDomain}, []string{"3 branches fill only 1 seat", "fault domain"}},
		{worked["cached-sample"], "CORRELATED_VOTES", nil, []string{"5 voters cast only 1 vote", "response cache"}},
		{worked["diverged-tree"], "PARENTS_DIVERGED", nil, []string{"act-7 and act-8 from start"}},
		{worked["diverged-tree"], "HISTORY_DIVERGED", []string{"cache()", "search()"}, []string{"observation 1", `act-7 and act-8 got full from "cache()"`, "got different results"}},
		{worked["missed-observation"], "HISTORY_DIVERGED", nil, []string{"had stopped", "SAME_WORLD"}},
		{conflict, "HISTORY_DIVERGED", []string{"now"}, []string{"asking number 2", "q-1 got y; q-2 got z"}},
		{worked["entangled"], "ENTANGLED", []string{"scratch/token"}, []string{"cannot be undone"}},
		{worked["entangled-reversible"], "ENTANGLED", []string{"scratch/token"}, []string{"baseline"}},
		{worked["no-ledger"], "LEDGER_UNKNOWN", nil, []string{"have no ledger", "isolation"}},
		{elsewhere(``, `ledger{writes{key:"k"}}`), "LEDGER_UNKNOWN", []string{"k", "side"}, []string{"made at side", "no sequence"}},
		{elsewhere(``, ``), "LEDGER_UNKNOWN", []string{"k", "side"}, []string{"side has a branch with no ledger", "first_sequence"}},
		{elsewhere(`launched:3`, `ledger{}`), "LEDGER_UNKNOWN", []string{"k", "side"}, []string{"side has 2 branches pending"}},
		{samples(t, "Paris", "paris ", "Lyon"), "TIE", nil, []string{"Under TEXT matching 2 voters"}},
		{samples(t, `{"a":1,"b":2}`, `{"b":2,"a":1}`, "3"), "TIE", nil, []string{"Under JSON matching 2 voters"}},
		{samples(t, "a", "b", "c"), "TIE", nil, []string{"All 3 answers differ", "a draft"}},
		{worked["one-lane"], "SHARED_DRAFT", []string{"summary"}, []string{"decide/1, decide/2 and decide/3", "a draft of its own"}},
		{worked["one-lane"], "UNDER_REPLICATED", nil, []string{"summary has 1 replica", "Write the draft again"}},
		{worked["given-after-draft"], "SHARED_DRAFT", []string{"summary"}, []string{"given node parse", "Make it a draft"}},
		{worked["given-after-draft"], "UNDER_REPLICATED", nil, []string{"3 branches fill only 1 seat", "one lane"}},
		{worked["unnamed-draft"], "INPUT_UNKNOWN", []string{"summary"}, []string{"branch_id"}},
		{worked["rejected-draft"], "REJECTED_INPUT", []string{"summary"}, nil},
		{worked["too-early"], "NO_QUORUM", nil, []string{"2 of 5 seats; the quorum is 3", "3 pending branches"}},
		{worked["out-of-budget"], "BUDGET_EXHAUSTED", nil, []string{"16 more branches", "17 so far", "is 32"}},
	} {
		finding := findingOf(decide(t, c.req), pb.FindingCode(pb.FindingCode_value["FINDING_CODE_"+c.code]))
		for _, phrase := range c.says {
			if !strings.Contains(finding.GetMessage(), phrase) {
				t.Errorf("%s says %q, without %q", c.code, finding.GetMessage(), phrase)
			}
		}
		if c.subjects != nil && !slices.Equal(finding.GetSubjects(), c.subjects) {
			t.Errorf("%s has the subjects %q, want %q", c.code, finding.GetSubjects(), c.subjects)
		}
	}
	if message := findingOf(decide(t, worked["diverged-tree"]), pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED).Message; strings.Contains(message, "SAME_WORLD") {
		t.Errorf("SAME_WORLD would not help, yet: %s", message)
	}
}

func TestMessagesAreShortPlainTextWithoutValues(t *testing.T) {
	req := samples(t)
	for i := range 100 {
		odd := fmt.Sprint(i, "\x1b[2J\n\u202e", strings.Repeat("é", 100))
		b := cleanBranch("q", odd, "secret")
		b.SampleId, b.ParentStateHash = "", odd
		b.History.Observations = []*pb.Observation{{Key: odd, Digest: odd}}
		b.Ledger = &pb.Ledger{Reads: []*pb.Read{{Prefix: true}}, Writes: []*pb.Write{{Key: odd}}}
		req.Branches = append(req.Branches, b)
	}
	findings := decide(t, req).Findings
	if len(findings) != 4 {
		t.Fatalf("got %d findings", len(findings))
	}
	for _, f := range findings {
		if len(f.Message) > 4000 || len(f.Subjects) > 16 || strings.Contains(f.Message, "secret") ||
			strings.ContainsFunc(f.Message, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("%v has %d subjects and says %q", f.Code, len(f.Subjects), f.Message)
		}
	}
}
