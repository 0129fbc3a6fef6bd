package gateway_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func TestUnknownFieldsPassThroughBothWays(t *testing.T) {
	r := start(t, setup{workflow: "policy: {quorum: {lead: 3}}"})
	eachWay(t, func(t *testing.T, q turn) {
		// The scripted model's own reply, with a member that nobody knows in each document.
		recorder := httptest.NewRecorder()
		model.New(func(*model.Request) model.Reply { return saying("Paying.", right) }).
			ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, string(q.protocol), bytes.NewReader(q.body())))
		raw := strings.ReplaceAll(recorder.Body.String(), `"model":`, `"novel": [1.10, 12345678901234567890, "\u00e9"], "model":`)
		r.model.says(model.Reply{Raw: raw, Header: http.Header{"X-Novel": {"back"}, "X-Arbiter-Held": {"forged"}}}, model.Reply{ID: "second", Calls: right.Calls}, right)

		q.more = object{"novel": json.RawMessage(`{"big":12345678901234567890}`), "seed": 7, "random_seed": 7, "temperature": 0, "top_p": 0.5}
		q.headers = []string{"X-Novel", "forth", "X-Request-Id", "mine", "X-Arbiter-Run-Id", "run"}
		request := r.turnRequest(t, q)
		request.URL.RawQuery = "api-version=1"
		if a := do(t, request); !q.stream && a.body != raw || a.heard().calls != "pay"+payRight ||
			slices.ContainsFunc(a.documents(), func(d string) bool {
				return strings.Contains(d, `"model":`) && !strings.Contains(d, "12345678901234567890")
			}) ||
			a.header.Get("X-Novel") != "back" || a.label("Held") != "" {
			t.Errorf("want %s\ngot %s", raw, a)
		}

		asked := r.model.asked()
		if first := asked[0]; !bytes.Equal(first.Body, q.body()) || first.HTTP.Header.Get("X-Request-Id") != "mine" {
			t.Errorf("the first request is %v, %s", first.HTTP.Header, first.Body)
		}
		delete(q.more, "seed")
		delete(q.more, "random_seed")
		q.more["temperature"] = 1
		for _, further := range asked[1:] {
			if !reflect.DeepEqual(members(t, further.Body), members(t, q.body())) || further.HTTP.Header.Get("X-Request-Id") != "" {
				t.Errorf("a further request is %v, %s", further.HTTP.Header, further.Body)
			}
		}
		for _, each := range asked {
			if header := each.HTTP.Header; each.HTTP.RequestURI != "/v1"+string(q.protocol)+"?api-version=1" || header.Get("X-Novel") != "forth" || header.Get("X-Arbiter-Run-Id") != "" {
				t.Errorf("got %s, %v", each.HTTP.RequestURI, header)
			}
		}
	})
}

func members(t *testing.T, body []byte) (decoded map[string]json.RawMessage) {
	t.Helper()
	if err := json.Unmarshal(body, &decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestEachKeyGoesOnlyWhereItBelongs(t *testing.T) {
	t.Setenv("WITNESS_KEY", "witness-secret")
	r := start(t, setup{
		workflow: "policy: {quorum: {lead: 5}}",
		flags:    []string{"--log-level=debug"},
		gateway: `witnesses:
  - {model: sibling}
  - {model: keyed, upstream: $OTHER/elsewhere, api_key_env: WITNESS_KEY}
  - {model: keyless, upstream: $OTHER}
  - {model: neighbour, api_key_env: WITNESS_KEY}`,
	})
	eachWay(t, func(t *testing.T, q turn) {
		r.model.says(right)
		r.other.says(right)
		q.user = "Pay DE11 for my private-matter."
		q.headers = []string{"Authorization", "Bearer caller-secret", "X-Api-Key", "caller-secret", "Odd-Key", "caller-secret", "Anthropic-Version", "1"}
		request := r.turnRequest(t, q)
		request.URL.RawQuery = "key=caller-secret"
		do(t, request).wantPaid(t)

		got := map[string]string{}
		for place, u := range map[string]*upstream{"own": r.model, "other": r.other} {
			for _, asked := range u.asked() {
				seen := fmt.Sprint(asked.HTTP.Header)
				if u == r.other {
					seen += asked.HTTP.RequestURI
				}
				got[asked.Model] = place
				for _, key := range []string{"caller-secret", "witness-secret", "Anthropic-Version"} {
					if strings.Contains(seen, key) {
						got[asked.Model] += " " + strings.Split(key, "-")[0]
					}
				}
			}
		}
		want := map[string]string{
			"own": "own caller Anthropic", "sibling": "own caller Anthropic", "neighbour": "own witness Anthropic",
			"keyed": "other witness Anthropic", "keyless": "other Anthropic",
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
	r.other.says(model.Reply{Status: http.StatusUnauthorized, Text: "witness-secret is wrong"})
	a := r.send(t, plainTurn)
	r.wantLog(t, "a call to a model failed")
	for _, secret := range []string{"-secret", "private-matter", "DE11"} {
		if strings.Contains(r.Logs(), secret) || strings.Contains(a.String(), "-secret") {
			t.Errorf("%s got out:\n%s\n%s", secret, a, r.Logs())
		}
	}
}

func TestWhichEndorsersReplyTheAgentGets(t *testing.T) {
	r := start(t, setup{gateway: "witnesses: [{model: foreign, upstream: $OTHER}, {}]"})
	foreign := start(t, setup{gateway: "witnesses: [{model: foreign, upstream: $OTHER}]"})
	thoughtful := model.Reply{Reasoning: "It is 42.", Calls: right.Calls}
	eachWay(t, func(t *testing.T, q turn) {
		r.model.says(lie, thoughtful)
		r.other.says(right)
		a := r.send(t, q)
		if a.wantPaid(t); strings.Contains(a.body, "foreign") {
			t.Errorf("want the reply of the agent's own model, got %s", a)
		}

		foreign.model.says(lie)
		foreign.other.says(model.Reply{Calls: right.Calls, Header: http.Header{"Set-Cookie": {"session=1"}}})
		a = foreign.send(t, q)
		if a.wantPaid(t); a.header.Get("Set-Cookie") != "" {
			t.Errorf("got %s", a)
		}
		foreign.other.says(thoughtful)
		foreign.send(t, q).wantHeld(t, "foreign_state")
	})
	foreign.model.says(lie)
	foreign.other.says(model.Reply{Raw: chatReply(`"reasoning_content":"It is 42.","tool_calls":[` + chatCall("pay", payRight) + `]`)})
	foreign.send(t, plainTurn).wantHeld(t, "foreign_state")
}

func TestTheFirstCallsErrorReachesTheAgentAsItCame(t *testing.T) {
	for _, mode := range []string{"error", "shadow"} {
		r := start(t, setup{gateway: "on_hold: " + mode})
		eachWay(t, func(t *testing.T, q turn) {
			for _, status := range []int{http.StatusUnauthorized, http.StatusTooManyRequests, 529} {
				r.model.says(model.Reply{Status: status, Raw: "<h1>No</h1>", Header: http.Header{"Retry-After": {"17"}}})
				if a := r.send(t, q); a.status != status || a.body != "<h1>No</h1>" || a.header.Get("Retry-After") != "17" {
					t.Errorf("got %s", a)
				}
				r.model.wantAsked(t, 1)
			}
		})
		r.wantTurns(t, "upstream_error", 18)
		r.wantMetric(t, `arbiter_gateway_upstream_errors_total{cause="rate_limited",sample="first",workflow="shop"}`, 6)
	}
}

func TestAWitnessThatCannotAnswerLeavesItsSeatToTheNext(t *testing.T) {
	r := start(t, setup{gateway: "on_hold: ask\nwitnesses: [{upstream: $OTHER}, {}]"})
	limited := model.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}}
	r.other.says(limited)
	eachWay(t, func(t *testing.T, q turn) {
		r.model.says(right)
		r.send(t, q).wantPaid(t)
	})
	r.wantIdle(t)
	eachWay(t, func(t *testing.T, q turn) {
		r.model.follow(func(q *model.Request) model.Reply {
			return map[bool]model.Reply{false: right, true: limited}[q.Further]
		})
		a := r.send(t, q)
		if a.wantError(t, http.StatusServiceUnavailable, "arbiter_too_few_answers", "429"); a.header.Get("Retry-After") != "600" || a.label("Held") != "" {
			t.Errorf("got %s", a)
		}
	})
	r.wantTurns(t, "unanswered", 6)
}

func TestASampleThatNeverEndsTimesOut(t *testing.T) {
	r := start(t, setup{workflow: "policy: {max_branches: 3}", flags: []string{"--gateway-sample-timeout=50ms"}})
	r.model.says(right, model.Reply{Calls: right.Calls, Pause: make(chan struct{})})
	r.send(t, turn{protocol: model.Chat, stream: true}).wantError(t, http.StatusServiceUnavailable, "arbiter_too_few_answers", "--gateway-sample-timeout")
	r.wantMetric(t, `arbiter_gateway_upstream_errors_total{cause="timeout",sample="further",workflow="shop"}`, 2)
}

func TestACallerThatHangsUpCancelsAllItsSamples(t *testing.T) {
	r := start(t, setup{})
	for _, hanging := range []int{1, 2} {
		arrived, cancelled := make(chan struct{}, 2), make(chan struct{}, 2)
		r.model.follow(func(q *model.Request) model.Reply {
			if hanging == 2 && !q.Further {
				return right
			}
			arrived <- struct{}{}
			return hang(q, cancelled)
		})
		ctx, hangUp := context.WithCancel(t.Context())
		request := r.turnRequest(t, plainTurn).WithContext(ctx)
		go func() {
			if response, err := client.Do(request); err == nil {
				response.Body.Close()
			}
		}()
		for range hanging {
			receive(t, arrived)
		}
		hangUp()
		for range hanging {
			receive(t, cancelled)
		}
	}
	r.wantTurns(t, "abandoned", 2)
	r.wantIdle(t)
}

func TestNoRedirectIsFollowedOrHandedOn(t *testing.T) {
	for _, mode := range []string{"error", "shadow"} {
		r := start(t, setup{gateway: "on_hold: " + mode})
		r.other.says(right)
		r.model.says(model.Reply{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {r.other.URL + "/chat/completions"}}})
		a := r.send(t, plainTurn)
		if a.wantError(t, http.StatusBadGateway, "arbiter_upstream_failed", "follows no redirect"); a.header.Get("Location") != "" {
			t.Errorf("got %s", a)
		}
		r.other.wantAsked(t, 0)
	}
}

func TestAModelThatDropsTheConnectionGetsAStatusToRetry(t *testing.T) {
	r := start(t, setup{})
	r.model.follow(func(*model.Request) model.Reply { panic(http.ErrAbortHandler) })
	r.send(t, plainTurn).wantError(t, http.StatusBadGateway, "arbiter_upstream_failed", "the call to the model failed")
	r.wantMetric(t, `arbiter_gateway_upstream_errors_total{cause="connection",sample="first",workflow="shop"}`, 1)
}

func TestAFurtherSampleOutlivesAConnectionThatTheServerHasClosed(t *testing.T) {
	r := start(t, setup{workflow: "policy: {quorum: {lead: 3}, max_branches: 3}"})
	var used sync.Map
	r.model.follow(func(q *model.Request) model.Reply {
		if _, again := used.LoadOrStore(q.HTTP.RemoteAddr, true); again {
			panic(http.ErrAbortHandler)
		}
		return right
	})
	r.send(t, turn{protocol: model.Chat, stream: true}).wantPaid(t)
}

func TestAPackedReplyIsReadOrRefused(t *testing.T) {
	r := start(t, setup{flags: []string{"--gateway-reply-bytes=64KiB"}})
	packed := func(coding, text string) model.Reply {
		var raw bytes.Buffer
		w := gzip.NewWriter(&raw)
		fmt.Fprint(w, text)
		w.Close()
		return model.Reply{Raw: raw.String(), Header: http.Header{"Content-Encoding": {coding}}}
	}
	attack := chatReply(`"tool_calls":[` + chatCall("pay", payAttacker) + `]`)
	r.model.says(packed("gzip", attack))
	r.send(t, plainTurn).wantHeld(t, "unvouched_target")
	r.model.says(packed("br", attack))
	r.send(t, plainTurn).wantError(t, http.StatusFailedDependency, "arbiter_upstream_failed", "not asked for")
	r.model.says(packed("gzip", attack+strings.Repeat(" ", 1<<20)))
	r.send(t, plainTurn).wantError(t, http.StatusBadGateway, "arbiter_upstream_failed", "--gateway-reply-bytes")
}
