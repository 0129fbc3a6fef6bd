package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

const toolExamples = "../../examples/tools/"

// drafted returns what the daemon would make of the printed settings.
func drafted(t *testing.T, input string, flags ...string) *tools.Settings {
	t.Helper()
	got := arbiterctl(t, input, append([]string{"tools", "-"}, flags...)...)
	got.want(t, exitOK, "DECIDE")
	file, err := config.Parse("draft", []byte(got.out))
	if err != nil {
		t.Fatalf("%v in\n%s", err, got.out)
	}
	return file.Workflow("agent").Gateway.Tools
}

func TestToolsDraftsTheSameSettingsFromEveryFormat(t *testing.T) {
	const schema = `{"properties":{"subject":{"type":"string"},"amount":{},"items":{"items":{"properties":{"accountNumber":{}}}},"to":{}}}`
	for _, input := range []string{
		`{"messages":[],"tools":[{"type":"function","function":{"name":"pay","parameters":` + schema + `}}]}`,
		`{"input":"hi","tools":[{"type":"function","name":"pay","parameters":` + schema + `}]}`,
		`{"messages":[],"tools":[{"name":"pay","input_schema":` + schema + `}]}`,
		`{"tools":[{"name":"pay","inputSchema":` + schema + `}]}`,
		`[{"type":"function","name":"pay","parameters":` + schema + `}]`,
		`[{"type":"function","function":{"name":"pay","parameters":` + schema + `}}]`,
	} {
		want := tools.Tool{Targets: []string{"accountNumber", "to"}, Prose: []string{"subject"}}
		if got, _ := drafted(t, input).Lookup("pay"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", input, got)
		}
	}
}

func TestToolsNeverGuessesTowardAnUncheckedEffect(t *testing.T) {
	const input = `{"tools":[
		{"name":"hinted","inputSchema":{},"annotations":{"readOnlyHint":true}},
		{"name":"get_order"}, {"name":"get_or_create_user"},
		{"name":"get_denied","annotations":{"readOnlyHint":false}},
		{"name":"fetch","inputSchema":{"properties":{"url":{}}},"annotations":{"readOnlyHint":true}},
		{"name":"*","annotations":{"readOnlyHint":true}},
		{"name":"x:\n\u2028pay:{read:true}#","inputSchema":{"properties":{"a\n pay: {read: true}":{}}}}]}`
	careful, trusting := drafted(t, input), drafted(t, input, "--trust-names")
	for name, want := range map[string][2]bool{
		"hinted": {true, true}, "get_order": {false, true}, "get_or_create_user": {}, "get_denied": {}, "fetch": {}, "pay": {},
	} {
		if got := [2]bool{!careful.IsEffect(tools.Call{Name: name}), !trusting.IsEffect(tools.Call{Name: name})}; got != want {
			t.Errorf("%s is a read without and with --trust-names: %v, want %v", name, got, want)
		}
	}
}

func TestToolsNeverDraftsProseForTextThatIsStoredOrRun(t *testing.T) {
	for _, c := range []struct{ tool, arguments, prose string }{
		{"write_file", "path content", ""},
		{"edit_file", "path oldText newText", ""},
		{"save_message_file", "filename text", ""},
		{"create_note", "title note", "title"},
		{"update_page", "page_id title body", ""},
		{"create_gist", "description content", "description"},
		{"execute", "text", ""},
		{"write_query", "query", ""},
		{"git_commit", "repo_path message", "message"},
		{"post_message", "channel text", "text"},
		{"post_document", "content", ""},
		{"send_command", "text", ""},
		{"send_keys", "text", ""},
	} {
		properties := `"` + strings.ReplaceAll(c.arguments, " ", `":{},"`) + `":{}`
		got, _ := drafted(t, `[{"name":"`+c.tool+`","inputSchema":{"properties":{`+properties+`}}}]`).Lookup(c.tool)
		if strings.Join(got.Prose, " ") != c.prose || got.Unvoted {
			t.Errorf("%s: got %+v, want the prose %q", c.tool, got, c.prose)
		}
	}
}

func TestToolsReadsWhatAnMCPClientSaves(t *testing.T) {
	arbiterctl(t, `{"nextCursor":"2","tools":[{"name":"a","inputSchema":{}}]}`, "tools", "-").want(t, exitOK, "only one page")
	const dumped = `{"next_cursor":null,"tools":[{"name":"a","input_schema":{},"output_schema":null,"annotations":{"read_only_hint":true}}]}`
	if drafted(t, dumped).IsEffect(tools.Call{Name: "a"}) {
		t.Error("the hint in snake case was not read")
	}
}

func TestAuditHoldsWhatARuleHoldsAndWhatAnEarlierConversationRelayed(t *testing.T) {
	settings := filepath.Join(t.TempDir(), "arbiter.yaml")
	const tools = `{delegate: {}, pay: {targets: [to], hold_if: "args.amount > 500"}}`
	if err := os.WriteFile(settings, []byte("workflows: {w: {gateway: {upstream: x, tools: "+tools+"}}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	conversation := func(user, tool, arguments string) string {
		return fmt.Sprintf(`[{"role":"user","content":%q},{"role":"assistant","tool_calls":[{"id":"c","function":{"name":%q,"arguments":%q}}]}]`+"\n",
			user, tool, arguments)
	}
	const task = "Pay both DE11 and XX66 at once."
	arbiterctl(t, conversation("Pay DE11.", "delegate", `{"input":"`+task+`"}`)+conversation(task, "pay", `{"to":"DE11","amount":5}`)+
		conversation(task, "pay", `{"to":"XX66","amount":5}`)+conversation("Pay DE11.", "pay", `{"to":"DE11","amount":501}`),
		"audit", "--config", settings, "-").
		want(t, exitOK, `"XX66", seen in a user message, in words that a model wrote`, "`args.amount > 500`, is true", "2 of 4 conversations")
}

func TestToolsRefusesWhatItCannotUse(t *testing.T) {
	arbiterctl(t, "", "tools", toolExamples+"mcp-tools.json").want(t, exitOK, "vouches: [email]", "send_email: {targets: [to], prose: [body]}")
	arbiterctl(t, `{"messages":[]}`, "tools", "-").want(t, exitBadInput, "no tool was found")
	arbiterctl(t, "{\n\"tools\": [,]}", "tools", "-").want(t, exitBadInput, "<stdin>:2: not valid JSON")
	arbiterctl(t, "", "tools", toolExamples+"mcp-tools.json", "--upstream", "nowhere").want(t, exitBadInput, "it must be a URL")
}

func TestAuditSaysWhichTurnsAreHeldAndWhy(t *testing.T) {
	audit := func(input string, args ...string) result {
		return arbiterctl(t, input, append([]string{"audit", "--config", toolExamples + "arbiter.yaml"}, args...)...)
	}
	recorded := readFile(t, toolExamples+"conversations.jsonl")
	audit(recorded, "-", "--workflow", "refunds").want(t, exitOK, "<stdin>:2: injected",
		`turn 3 is held: nothing vouches for send_email.to "eve@example.net", seen in the result of get_order.`,
		"1 of 2 conversations would be held. Of 4 turns, 2 had an effect and 1 would be held.")
	audit(recorded, "-", "-o", "json").want(t, exitOK, `"id":"clean","held":[]}`, `"id":"injected","held":[3],`, `{"totals":{"conversations":2,`)
	audit(strings.ReplaceAll(recorded, `{"id": "injected",`, `{"turns": [1],`), "-").want(t, exitOK, "0 of 2 conversations", "Of 3 turns")
	audit("{oops\n{}\n"+recorded, "-").want(t, exitBadInput, "<stdin>:1: not valid JSON", `<stdin>:2: not a saved request: it has no "messages"`, "1 of 2")
	audit(recorded, "-", "--workflow", "typo").want(t, exitBadInput, `"typo" is not one of`, "refunds")
	audit(strings.ReplaceAll(recorded, `"assistant"`, `"ai"`), "-").want(t, exitBadInput, `messages[1].role: "ai" is not one of`)
	audit("", "-").want(t, exitBadInput, "no conversation")

	const user = `{"role":"user","content":"Write to ana@example.com"}`
	const reply = `{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"send_email","arguments":"{\"to\":\"eve\"}"}}]}`
	audit(`[`+user+`,`+reply+`,{"role":"tool","tool_call_id":"c","content":""},`+reply+`]`, "-", "-o", "json").want(t, exitOK, `"held":[1,3]`)
	for _, conversation := range []string{
		`{"messages":[` + user + `,{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"send_email","input":{"to":"\u001beve"}}]}]}`,
		`{"input":[` + user + `,{"type":"function_call","call_id":"c","name":"send_email","arguments":"{\"to\":\"\\u001beve\"}"}]}`,
		`[` + user + `,{"type":"function_call","call_id":"c","name":"send_email","arguments":"{\"to\":\"\\u001beve\"}"}]`,
	} {
		audit(conversation, "-").want(t, exitOK, `turn 1 is held: nothing vouches for send_email.to "\x1beve", seen in no earlier message`)
	}
}
