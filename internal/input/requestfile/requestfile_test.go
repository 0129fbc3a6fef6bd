package requestfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func readOne(t *testing.T, name, text string) *Request {
	t.Helper()
	var requests []*Request
	for request, err := range Read(name, strings.NewReader(text)) {
		if err != nil {
			t.Fatal(err)
		}
		requests = append(requests, request)
	}
	if len(requests) != 1 {
		t.Fatalf("got %d requests", len(requests))
	}
	return requests[0]
}

func wantMessage(t *testing.T, got *Request, text string) {
	t.Helper()
	want := &pb.ArbitrateRequest{}
	if err := prototext.Unmarshal([]byte(text), want); err != nil {
		t.Fatal(err)
	}
	if !proto.Equal(got.Message, want) {
		t.Errorf("got  %v\nwant %v", got.Message, want)
	}
}

func TestEverySpellingGivesOneRequest(t *testing.T) {
	const want = `merge_node: "n" nodes {id: "n" depends_on: "m"} policy {max_faults: 0 history_rule: HISTORY_RULE_SAME_WORLD}
		branches {id: "😀" history {} ledger {reads {key: "k" sequence: 10 prefix: true}} latency {seconds: 1 nanos: 500000000}}`
	spellings := map[string]string{
		"canonical.json": `{"merge_node":"n","nodes":[{"id":"n","depends_on":["m"]}],"policy":{"max_faults":0,"history_rule":"HISTORY_RULE_SAME_WORLD"},` +
			`"branches":[{"id":"😀","history":{},"ledger":{"reads":[{"key":"k","sequence":"10","prefix":true}]},"latency":"1.5s"}]}`,
		"typed.json": `
{
	"mergeNode": "n", "workflow": null,
"nodes": [
{"id": "n", "dependsOn": ["m"]}
]
, "Policy":
{"max-faults": "0", "historyRule": "Same-World"},

  "branches": [{"id": "\ud83d\ude00", "history": {}, "latency": "1500ms",
     "ledger": {"reads": [{"key": "k", "sequence": 1e1, "prefix": true}]}}]
}
`,
		"block.yaml": `# a comment
%YAML 1.1
---
merge_node: n
workflow:
nodes:
- id: n
  depends_on: m
policy: {maxFaults: 0, history_rule: same_world}
branches:
  - <<: [{id: other, history: {}}, {latency: 1.5 s, history: {observations: [{}]}}]
    id: 😀
    sample_id: ~
    ledger:
      reads: [{key: k, sequence: 010, prefix: Yes}]
...
---
`,
		"flow.yml": `{merge_node: &n n, nodes: [{id: *n, depends_on: [m]}], policy: {max_faults: 0, history_rule: 2},
  branches: [{id: 😀, history: {}, ledger: {reads: [{key: k, sequence: 10, prefix: true}]}, latency: 1.5s}]}`,
	}
	for name, text := range spellings {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		for saved, text := range map[string]string{"plain": text, "windows": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "utf16": utf16, "old Mac": strings.ReplaceAll(text, "\n", "\r")} {
			t.Run(name+"/"+saved, func(t *testing.T) {
				wantMessage(t, readOne(t, name, text), want)
				wantMessage(t, readOne(t, "<stdin>", text), want)
			})
		}
	}
}

func TestValuesKeepTheirTextAsTyped(t *testing.T) {
	for _, value := range []string{"1.10", "no", "007", "0x1F", "1e3", "True", "2024-01-02", "12:30", "1_000", ".inf", "12345678901234567890123", "<<"} {
		wantMessage(t, readOne(t, "f.yaml", "branches:\n- value: "+value), fmt.Sprintf("branches {value: %q}", value))
	}
	for _, value := range []string{"1.10", "1e3", "false", "12345678901234567890123"} {
		wantMessage(t, readOne(t, "f.json", `{"branches":[{"value":`+value+`}]}`), fmt.Sprintf("branches {value: %q}", value))
	}
	wantMessage(t, readOne(t, "f.yaml", "workflow: 'null'"), `workflow: "null"`)
	wantMessage(t, readOne(t, "f.json", `{"Workflow":"null"}`), `workflow: "null"`)
}

// outline gives "line=merge_node" for a request and "line!" for an error.
func outline(name, text string) (got []string) {
	for request, err := range Read(name, strings.NewReader(text)) {
		if bad, ok := errors.AsType[*textfile.Error](err); ok {
			got = append(got, fmt.Sprint(bad.Line, "!"))
		} else {
			got = append(got, fmt.Sprint(request.Line, "=", request.Message.GetMergeNode()))
		}
	}
	return got
}

func TestABrokenRequestSparesItsNeighbors(t *testing.T) {
	const a, b = `{"merge_node":"a"}` + "\n", `{"merge_node":"b"}` + "\n"
	pretty := func(node string) string { return "{\n  \"merge_node\": \"" + node + "\"\n}\n" }
	for text, want := range map[string]string{
		a + `{"nodes":[` + "\n" + b:                        "1=a 2! 3=b",
		a + `{"merge_node":` + "\n" + b:                    "1=a 2! 3=b",
		a + `{"merge_node":"cut` + "\n" + b:                "1=a 2! 3=b",
		a + "{oops\nnot json\n\n" + b:                      "1=a 2! 3! 5=b",
		a + "[1,\n" + b + a:                                "1=a 2! 3=b 4=a",
		a + "{\n" + `{"typo":1}` + "\n" + b:                "1=a 3! 4=b",
		"not json\n" + a:                                   "1! 2=a",
		"  " + a + `  {"nodes":[` + "\n  " + b:             "1=a 2! 3=b",
		a + "\ufeff" + b:                                   "1=a 2=b",
		strings.TrimSpace(a) + b:                           "1=a 1=b",
		pretty("a") + "{\n  \"x\" 1\n}\n" + pretty("b"):    "1=a 5! 7=b",
		pretty("a") + "{\n  \"nodes\": []\n" + pretty("b"): "1=a 5! 6=b",
		"{\n  \"merge_node\": \"a\"},\n  \"nodes\": []\n}": "2!",
		"[\n" + a + ",5,\n" + b + "]":                      "2=a 3! 4=b",
		"merge_node: a\n---\nx: [\n---\nmerge_node: b\n":   "1=a 4! 5=b",
		"---\n---\nmerge_node: a\n...\n...\nmerge_node: b": "3=a 6=b",
		"- merge_node: a\n- x: 1\n- merge_node: b\n":       "1=a 2! 3=b",
		strings.ReplaceAll(a+"{\n"+b, "\n", "\r"):          "1=a 2! 3=b",
		a + "---\n" + b:                                    "1=a 3=b",
		"":                                                 "0!",
		"\ufeff\r\n# nothing\n":                            "0!",
		"[]":                                               "0!",
	} {
		if got := outline("<stdin>", text); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q: got %v, want %s", text, got, want)
		}
	}
}

func TestErrorsNameLineFieldAndCause(t *testing.T) {
	for _, c := range [][3]string{
		{"f.json", "{\n\"nodes\": [{},\n{\"idd\": 1}]}", "f.json:3: nodes[1].idd: unknown field; the fields here are id, depends_on"},
		{"f.json", "{\"merge_node\":\"a\",\n\"mergeNode\":\"b\"}", "f.json:2: merge_node: already set on line 1"},
		{"f.json", "{\"nodes\":[{},\n]}", "f.json:1: not valid JSON at column 13: a comma comes before a closing bracket"},
		{"f.json", "{“nodes”:[]}", "f.json:1: not valid JSON at column 2: the character U+201C"},
		{"f.json", `{"nodes":[null]}`, "f.json:1: nodes[0]: expected an object"},
		{"f.json", `{"nodes":{"id":"a"}}`, "f.json:1: nodes: expected a list, but found an object"},
		{"f.json", `{"workflow":"\ud800 and on"}`, "f.json:1: workflow: not valid JSON at column 14: invalid surrogate pair"},
		{"f.json", "\ufeff{\"workflow\":\"caf\xe9\"}", "f.json:1: workflow: not valid JSON at column 17: the text is not valid Unicode"},
		{"f.yaml", "\ufeffnodes: []\nworkflow: caf\xe9", "f.yaml:2: the line is not valid Unicode"},
		{"f.yaml", "---\n---\npolicy:\n  history_rule: same", `f.yaml:4: policy.history_rule: expected one of same_history, same_world, but found "same"`},
		{"f.yaml", "policy: {max_faults: -1}", "f.yaml:1: policy.max_faults: expected a whole number"},
		{"f.yaml", "policy: {max_faults: 1.5}", "f.yaml:1: policy.max_faults: expected a whole number"},
		{"f.yaml", "policy: {max_faults: 4294967296}", "f.yaml:1: policy.max_faults: expected a whole number"},
		{"f.yaml", "explain: maybe", "f.yaml:1: explain: expected true or false"},
		{"f.yaml", "branches:\n- latency: 3", "f.yaml:2: branches[0].latency: expected a duration with its unit"},
		{"f.yaml", "branches:\n- value: {a: 1}", "f.yaml:2: branches[0].value: expected text"},
		{"f.yaml", "nodes:\n- given: {}\n  summary: {}", "f.yaml:3: nodes[0].summary: cannot be set together with given"},
		{"f.yaml", "nodes:\n\t- id: a", "indent with spaces"},
		{"f.yaml", "workflow: a\nworkflow: b", "f.yaml:2: workflow: already set on line 1"},
		{"f.yaml", "{workflow: a}\nnodes: []", "f.yaml:2: not valid YAML"},
		{"f.yaml", "workflow: *missing", "f.yaml:1: not valid YAML"},
		{"f.yaml", "policy: &p {<<: *p}", "merges itself"},
		{"f.yaml", "workflow:\u00a0w\nnodes: []", "line 1 has a no-break space"},
		{"f.yaml", "# old Mac\rnodes: []\rx: 1", "f.yaml:3: x: unknown field"},
		{"f.yaml", "nodes: &n [*n]", "holds or merges itself"},
		{"f.yaml", "---\n---\nworkflow: a\nWorkflow: b", "f.yaml:4: workflow: already set on line 3"},
		{"f.yaml", "policy:\n  <<: 5", "f.yaml:2: policy.<<: unknown field"},
		{"f.yaml", "just words", `f.yaml:1: expected an object`},
		{"f.yaml", "nodes: [&n {depends_on: [" + strings.Repeat("a,", 2000) + "]}" + strings.Repeat(",*n", 2000) + "]", "list elements"},
	} {
		var got []error
		for _, err := range Read(c[0], strings.NewReader(c[1])) {
			got = append(got, err)
		}
		if len(got) != 1 || got[0] == nil || !strings.Contains(got[0].Error(), c[2]) {
			t.Errorf("%.80q: got %v, want %q", c[1], got, c[2])
		}
	}
}

func TestRefuseFindsTheFieldsLine(t *testing.T) {
	json := readOne(t, "f.json", "\n{\n\"branches\": [\n{\"id\": \"a\"},\n{\"id\": \"b\",\n\"nodeId\": \"x\"}]}")
	yaml := readOne(t, "f.yaml", "---\nworkflow: w\nbranches:\n- id: a\n- id: b\n  node_id: x\n")
	for field, want := range map[string]int{"": 2, "merge_node": 2, "branches": 3, "branches[0].node_id": 4, "branches[1]": 5, "branches[1].node_id": 6, "branches[9]": 3} {
		for _, request := range []*Request{json, yaml} {
			if got := request.Refuse(field, "why"); got.Line != want || got.Field != field {
				t.Errorf("got %v, want line %d", got, want)
			}
		}
	}
}

func TestAnOversizedDocumentIsRefusedAndPassed(t *testing.T) {
	text := "workflow: " + strings.Repeat("x", maxYAMLBytes) + "\n---\nmerge_node: b\n"
	if got := outline("f.yaml", text); !slices.Equal(got, []string{"1!", "3=b"}) {
		t.Errorf("got %v", got)
	}
}

func TestAFailedReadNeverYieldsPartOfARequest(t *testing.T) {
	var got []error
	for _, err := range Read("f.yaml", io.MultiReader(strings.NewReader("merge_node: a\n"), iotest.ErrReader(io.ErrClosedPipe))) {
		got = append(got, err)
	}
	if len(got) != 1 || !errors.Is(got[0], io.ErrClosedPipe) {
		t.Errorf("got %v", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("{\"merge_node\":\"a\",\n\"branches\":[{\"id\":1,\"latency\":\"1s\"}]}\n[{}]")
	f.Add("nodes:\n- &a {id: a}\n- <<: *a\n---\n- policy: {enforce: [tie]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		outcomes := 0
		for request, err := range Read("<stdin>", strings.NewReader(text)) {
			outcomes++
			if err != nil {
				continue
			}
			if _, err := proto.Marshal(request.Message); err != nil {
				t.Errorf("the request cannot be sent: %v", err)
			}
			if refusal := request.Refuse("branches[0].id", ""); refusal.Line < 1 {
				t.Errorf("no line in %v", refusal)
			}
		}
		if outcomes == 0 {
			t.Error("neither a request nor an error")
		}
	})
}
