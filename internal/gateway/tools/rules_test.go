package tools_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/values"
)

func condition(t *testing.T, text string) *tools.Condition {
	t.Helper()
	c, err := tools.NewCondition(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAllowVouchesForEachTargetThatMatches(t *testing.T) {
	listed := map[string]tools.Tool{"send": {Targets: []string{"to", "cc"}, Allow: map[string][]values.Pattern{
		"to": {"*@corp.example"}, "*": {"https://docs.corp.example/**"},
	}}}
	got, _ := targetsOf(t, listed, `{"to":"Ada <ada@corp.example>, eve@y.example","cc":"bo@corp.example",
		"body":"[a](https://docs.corp.example/a) and https://y.example"}`)
	if want := []string{"https://y.example", "bo@corp.example", "eve@y.example"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAConditionHoldsWhenItIsTrueOrCannotBeEvaluated(t *testing.T) {
	long := `{"l":[` + strings.Repeat("1,", 2000) + `1]}`
	for _, c := range []struct{ holdIf, arguments, want string }{
		{"args.amount > 500", `{"amount":500}`, ""},
		{"args.amount > 500", `{"amount":500.01}`, "is true"},
		{"args.amount > 500", `{"amount":1e999}`, "is true"},
		{"args.amount > 500", `{"amount":"s3cret"}`, "could not"},
		{"args.amount > 500", `{}`, "could not"},
		{"args.amount > 500", `{"amount":1,"Amount":900}`, "could not"},
		{"args.?amount.orValue(0) > 500", `{}`, ""},
		{"args.id == 9007199254740993", `{"id":9007199254740992}`, ""},
		{"args.content.trim() == ''", `{"content":" \n"}`, "is true"},
		{"args.flag", `{"flag":"s3cret"}`, "could not"},
		{"args[args.key] == 1", `{"key":"s3cret"}`, "could not"},
		{"args.l.exists(a, args.l.exists(b, a != b))", long, "could not"},
	} {
		_, ballot := targetsOf(t, map[string]tools.Tool{"send": {HoldIf: condition(t, c.holdIf)}}, c.arguments)
		if (ballot.Rule == "") != (c.want == "") || !strings.Contains(ballot.Rule, c.want) || strings.Contains(ballot.Rule, "s3cret") {
			t.Errorf("%s of %.40s: got %q, want %q", c.holdIf, c.arguments, ballot.Rule, c.want)
		}
	}
}

func TestReadIfMakesReadsOfSomeCalls(t *testing.T) {
	listed := map[string]tools.Tool{"send": {ReadIf: condition(t, "args.command in ['git status']")}}
	for call, isEffect := range map[tools.Call]bool{
		{Name: "send", Arguments: `{"command":"git status"}`}:                false,
		{Name: "SEND", Arguments: `{"command":"git status"}`}:                true,
		{Name: "send", Arguments: `{"command":"git push"}`}:                  true,
		{Name: "send", Arguments: `{"command":"rm","command":"git status"}`}: true,
		{Name: "send", Arguments: `{"command":"git status","COMMAND":"rm"}`}: true,
	} {
		if tools.NewSettings(listed, nil).IsEffect(call) != isEffect {
			t.Errorf("%+v: want effect = %t", call, isEffect)
		}
	}
	if _, ballot := targetsOf(t, listed, `{}`); !strings.Contains(ballot.Rule, "the read_if of send") {
		t.Errorf("a read_if that fails gives the rule %q", ballot.Rule)
	}
}

func TestAnUnvotedToolIsCheckedAndSplitsNoVote(t *testing.T) {
	turn := tools.NewSettings(map[string]tools.Tool{"write": {Targets: []string{"path"}, Unvoted: true}, "pay": {}}, nil).Turn(nil, nil)
	ballot := func(text string, more ...tools.Call) tools.Ballot {
		b, _ := turn.Ballot(append(more, tools.Call{Name: "write", Arguments: `{"path":"a","text":"` + text + `"}`}))
		return b
	}
	if alone := ballot("x"); !alone.Unvoted || len(alone.Targets) != 1 || alone.Targets[0].Vouched {
		t.Errorf("got %+v", alone)
	}
	pay := tools.Call{Name: "pay"}
	if a, b := ballot("x", pay), ballot("y", pay); a.Unvoted || a.Key != b.Key || a.Key == ballot("x").Key {
		t.Errorf("beside a payment: got %+v and %+v", a, b)
	}
}
