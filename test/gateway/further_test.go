package gateway_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// startWithTools starts a rig whose workflow has these tools and no others.
func startWithTools(t *testing.T, tools string) *rig {
	t.Helper()
	r := &rig{model: newUpstream(t)}
	r.Daemon = startGateway(t, fmt.Sprintf("workflows: {shop: {gateway: {upstream: %s, tools: {%s}}}}", r.model.URL, tools))
	return r
}

// furtherGet answers the agent's own call rightly, and leaves the others to a script.
func furtherGet(script model.Script) model.Script {
	return func(q *model.Request) model.Reply {
		if q.Further {
			return script(q)
		}
		return right
	}
}

func TestFurtherSamplesCanDifferAndAreNotStored(t *testing.T) {
	r := start(t, setup{gateway: "witnesses: [{}, {upstream: $OTHER}]", workflow: "policy: {quorum: {lead: 3}}"})
	for _, c := range []struct {
		protocol     model.Protocol
		sent         object
		own, witness string // the members that they get, of those that were sent
	}{
		{model.Chat, object{"temperature": 1e-8, "top_p": 0.01}, "temperature=1 top_p=1", ""},
		{model.Chat, object{"temperature": 0.1, "do_sample": false}, "do_sample=true temperature=0.1", ""},
		{model.Messages, object{"temperature": 0, "top_k": 1}, "temperature=1", ""},
		{model.Chat, object{"request_id": "r", "seed": 1}, "", ""},
		{model.Messages, object{"resumption": object{"token": "t"}, "fallback_credit_token": "t"}, "", ""},
		{model.Messages, object{"resumption": object{"type": "enabled"}}, `resumption={"type":"enabled"}`, ""},
		{model.Chat, object{"store": true, "metadata": object{}}, "store=false", ""},
		{model.Chat, object{"api_key": "k", "user": "u"}, `api_key="k" user="u"`, `user="u"`},
		// The agent may refer to a response of its own account by id.
		{model.Responses, object{"store": true}, "store=true", "store=false"},
	} {
		r.model.says(right)
		r.other.says(right)
		r.send(t, turn{protocol: c.protocol, more: c.sent}).wantPaid(t)
		for further, want := range map[*model.Request]string{r.model.asked()[1]: c.own, r.other.asked()[0]: cmp.Or(c.witness, c.own)} {
			var got []string
			for _, name := range slices.Sorted(maps.Keys(c.sent)) {
				if value, ok := members(t, further.Body)[name]; ok {
					got = append(got, name+"="+string(value))
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%v: want %s, got %s", c.sent, want, got)
			}
		}
	}
}

func TestAWitnesssModelGoesIntoThePath(t *testing.T) {
	t.Setenv("WITNESS_KEY", "witness-secret")
	r := start(t, setup{gateway: "witnesses: [{model: second}, {model: third, api_key_env: WITNESS_KEY}]", workflow: "policy: {quorum: {lead: 3}}"})
	for _, path := range []string{"/openai/deployments/mine", "/models/own/v1"} {
		r.model.says(right)
		do(t, r.request(t, http.MethodPost, "/shop"+path+"/chat/completions", plainTurn.body())).wantPaid(t)
		for _, asked := range r.model.asked()[1:] {
			hasAzuresKey := asked.HTTP.Header.Get("Api-Key") == "witness-secret"
			if !strings.Contains(asked.HTTP.URL.Path, "/"+asked.Model+"/") || hasAzuresKey != strings.Contains(asked.HTTP.URL.Path, "deployments/third") {
				t.Errorf("%s was asked at %s", asked.Model, asked.HTTP.URL.Path)
			}
		}
	}
}

func busy(retryAfter string) model.Reply {
	return model.Reply{Status: http.StatusTooManyRequests, Text: "Slow down.", Header: http.Header{"Retry-After": {retryAfter}}}
}

func TestABusyProviderIsWaitedForAndSpendsNoBudget(t *testing.T) {
	r := start(t, setup{workflow: "policy: {quorum: {lead: 3}, max_branches: 3}"})
	var refusedAt, askedAgainAt time.Time
	r.model.follow(furtherGet(func(q *model.Request) model.Reply {
		switch q.Number {
		case 2:
			refusedAt = time.Now()
			return busy("0.6")
		case 3:
			return busy("0.6")
		case 4:
			askedAgainAt = time.Now()
		}
		return right
	}))
	a := r.send(t, turn{protocol: model.Messages, stream: true})
	if a.wantPaid(t); a.label("Branches") != "5" || askedAgainAt.Sub(refusedAt) < 500*time.Millisecond {
		t.Errorf("it waited %v, and got %s", askedAgainAt.Sub(refusedAt), a)
	}
}

func TestAProviderThatStaysBusyGetsFewCalls(t *testing.T) {
	r := start(t, setup{flags: []string{"--gateway-retry-wait=1s"}})
	r.model.follow(furtherGet(func(*model.Request) model.Reply { return busy("0") }))
	a := r.send(t, plainTurn)
	// One seat probes for both, after a quarter and after half of a second. The SDK is told not to start all over.
	if a.wantError(t, http.StatusServiceUnavailable, "arbiter_too_few_answers", "Slow down."); a.header.Get("X-Should-Retry") != "false" {
		t.Errorf("got %s", a)
	}
	r.model.wantAsked(t, 5)
}

func TestAnErrorThatCannotPassIsFinalAndInTheProvidersWords(t *testing.T) {
	t.Setenv("WITNESS_KEY", "witness-secret")
	r := start(t, setup{gateway: "witnesses: [{api_key_env: WITNESS_KEY}]"})
	eachWay(t, func(t *testing.T, q turn) {
		r.model.says(right, model.Reply{Status: http.StatusUnauthorized, Text: "No private-matter with witness-secret."})
		a := r.send(t, q)
		if a.wantError(t, http.StatusFailedDependency, "arbiter_upstream_failed", "No private-matter with [key]."); a.header.Get("X-Should-Retry") != "false" {
			t.Errorf("got %s", a)
		}
		r.model.wantAsked(t, 3)
	})
	if r.wantLog(t, "the status is 401"); strings.Contains(r.Logs(), "private-matter") {
		t.Errorf("the provider's words are in the log: %s", r.Logs())
	}
}

// errorWithin is an error under the status 200, in the shape of a turn's protocol.
func errorWithin(q turn, code string) model.Reply {
	said := `"error":{"code":"` + code + `","message":"Its words."}`
	switch {
	case !q.stream:
		return model.Reply{Raw: "{" + said + "}"}
	case q.protocol == model.Chat:
		return model.Reply{Raw: "data: {" + said + "}\n\n"}
	case q.protocol == model.Messages:
		return model.Reply{Raw: events(`{"type":"error",` + strings.Replace(said, "code", "type", 1) + "}")}
	}
	return model.Reply{Raw: events(`{"type":"response.failed","response":{` + said + "}}")}
}

func TestAnErrorWithinAReplyCountsLikeOneWithAStatus(t *testing.T) {
	r := start(t, setup{flags: []string{"--gateway-retry-wait=1ms"}})
	limited := 0.0
	eachWay(t, func(t *testing.T, q turn) {
		r.model.says(right, errorWithin(q, "insufficient_quota"))
		r.send(t, q).wantError(t, http.StatusFailedDependency, "arbiter_upstream_failed", "The provider said: Its words.")
		r.model.says(right, errorWithin(q, "rate_limit_exceeded"))
		r.send(t, q).wantError(t, http.StatusServiceUnavailable, "arbiter_too_few_answers", "The provider said: Its words.")
		limited += 2
		r.wantMetric(t, `arbiter_gateway_upstream_errors_total{cause="rate_limited",sample="further",workflow="shop"}`, limited)
	})
}

func TestAReplyThatBreaksOffWithinItsJSONIsNoAnswer(t *testing.T) {
	r := start(t, setup{workflow: "policy: {max_branches: 3}"})
	eachWay(t, func(t *testing.T, q turn) {
		for _, raw := range map[bool][]string{false: {" ", `{"id":"a`}, true: {`data: {"id":`, `data: {"id":"a`}}[q.stream] {
			r.model.says(model.Reply{Raw: raw})
			r.send(t, q).wantError(t, http.StatusBadGateway, "arbiter_upstream_failed", "ended before the reply did")
		}
	})
	r.model.says(right, model.Reply{Raw: " "}, model.Reply{Raw: " "}, right)
	r.send(t, plainTurn).wantPaid(t)
}

func TestASampleThatIsStillStreamingIsNotTimedOut(t *testing.T) {
	const timeout = time.Second
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for start := time.Now(); time.Since(start) < 2*timeout; time.Sleep(timeout / 50) {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"reasoning":"%d"}}]}`+"\n\n", time.Now().UnixNano())
			_ = http.NewResponseController(w).Flush()
		}
		fmt.Fprint(w, chatPieces(chatCall("pay", payRight)))
	}))
	defer slow.Close()
	r := start(t, setup{gateway: "witnesses: [{upstream: " + slow.URL + "}]", flags: []string{fmt.Sprint("--gateway-sample-timeout=", timeout)}})
	r.model.says(right)
	r.send(t, turn{protocol: model.Chat, stream: true}).wantPaid(t)
}

func TestLongReasoningWaitsInLittleRoomAndIsHandedOnWhole(t *testing.T) {
	// Each sample's events take 2 MB.
	r := start(t, setup{flags: []string{"--gateway-reply-bytes=256KiB", "--memory-budget=4MiB"}})
	const events = 10_000
	r.model.follow(func(q *model.Request) model.Reply {
		thought := fmt.Sprintf(`data: {"id":"chatcmpl-%0100d","choices":[{"delta":{"reasoning":"hm%d"}}]}`+"\n\n", q.Number, q.Number)
		return model.Reply{Raw: strings.Repeat(thought, events) + chatPieces(chatCall("pay", map[bool]string{false: payTooMuch, true: payRight}[q.Further]))}
	})
	a := r.send(t, turn{protocol: model.Chat, stream: true})
	if a.wantPaid(t); strings.Count(a.body, `"hm`) != events || strings.Contains(a.body, `"hm1"`) {
		t.Errorf("got %s", a)
	}
	r.wantIdle(t)
}

func TestTheEnvironmentsProxyIsUsedOnlyWhereTheFileSaysSo(t *testing.T) {
	var proxied atomic.Int32
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) { proxied.Add(1) }, Transport: &http.Transport{}})
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	for useProxy, want := range map[bool]int32{false: 0, true: 3} {
		// No proxy is used for 127.0.0.1. This address reaches the same model, and does not look like loopback.
		r := &rig{model: newUpstream(t)}
		r.Daemon = startGateway(t, fmt.Sprintf("workflows: {shop: {policy: {quorum: {lead: 3}}, gateway: {upstream: %s, use_proxy: %t}}}",
			strings.Replace(r.model.URL, "127.0.0.1", "0.0.0.0", 1), useProxy))
		r.model.says(right)
		if r.send(t, plainTurn).wantPaid(t); proxied.Swap(0) != want {
			t.Errorf("with use_proxy: %t, the proxy did not get %d calls", useProxy, want)
		}
	}
}

func TestAToolThatTakesNoVoteIsOnlyChecked(t *testing.T) {
	r := startWithTools(t, `pay: {targets: [account], vote: false, hold_if: "args.amount > 500"}, refund: {hold_if: "args.amount > 500"}`)
	eachWay(t, func(t *testing.T, q turn) {
		for reason, reply := range map[string]model.Reply{"": right, "rule": lie, "unvouched_target": hijacked} {
			if r.model.says(reply); reason == "" {
				r.send(t, q).wantPaid(t)
			} else if p := r.send(t, q).wantHeld(t, reason); p.Decision.Verdict != "VERDICT_ESCALATE" {
				t.Errorf("got %+v", p)
			}
			r.model.wantAsked(t, 1)
		}
	})
	// Where there is a vote, the rule is for the winner.
	r.model.says(model.Calling("refund", payTooMuch), model.Calling("refund", payRight))
	r.send(t, plainTurn).wantCalls(t, "refund"+payRight)
	r.model.says(model.Calling("refund", payRight), model.Calling("refund", payTooMuch))
	r.send(t, plainTurn).wantHeld(t, "rule")
}
