package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

const clean = `workflows:
  default:
    floor: {max_faults: 2, history_rule: same_history, enforce: [thin_ancestor]}
  refunds:
    policy: {quorum: {lead: 2}, max_branches: 9}
    gateway:
      upstream: https://one.example/v1
      on_hold: ask
      witnesses:
        - {model: sibling, upstream: https://one.example/v1/}
        - {model: other, upstream: https://two.example, api_key_env: KEY}
      tools:
        search_*: {read: true}
        refund: {targets: [order_id], prose: [reason]}
`

func load(t *testing.T, text string) (*config.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "arbiter.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := config.Load(path)
	if err == nil {
		err = file.Resolve(func(name string) string { return map[string]string{"KEY": "secret\n"}[name] })
	}
	return file, err
}

func TestAFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	for name, text := range map[string]string{
		"clean":                clean,
		"on Windows":           "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"as a document":        "---\n" + clean + "---\n",
		"in another case":      strings.NewReplacer("on_hold: ask", "On-Hold: ASK", "read: true", "Read: Yes", "same_history", "SAME_HISTORY").Replace(clean),
		"with a list of one":   strings.ReplaceAll(clean, "[order_id]", "order_id"),
		"with a merged anchor": strings.NewReplacer("search_*: {", "find: &read {read: true}\n        search_*: {<<: *read, ", "read: true}\n        refund", "}\n        refund").Replace(clean),
	} {
		file, err := load(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		unlisted, refunds := file.Workflow("unlisted").Floor, file.Workflow("refunds")
		gateway := refunds.Gateway
		refund, _ := gateway.Tools.Lookup("refund")
		got := fmt.Sprintln(unlisted.GetMaxFaults(), unlisted.HistoryRule, unlisted.Enforce, refunds.Floor == nil, refunds.Policy.Quorum.Lead,
			refunds.Policy.GetMaxBranches(), gateway.Upstream, gateway.OnHold, gateway.Witnesses[0].IsKeyedApart(), gateway.Witnesses[1].Upstream,
			gateway.Witnesses[1].Key, !gateway.Tools.IsEffect(tools.Call{Name: "search_web"}), refund)
		const want = "2 HISTORY_RULE_SAME_HISTORY [FINDING_CODE_THIN_ANCESTOR] true 2 9 https://one.example/v1 ask false https://two.example " +
			"secret true {false [order_id] [reason] [] map[] <nil> <nil> false}\n"
		if got != want {
			t.Errorf("%s:\ngot  %swant %s", name, got, want)
		}
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{clean, "# nothing\n", `:1: .*is empty`},
		{"workflows:", "workflow:", `:1: workflow: unknown key; the keys here are workflows`},
		{"max_faults: 2", "max_faults: -1", `:3: workflows.default.floor.max_faults: .*whole number`},
		{"max_faults: 2", "max_branches: 2", `:3: .*max_branches: unknown key`},
		{"thin_ancestor", "thin", `:3: .*enforce: .*thin_ancestor`},
		{"{lead: 2}", "{seats: 3, of: 2}", `:5: .*quorum`},
		{"  refunds:", "  default:", `:4: .*already set on line 2`},
		{"  refunds:", "  my refunds:", `:6: .*part of a URL`},
		{"      upstream: https://one.example/v1\n", "", `:6: .*needs an "upstream"`},
		{"upstream: https://one.example/v1\n", "upstream: one.example\n", `:7: .*must be a URL`},
		{"https://two", "https://me:pass@two", `:11: .*no user`},
		{"on_hold: ask", "on_hold: “ask”", `:8: .*curly quote`},
		{"on_hold: ask", "on_hold: warn", `:8: .*not one of error, wait, ask, shadow`},
		{"      on_hold", "\ton_hold", `:8: .*tab`},
		{"env: KEY", "env: sk-pass", `:11: .*environment variable`},
		{"search_*", "*_search", `:13: .*put quotes`},
		{"read: true", "read: true, targets: [q]", `:13: .*a read is never checked`},
		{"{targets: [order_id], prose: [reason]}", `{targets: "a, b"}`, `:14: .*has a comma`},
		{"targets: [order_id]", `targets: ["*"]`, `:14: .*only in vouches`},
		{"prose: [reason]", `hold_if: "args.amount >"`, `:14: .*refund.hold_if: it is not a condition in CEL: at character 14`},
		{"prose: [reason]", `hold_if: "amount > 5"`, `:14: .*undeclared reference to 'amount'`},
		{"prose: [reason]", `read_if: "size(args)"`, `:14: .*must give true or false`},
		{"prose: [reason]", `read_if: "args.sql.matches('(')"`, `:14: .*read_if: it is not a condition`},
		{"read: true", "read: true, hold_if: 'true'", `:13: .*would do nothing`},
		{"prose: [reason]", `allow: {order_id: ["A-[0"]}`, `:14: .*not a pattern`},
		{"prose: [reason]", `allow: {to: ["*@corp.example"]}`, `:14: .*"to" is not in targets`},
		{"targets:", "target:", `:14: .*refund.target: unknown key`},
		{"  refunds:", "---\nworkflows:\n  refunds:", `:5: .*second YAML document`},
	} {
		_, err := load(t, strings.Replace(clean, c.from, c.to, 1))
		if err == nil || !regexp.MustCompile("arbiter.yaml"+c.want).MatchString(err.Error()) || strings.Contains(err.Error(), "pass@") || strings.Contains(err.Error(), "sk-") {
			t.Errorf("with %q: want %s, got %v", c.to, c.want, err)
		}
	}
}

func TestTheExamplesInTheDocsLoad(t *testing.T) {
	for _, page := range []string{"settings.md", "gateway.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		examples := regexp.MustCompile("(?s)```yaml\n(workflows:.*?)```").FindAllSubmatch(text, -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			if _, err := config.Parse(page, example[1]); err != nil {
				t.Error(err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("workflows: &a {x: {<<: *a}, <<: [*a, *a]}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := config.Parse("file", text)
		if err == nil {
			err = file.Resolve(func(string) string { return "key" })
		}
		if err != nil && !strings.HasPrefix(err.Error(), "file") {
			t.Errorf("the mistake has no place: %v", err)
		}
	})
}
