package picture

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

func draw(t *testing.T, req *pb.ArbitrateRequest) string {
	t.Helper()
	req.Explain = true
	decision, err := decider.Call(t.Context(), decider.InProcess, req)
	if err != nil {
		t.Fatal(err)
	}
	return DOT(req, decision)
}

func wantLines(t *testing.T, dot string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(dot) {
			t.Errorf("nothing matches %s in\n%s", pattern, dot)
		}
	}
}

func TestPicturesTellTheWorkedCases(t *testing.T) {
	want := map[string][]string{
		"weak-ancestor": {"price: REEXPAND", "quote: PROVISIONAL", "3 of 5 seats", "weakest ancestor: 2 replicas, needs 3",
			`n0:r0out:e -> n1:r0in:w .*“90” unsettled`, "Run 1 new branch of price", `n0 -> remedy0`},
		"weak-ancestor-settled": {`r0in.*quote-1, quote-2.*poisoned`, `r0in.*price-1.*dissented`, `n0:r0out:e -> n1:r0in:w .*“90” rejected`},
		"entangled":             {"scratch/token.*written by act-1", `r1in.*act-2, act-3, act-4.*void`, `n0key0 -> n0:r1in`},
		"diverged-tree":         {"act-7, act-8.*void, from start", "not counted"},
		"three-lanes":           {"summary: draft", `n1:r0out:e -> n2:r0in:w`, `n1:r2out:e -> n2:r2in:w`, `r2in.*decide/3.*endorsed, lane 3`},
		"one-lane":              {"summary: PROVISIONAL", `r0in.*decide/1, decide/2,.*decide/3.*lane 1`, "note: SHARED_DRAFT"},
		"rejected-draft":        {`r0out:e -> n2:r0in:w .*rejected`, `r1out:e -> n2:r1in:w .*rejected`, `r2out:e -> n2:r2in:w \[label=< >\]`},
		"cross-checked":         {"cross-checks", "note: CROSS_CHECKED"},
	}
	for _, c := range casetest.Load(t) {
		name := strings.TrimSuffix(c.Name, ".json")
		wantLines(t, draw(t, c.Request), want[name]...)
		delete(want, name)
	}
	if len(want) > 0 {
		t.Errorf("cases not found: %v", want)
	}
}

func sealed(req *pb.ArbitrateRequest, id string, dependsOn []string, values ...string) {
	req.MergeNode = id
	req.Nodes = append(req.Nodes, &pb.Node{Id: id, DependsOn: dependsOn, Isolation: pb.Isolation_ISOLATION_SEALED})
	for i, value := range values {
		branch := fmt.Sprint(id, "-", i)
		req.Branches = append(req.Branches, &pb.Branch{Id: branch, NodeId: id, Value: value, SampleId: branch})
	}
}

func longChain() *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	sealed(req, "s0", nil, "x", "x", "x")
	for i := 1; i < 2000; i++ {
		values := []string{"x", "x", "x"}
		switch i {
		case 700:
			values = values[:2]
		case 1999:
			for j := range 500 {
				values = append(values, fmt.Sprint(j))
			}
		}
		sealed(req, fmt.Sprint("s", i), []string{req.MergeNode}, values...)
	}
	req.Policy = &pb.Policy{MaxBranches: new(uint32(4000))}
	return req
}

func TestALargeGraphFoldsToWhatMatters(t *testing.T) {
	dot := draw(t, longChain())
	wantLines(t, dot, "s700: PROVISIONAL", "s1999: REEXPAND", "1997 more nodes", "through folded nodes", "and 493 more branches")
	if len(dot) > 10_000 {
		t.Errorf("%d bytes", len(dot))
	}
}

const markup = "<b>\"a\"&\\N\x1b\n]>];\uffff"

func markupRequest() *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{}
	sealed(req, markup, nil, markup, " ")
	return req
}

func TestUsersTextStaysText(t *testing.T) {
	dot := draw(t, markupRequest())
	wantLines(t, dot, regexp.QuoteMeta(`&lt;b&gt;&#34;a&#34;&amp;\\N\\x1b\\n]&gt;];\\uffff: REEXPAND`))
	if strings.ContainsAny(dot, "\x1b\uffff") || strings.Contains(dot, `"a"`) {
		t.Errorf("unescaped text in\n%s", dot)
	}
}

func TestGraphvizTakesEveryPicture(t *testing.T) {
	if _, err := exec.LookPath("dot"); err != nil && os.Getenv("CI") == "" {
		t.Skip("Graphviz is not installed")
	}
	all := draw(t, markupRequest()) + draw(t, longChain())
	for _, c := range casetest.Load(t) {
		all += draw(t, c.Request)
	}
	var complaints strings.Builder
	command := exec.Command("dot", "-Tsvg")
	command.Stdin, command.Stderr = strings.NewReader(all), &complaints
	svg, err := command.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("%v: %.2000s", err, &complaints)
	}
	for decoder := xml.NewDecoder(strings.NewReader(string(svg))); err == nil; {
		_, err = decoder.Token()
	}
	if !errors.Is(err, io.EOF) {
		t.Errorf("the SVG is not well formed: %v", err)
	}
}
