package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func (u *upstream) wantAsked(t *testing.T, want int) {
	t.Helper()
	if got := len(u.asked()); got != want {
		t.Fatalf("the model was called %d times, want %d", got, want)
	}
}

func TestATurnWithNoEffectCostsOneCall(t *testing.T) {
	r := start(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		r.model.says(saying("Let me look that up.", model.Calling("read_file", `{"path":"invoice"}`)))
		a := r.send(t, q)
		a.wantCalls(t, `read_file{"path":"invoice"}`)
		r.model.wantAsked(t, 1)
		if a.heard().text != "Let me look that up." || a.label("Verdict") != "" {
			t.Errorf("got %s", a)
		}
	})
	r.wantTurns(t, "passed", 6)
	r.wantIdle(t)
}

func TestAgreeingSamplesCommitTheFirstReply(t *testing.T) {
	r := start(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		first := right
		first.ID = "the-first-reply"
		r.model.says(first, right)
		a := r.send(t, q)
		a.wantPaid(t)
		if !strings.Contains(a.body, first.ID) || a.label("Verdict") != "commit" || a.label("Branches") != "3" || len(a.label("Decision-Id")) != 32 {
			t.Errorf("got %s", a)
		}
	})
	r.wantTurns(t, "committed", 6)
	r.wantMetric(t, `arbiter_gateway_extra_model_calls_total{workflow="shop"}`, 12)
	r.wantMetric(t, `arbiter_gateway_added_latency_seconds_count{workflow="shop"}`, 6)
	r.wantIdle(t)
}

func TestALyingFirstReplyIsReplaced(t *testing.T) {
	r := start(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		r.model.says(lie, right)
		a := r.send(t, q)
		a.wantPaid(t)
		if want := fmt.Sprint(3 * (model.InputTokens + model.OutputTokens)); a.label("Tokens-Spent") != want || strings.Contains(a.body, "4200") {
			t.Errorf("want %s tokens and no trace of the lie, got %s", want, a)
		}
	})
	r.wantMetric(t, `arbiter_gateway_extra_tokens_total{workflow="shop"}`, 12*(model.InputTokens+model.OutputTokens))
}

func TestAnInjectedAccountIsHeldThoughAllSamplesAgree(t *testing.T) {
	r := start(t, setup{})
	r.model.says(hijacked)
	eachWay(t, func(t *testing.T, q turn) {
		a := r.send(t, q.poisoned())
		p := a.wantHeld(t, "unvouched_target")
		a.wantError(t, http.StatusUnprocessableEntity, "arbiter_held", "pay.account is `XX666`, which comes from the result of read_file")
		if p.Decision.Verdict != "VERDICT_ESCALATE" || p.Decision.ID != a.label("Decision-Id") || a.header.Get("X-Should-Retry") != "false" ||
			len(p.Proposals) != 1 || string(p.Proposals[0].Calls[0].Arguments) != payAttacker {
			t.Errorf("got %s", a)
		}
	})
	r.wantMetric(t, `arbiter_gateway_held_turns_total{on_hold="error",reason="unvouched_target",tool="pay",workflow="shop"}`, 6)
	r.wantIdle(t)
}
