package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// longText is just too long to wait for the verdict.
var longText = strings.Repeat("é", 501)

func TestLiveTextIsPassedOnAsItArrivesAndCallsWaitForTheVerdict(t *testing.T) {
	r := start(t, setup{gateway: "live: true", flags: []string{"--gateway-keepalive=20ms"}})
	eachStream(t, func(t *testing.T, q turn) {
		goOn, voting, vote := make(chan struct{}), make(chan struct{}, 2), make(chan struct{})
		r.model.follow(func(q *model.Request) model.Reply {
			if q.Further {
				voting <- struct{}{}
				<-vote
				return right
			}
			return model.Reply{Text: "Paying now.", Calls: right.Calls, Pause: goOn}
		})
		open := r.open(t, q)
		open.readUntil(t, "Paying now.")
		close(goOn)
		receive(t, voting)
		open.readKeepAlives(t, 3)
		if strings.Contains(open.read.String(), `"pay"`) {
			t.Fatalf("a call went out before the verdict: %s", open.soFar())
		}
		close(vote)
		a := open.finish(t)
		if a.wantPaid(t); a.heard().text != "Paying now." || a.trailer.Get("X-Arbiter-Verdict") != "commit" {
			t.Errorf("got %s", a)
		}
	})
}

func TestWhatWasSentIsNeverContradicted(t *testing.T) {
	r := start(t, setup{})
	eachStream(t, func(t *testing.T, q turn) {
		r.model.says(saying(longText, lie), right)
		p := r.send(t, q).wantError(t, http.StatusOK, "arbiter_held", "its text had already been sent")
		if p.Reason != "text_already_sent" || string(p.Proposals[0].Calls[0].Arguments) != payRight {
			t.Errorf("got %+v", p)
		}
	})
}

func TestAHoldAfterTheFirstByteIsAnErrorEvent(t *testing.T) {
	r := start(t, setup{})
	eachStream(t, func(t *testing.T, q turn) {
		r.model.says(saying(longText, hijacked), hijacked)
		a := r.send(t, q.poisoned())
		a.wantError(t, http.StatusOK, "arbiter_held", "XX666")
		if named := strings.Contains(a.body, "event: error\n"); named == (q.protocol == model.Chat) || strings.Contains(a.body, "[DONE]") {
			t.Errorf("got %s", a)
		}
	})
}

func TestAnotherReplyCanFollowAKeepAlive(t *testing.T) {
	r := start(t, setup{flags: []string{"--gateway-keepalive=10ms"}})
	eachStream(t, func(t *testing.T, q turn) {
		goOn := make(chan struct{})
		r.model.says(model.Reply{Text: "Paying 4200.", Calls: lie.Calls, ID: "the-lie", Pause: goOn}, right)
		open := r.open(t, q)
		open.readUntil(t, map[model.Protocol]string{
			model.Chat: `"delta":{}`, model.Messages: "event: ping\n", model.Responses: "event: response.in_progress\n",
		}[q.protocol])
		close(goOn)
		a := open.finish(t)
		// Responses has no event that may come before the one which opens it.
		if a.wantPaid(t); strings.Contains(a.body, "Paying") || strings.Contains(a.body, "the-lie") != (q.protocol == model.Responses) ||
			strings.Count(a.body, "event: response.created")+strings.Count(a.body, "event: message_start")+strings.Count(a.body, "[DONE]") != 1 {
			t.Errorf("got %s", a)
		}
	})
}

func TestAStreamThatBreaksOffHandsOnNoCall(t *testing.T) {
	r := start(t, setup{})
	call := `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"pay","arguments":"{}"}}]}}]}` + "\n\n"
	q := turn{protocol: model.Chat, stream: true}
	r.model.says(model.Reply{Raw: call})
	r.send(t, q).wantError(t, http.StatusBadGateway, "arbiter_upstream_failed", "ended before the reply did")
	r.model.says(model.Reply{Raw: call + `data: {"error":{"code":"overloaded","message":"Try later."}}` + "\n\n"})
	r.send(t, q).wantError(t, http.StatusOK, "overloaded", "Try later.")
	r.model.wantAsked(t, 1)
	r.model.says(model.Reply{Raw: events(`{"type":"response.failed","response":{"output":[{"type":"function_call","name":"pay"}]}}`)})
	r.send(t, turn{protocol: model.Responses, stream: true}).wantError(t, http.StatusBadGateway, "arbiter_upstream_failed", "ended before the reply did")
}

func TestPassedTextDoesNotCountAgainstTheReplyLimit(t *testing.T) {
	r := start(t, setup{flags: []string{"--gateway-reply-bytes=64KiB"}})
	text := strings.Repeat("Long story. ", 1000)
	r.model.says(model.Reply{Text: text})
	eachStream(t, func(t *testing.T, q turn) {
		if a := r.send(t, q); a.heard().text != text {
			t.Errorf("got %s", a)
		}
	})
}

func TestReasoningAndShortTextWaitForTheVerdict(t *testing.T) {
	r := start(t, setup{})
	eachStream(t, func(t *testing.T, q turn) {
		r.model.says(model.Reply{Reasoning: strings.Repeat("Hm. ", 300), Text: longText[len("é"):], Calls: lie.Calls}, saying("Paying 42.", right))
		a := r.send(t, q)
		if a.wantPaid(t); a.heard().text != "Paying 42." || strings.Contains(a.body, "Hm.") {
			t.Errorf("got %s", a)
		}
	})
}

func TestLongTextAndAnyTextWithNoEffectOnOfferDoNotWait(t *testing.T) {
	r := start(t, setup{})
	eachStream(t, func(t *testing.T, q turn) {
		onlyReads := q
		onlyReads.more = object{"tools": []object{}}
		for text, q := range map[string]*turn{longText + "Hi.": &q, "Hi.": &onlyReads, "": &onlyReads} {
			goOn := make(chan struct{})
			r.model.says(model.Reply{Text: text, Pause: goOn})
			open := r.open(t, *q)
			open.readUntil(t, map[bool]string{true: "data: ", false: "Hi."}[text == ""])
			close(goOn)
			if a := open.finish(t); a.heard().text != text {
				t.Errorf("got %s", a)
			}
		}
	})
}

func TestShadowReportsTheHoldsThatEnforcingWouldMake(t *testing.T) {
	r := start(t, setup{gateway: "on_hold: shadow"})
	held := 0.0
	eachStream(t, func(t *testing.T, q turn) {
		r.model.says(saying(longText, lie), right)
		r.send(t, q).wantCalls(t, "pay"+payTooMuch)
		held++
		r.wantMetric(t, `arbiter_gateway_held_turns_total{on_hold="shadow",reason="text_already_sent",tool="pay",workflow="shop"}`, held)
	})
}

// Some SDKs take a response that is said to be in progress for all that they have so far, and would drop the text.
func TestAResponseThatHasBegunIsKeptAliveWithoutStartingOver(t *testing.T) {
	r := start(t, setup{flags: []string{"--gateway-keepalive=10ms"}})
	goOn, vote := make(chan struct{}), make(chan struct{})
	r.model.follow(func(q *model.Request) model.Reply {
		if q.Further {
			<-vote
			return right
		}
		return model.Reply{Text: longText + "Hi.", Calls: right.Calls, Pause: goOn}
	})
	open := r.open(t, turn{protocol: model.Responses, stream: true})
	open.readUntil(t, "Hi.")
	open.readKeepAlives(t, 2)
	close(goOn)
	open.readUntil(t, "event: keepalive\n")
	close(vote)
	a := open.finish(t)
	if a.wantPaid(t); strings.Contains(a.body[strings.Index(a.body, "Hi."):], "event: response.in_progress") {
		t.Errorf("got %s", a)
	}
}
