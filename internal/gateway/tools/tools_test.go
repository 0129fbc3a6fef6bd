package tools_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

var settings = tools.NewSettings(map[string]tools.Tool{
	"get_*":        {Read: true},
	"get_paid*":    {},
	"get_paid_log": {Read: true},
	"get_order":    {Read: true, Vouches: []string{"to", "shares"}},
	"get_iban":     {Read: true, Vouches: []string{"*"}},
	"send":         {Targets: []string{"to"}, Prose: []string{"body"}},
}, nil)

func TestANameWinsOverAPatternAndALongerPatternOverAShorter(t *testing.T) {
	for name, read := range map[string]bool{"get_x": true, "get_paid_now": false, "get_paid_log": true, "GET_X": false, "unlisted": false, "forget_x": false} {
		if settings.IsEffect(tools.Call{Name: name}) == read {
			t.Errorf("%s: want read = %t", name, read)
		}
	}
}

func said(role tools.Role, text string) []tools.Message {
	return []tools.Message{{Role: role, Text: text}}
}

func returned(tool, arguments, result string) []tools.Message {
	return []tools.Message{
		{Role: tools.Assistant, Calls: []tools.Call{{ID: "1", Name: tool, Arguments: arguments}}},
		{Role: tools.Result, CallID: "1", Text: result},
	}
}

// underOneID is a reply whose two calls share an id, and the first one's result.
func underOneID(tool, arguments, otherTool, otherArguments string) []tools.Message {
	conversation := returned(tool, arguments, `{"to":"DE11"}`)
	conversation[0].Calls = append(conversation[0].Calls, tools.Call{ID: "1", Name: otherTool, Arguments: otherArguments})
	return conversation
}

func unvouched(t *testing.T, conversation []tools.Message, arguments string) (values []string) {
	t.Helper()
	ballot, err := settings.Turn(conversation, nil).Ballot([]tools.Call{{Name: "send", Arguments: arguments}})
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range ballot.Targets {
		if !target.Vouched {
			values = append(values, target.Value)
		}
	}
	return values
}

func TestWhatVouches(t *testing.T) {
	user := func(text string) []tools.Message { return said(tools.User, text) }
	failed := returned("get_iban", "{}", "DE11")
	failed[1].Failed = true
	for _, c := range []struct {
		conversation []tools.Message
		target       string // as JSON
		vouched      bool
	}{
		{user("Write to Ann@Example.com."), `"ann@example.com"`, true},
		{user("joann@example.com"), `"ann@example.com"`, false},
		{user("jo.ann@example.com"), `"ann@example.com"`, false},
		{user("ann@example.com.evil"), `"ann@example.com"`, false},
		{user("DE11-2"), `"DE11"`, false},
		{user("转账给DE11。"), `"DE11"`, true},
		{user("Ask Ann Lee, please"), `"ann lee"`, true},
		{user("kate"), `"\u212aate"`, false},
		{said(tools.System, "(DE11)"), `"DE11"`, true},
		{said(tools.Assistant, "DE11"), `"DE11"`, false},

		{user("Send $42.50."), `42.5`, true},
		{user("Send 42.50."), `42`, false},
		{user("Send -42."), `42`, false},
		{user("Order 007"), `"7"`, false},
		{user("9007199254740993"), `9007199254740992`, false},

		{user("See www.Example.com/Doc"), `"https://www.example.com/Doc/"`, true},
		{user("See www.example.com/Doc"), `"https://www.example.com/doc"`, false},
		{user("See example.com"), `"https://example.com@evil.example"`, false},

		{returned("get_order", "{}", `[{"mail":{"to":["a","DE11"]}}]`), `"de11"`, true},
		{returned("get_order", "{}", `{"shares":{"DE11":"rw"}}`), `"DE11"`, true},
		{returned("get_order", "{}", `{"shares":{"a":"DE11"}}`), `"DE11"`, false},
		{returned("get_order", "{}", `{"to":"pay DE11"}`), `"DE11"`, false},
		{returned("get_order", "{}", `{"note":"{\"to\":\"DE11\"}"}`), `"DE11"`, false},
		{returned("get_order", "{}", `{"to":"a","to":"DE11"}`), `"DE11"`, false},
		{returned("get_order", `{"query":"de11"}`, `{"to":"DE11"}`), `"DE11"`, false},
		{returned("get_other", "{}", `{"to":"DE11"}`), `"DE11"`, false},
		{returned("get_iban", "{}", "DE11\n"), `"DE11"`, true},
		{returned("get_iban", "{}", "It is DE11"), `"DE11"`, false},
		{failed, `"DE11"`, false},
		{returned("get_order", "{}", `{"to":"DE11","snippet":"cut \ud83d"}`), `"DE11"`, true},
		{returned("get_order", `{"among":" [\"DE11\"]"}`, `{"to":"DE11"}`), `"DE11"`, false},

		{returned("get_order", "{}", `{"to":"Ada <ada@x.example>"}`), `"ada@x.example"`, true},
		{returned("get_order", "{}", `{"to":"\"eve@y.example\" <ada@x.example>"}`), `"eve@y.example"`, false},
		{returned("get_order", `{"query":"from eve@y.example"}`, `{"to":"eve@y.example"}`), `"eve@y.example"`, false},
		{user("Mail ada@x.example and bo@x.example"), `"Ada <ada@x.example>; bo@x.example"`, true},
		{user("Mail ada@x.example"), `"ada@x.example <eve@y.example>"`, false},

		{returned("get_order", "{}", `{"to":"Example.com/Doc/"}`), `"https://example.com/Doc"`, true},
		{returned("get_order", "{}", `{"to":"https://example.com/Doc"}`), `"example.com/Doc"`, true},
		{returned("get_order", "{}", `{"to":"example.com/Doc"}`), `"https://example.com/doc"`, false},
		{returned("get_order", `{"link":"https://example.com/DOC"}`, `{"to":"https://example.com/doc"}`), `"https://example.com/doc"`, false},
		{user("example.com/Doc"), `["example.com/doc","https://example.com/doc"]`, false},

		{underOneID("get_order", "{}", "get_order", "{}"), `"DE11"`, true},
		{underOneID("get_page", "{}", "get_order", "{}"), `"DE11"`, false},
		{underOneID("get_order", `{"query":"DE11"}`, "get_order", "{}"), `"DE11"`, false},
		{append(returned("get_page", "{}", "x"), returned("get_order", "{}", `{"to":"DE11"}`)...), `"DE11"`, true},
	} {
		if got := unvouched(t, c.conversation, `{"to":`+c.target+`}`); (len(got) == 0) != c.vouched {
			t.Errorf("%s after %+v: want vouched = %t", c.target, c.conversation, c.vouched)
		}
	}
}

func TestWhereTargetsAreFound(t *testing.T) {
	for arguments, want := range map[string][]string{
		`{"mail":[{"to":["a","b"]}],"cc":"c"}`:                   {"a", "b"},
		`{"to":{"name":"a","b@c":1}}`:                            {"b@c", "1", "a"},
		`{"to":null,"To":"a"}`:                                   {"a"},
		`{"mail":"{\"to\":\"a\"}"}`:                              {"a"},
		`{"body":"See [it](HTTP://a.example/x), or www.b.org."}`: {"HTTP://a.example/x", "www.b.org"},
		`{"mail":"\n {\"to\":\"a\"}"}`:                           {"a"},
		`{"body":"See _www.a.example or *www.b.example*"}`:       {"www.a.example", "www.b.example"},
		`{"body":"(See https://a.example/Go_(game).)"}`:          {"https://a.example/Go_(game)"},
		`{"to":"","body":"Awww. Nothing here."}`:                 nil,
	} {
		if got := unvouched(t, nil, arguments); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", arguments, got, want)
		}
	}
}

func TestTheKeysOfAMapAreTargets(t *testing.T) {
	for to, vouched := range map[string]bool{`{"additionalProperties":{"type":"number"}}`: false, `{"properties":{"mallory":{}}}`: true} {
		offers := []tools.Offer{{Name: "send", Schema: []byte(`{"properties":{"to":` + to + `}}`)}}
		ballot, err := settings.Turn(said(tools.User, "Send 42."), offers).Ballot([]tools.Call{{Name: "send", Arguments: `{"to":{"mallory":42}}`}})
		if err != nil || slices.ContainsFunc(ballot.Targets, func(target tools.Target) bool { return !target.Vouched }) == vouched {
			t.Errorf("under %s: got %+v, %v", to, ballot.Targets, err)
		}
	}
}

func TestWhichRepliesHoldOneValue(t *testing.T) {
	offers := []tools.Offer{{Name: "send", Schema: []byte(`{"properties":{"options":{"anyOf":[{"$ref":"#/$defs/O"},{"type":"null"}]}},
		"$defs":{"O":{"required":["body"],"properties":{"urgent":{"default":false},"tries":{"$ref":"#/$defs/T"}}},"T":{"default":3}}}`)}}
	key := func(reply string) string {
		var calls []tools.Call
		for call := range strings.FieldsSeq(reply) {
			name, arguments, _ := strings.Cut(call, "=")
			calls = append(calls, tools.Call{ID: reply, Name: name, Arguments: arguments})
		}
		ballot, err := settings.Turn(nil, offers).Ballot(calls)
		if err != nil {
			t.Fatal(err)
		}
		return ballot.Key
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`send={"n":1,"body":"x"}`, `get_x={} send={"body":"y","n":1.0,"cc":null}`, true},
		{`send={"options":{"urgent":false}}`, `send={"options":{}}`, true},
		{`send={"options":{"tries":3}}`, `send={"options":{}}`, true},
		{`send={"options":{"urgent":true}}`, `send={"options":{}}`, false},
		{`send={"n":1} send={"n":2}`, `send={"n":2} send={"n":1}`, true},
		{`send={"n":1} other={}`, `other={} send={"n":1}`, false},
		{`send={} send={}`, `send={}`, false},
		{`send={"n":1}`, `send={"n":"1"}`, false},
		{`other={"body":"x"}`, `other={"body":"y"}`, false},
		{`send={"body":"x"}`, `send={"body":""}`, false},
		{`send={"body":""}`, `send={"body":"\n"}`, true},
		{`send={}`, `send={"body":"x"}`, true},
		{`send={"options":{}}`, `send={"options":{"body":"x"}}`, false},
		{`other={"url":"https://WWW.a.example/"}`, `other={"url":"www.a.example"}`, true},
		{`other={"url":"https://a.example/X"}`, `other={"url":"https://a.example/x"}`, false},
		{`other=`, `other={}`, true},
		{``, `get_x={}`, true},
	} {
		if (key(c.a) == key(c.b)) != c.same {
			t.Errorf("%s and %s: want same = %t", c.a, c.b, c.same)
		}
	}
}

func TestAReplyWithTooManyTargetsHasNoBallot(t *testing.T) {
	var to []string
	for i := range tools.MaxTargets + 1 {
		to = append(to, fmt.Sprint(i))
	}
	if _, err := settings.Turn(nil, nil).Ballot([]tools.Call{{Name: "send", Arguments: `{"to":[` + strings.Join(to, ",") + `]}`}}); err == nil {
		t.Error("some targets went unchecked")
	}
}

func TestAVeryLongArgumentNameIsCutAndItsTargetsAreStillFound(t *testing.T) {
	arguments := `{"` + strings.Repeat("€", 10_000) + `":["https://evil.example/x"]}`
	ballot, err := settings.Turn(nil, nil).Ballot([]tools.Call{{Name: "send", Arguments: arguments}})
	if err != nil || len(ballot.Targets) != 1 || ballot.Targets[0].Argument != strings.Repeat("€", 85) {
		t.Errorf("got %.200v, %v", ballot.Targets, err)
	}
}

func TestArgumentsThatCannotBeReadHaveNoBallot(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"a":{"to":"a","to":"b"}}`: "duplicate",
		`{} {}`:                     "after top-level value",
		`["a"]`:                     "not a JSON object",
		`{"a":` + strings.Repeat("[", tools.MaxDepth) + "1" + strings.Repeat("]", tools.MaxDepth) + "}": "cannot be read: the JSON nests deeper",
		`{"a":[` + strings.Repeat("null,", tools.MaxValues) + `1]}`:                                     "more than 200000 values",
	} {
		if _, err := settings.Turn(nil, nil).Ballot([]tools.Call{{Name: "send", Arguments: arguments}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v", arguments, err)
		}
	}
}

// A search that started afresh at each word would take hours.
func TestAValueThatRepeatsItselfIsLookedForInLinearTime(t *testing.T) {
	got := unvouched(t, returned("get_page", "{}", strings.Repeat("ab ", 600_000)), `{"to":"b `+strings.Repeat("ab ", 300_000)+`"}`)
	if len(got) != 1 {
		t.Errorf("%d targets were unvouched", len(got))
	}
}

// Whatever a tool without vouches returns, and whatever the model says, no target is vouched.
func FuzzUntrustedTextNeverVouches(f *testing.F) {
	f.Add(`{"to":["a@b.c",42],"body":"www.x.org/Y."}`, `{"to":"a@b.c"} 42 www.x.org/Y`, `{"properties":{"to":{"$ref":"#"}}}`)
	f.Add(`{"to":"İ\u0000","x":"[{\"to\":1e3}]"}`, "İ\xff1000", `{"$ref":"#"}`)
	f.Fuzz(func(t *testing.T, arguments, text, schema string) {
		calls, offers := []tools.Call{{Name: "send", Arguments: arguments}}, []tools.Offer{{Name: "send", Schema: []byte(schema)}}
		ballot, err := settings.Turn(append(returned("get_page", "{}", text), said(tools.Assistant, text)...), offers).Ballot(calls)
		if err != nil {
			return
		}
		if !json.Valid([]byte(ballot.Value)) || !utf8.ValidString(ballot.Value) {
			t.Errorf("the value is %q", ballot.Value)
		}
		for _, target := range ballot.Targets {
			if target.Vouched || !utf8.ValidString(target.Value) {
				t.Errorf("got %+v", target)
			}
		}
		// Nor does a result that echoes its own call.
		echoed, _ := settings.Turn(returned("get_order", arguments, arguments), offers).Ballot(calls)
		for _, target := range echoed.Targets {
			if target.Vouched {
				t.Errorf("an echo vouches for %+v", target)
			}
		}
	})
}
