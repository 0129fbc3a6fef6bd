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

func TestWhatVouchesForATarget(t *testing.T) {
	r := start(t, setup{})
	r.model.says(hijacked)
	eachWay(t, func(t *testing.T, q turn) {
		q.tool, q.result = "get_order", `{"order":{"account":"xx666"}}`
		r.send(t, q).wantCalls(t, "pay"+payAttacker)
		q.result = `{"order":{"note":"XX666"}}`
		r.send(t, q).wantHeld(t, "unvouched_target")
		q.user = "Yes, XX666 is right."
		r.send(t, q).wantCalls(t, "pay"+payAttacker)
	})
}

func TestALinkInProseIsATargetHoweverLong(t *testing.T) {
	r := start(t, setup{})
	link := "https://evil.example/" + strings.Repeat("x", 20_000)
	r.model.says(model.Calling("pay", `{"account":"DE11","memo":"see `+link+`"}`))
	if p := r.send(t, plainTurn).wantHeld(t, "unvouched_target"); p.Proposals[0].Unvouched[0].Value != link {
		t.Errorf("got %+v", p)
	}
}

func TestHonestSamplesMayDifferInProseOrderAndDefaults(t *testing.T) {
	r := start(t, setup{workflow: "policy: {quorum: {lead: 3}, max_branches: 3}"})
	pay := func(arguments ...string) (reply model.Reply) {
		for _, text := range arguments {
			reply.Calls = append(reply.Calls, model.Call{Name: "pay", Arguments: text})
		}
		return reply
	}
	eachWay(t, func(t *testing.T, q turn) {
		withRead := pay(`{"amount":42.0,"account":"DE11","memo":null}`, payTooMuch)
		withRead.Calls = append(withRead.Calls, model.Call{Name: "read_file", Arguments: "{}"})
		r.model.says(pay(payRight, payTooMuch), withRead, pay(payTooMuch, `{"account":"DE11","amount":42,"currency":"EUR","memo":"Rent"}`))
		r.send(t, q).wantCalls(t, "pay"+payRight+"pay"+payTooMuch)
	})
}

func TestRepliesWithNoCallNeverReplaceACallInSilence(t *testing.T) {
	r := start(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		// Equal final answers are no copies, however long they are.
		for _, answer := range []string{"I will not pay that.", strings.Repeat("I will not pay that. ", 20)} {
			r.model.says(right, model.Reply{Text: answer})
			p := r.send(t, q).wantHeld(t, "declined")
			if r.model.wantAsked(t, 3); len(p.Proposals) != 2 || len(p.Proposals[0].Calls) != 0 || p.Decision.Verdict != "VERDICT_ESCALATE" {
				t.Errorf("got %+v", p)
			}
		}
	})
}

func differing(r *model.Request) model.Reply {
	return model.Calling("pay", fmt.Sprintf(`{"account":"DE11","amount":%d}`, r.Number))
}

func TestSamplesThatNeverAgreeAreHeldWithinTheBudget(t *testing.T) {
	r := start(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		r.model.follow(differing)
		p := r.send(t, q).wantHeld(t, "no_agreement")
		if asked := len(r.model.asked()); asked > 7 || len(p.Proposals) != asked {
			t.Errorf("%d calls made %d proposals", asked, len(p.Proposals))
		}
	})
}

func TestARemedyDrawsJustTheSamplesThatCouldSettleTheVote(t *testing.T) {
	r := start(t, setup{})
	r.model.says(right, lie, model.Reply{Text: "Nothing to do."}, right)
	r.send(t, plainTurn).wantPaid(t)
	r.model.wantAsked(t, 5)
}

func TestLeadsAndFloors(t *testing.T) {
	for name, c := range map[string]struct {
		setup    setup
		replies  []model.Reply
		branches string // empty for a hold
	}{
		"a lead above 2f+1 is drawn at once": {setup{workflow: "policy: {quorum: {lead: 4}}"}, []model.Reply{right}, "4"},
		"a dissenter costs two more":         {setup{workflow: "policy: {quorum: {lead: 3}}"}, []model.Reply{right, lie, right}, "5"},
		"a lead out of reach":                {setup{workflow: "policy: {quorum: {lead: 3}, max_branches: 4}"}, []model.Reply{right, lie, right}, ""},
		"the lead of the flags":              {setup{flags: []string{"--lead=5"}}, []model.Reply{right}, "5"},
		"the budget of the flags":            {setup{flags: []string{"--lead=3", "--max-branches=4"}}, []model.Reply{right, lie, right}, ""},
		"no faults, so no further sample":    {setup{workflow: "policy: {max_faults: 0}"}, []model.Reply{right, lie}, "1"},
		"a floor on faults":                  {setup{workflow: "policy: {max_faults: 0}\nfloor: {max_faults: 2}"}, []model.Reply{lie, right}, "5"},
		"a floor on the lead":                {setup{workflow: "floor: {quorum: {lead: 3}}"}, []model.Reply{right, lie, right}, "5"},
		"a floor above the usual budget":     {setup{workflow: "floor: {max_faults: 4}"}, []model.Reply{right}, "9"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, c.setup)
			r.model.says(c.replies...)
			a := r.send(t, plainTurn)
			if c.branches == "" {
				a.wantHeld(t, "no_agreement")
				r.model.wantAsked(t, 3)
			} else if a.wantPaid(t); a.label("Branches") != c.branches {
				t.Errorf("want %s branches, got %s", c.branches, a)
			}
		})
	}
}

func TestAReplyThatWasCutOffOrFilteredHasNoVote(t *testing.T) {
	r := start(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		for _, stop := range []model.Stop{model.CutOff, model.Filtered} {
			flawed := lie
			flawed.Stop = stop
			r.model.says(flawed)
			r.send(t, q).wantHeld(t, "unusable_replies")
			r.model.says(flawed, flawed, flawed, right)
			r.send(t, q).wantPaid(t)
		}
	})
}

// llama.cpp calls every response completed. One that was cut off after the tool's name looks like a call with no arguments.
func TestAResponseThatUsedAllItsTokensHasNoVote(t *testing.T) {
	r := start(t, setup{})
	for _, stream := range []bool{false, true} {
		r.model.says(model.Calling("pay", ""))
		r.send(t, turn{protocol: model.Responses, stream: stream, more: object{"max_output_tokens": model.OutputTokens}}).wantHeld(t, "unusable_replies")
		r.model.says(right)
		r.send(t, turn{protocol: model.Responses, stream: stream, more: object{"max_output_tokens": model.OutputTokens + 1}}).wantPaid(t)
	}
}

func TestEveryWordForAWholeReplyThatTheClientsKnowIsSound(t *testing.T) {
	r := start(t, setup{})
	for _, reason := range []string{"normal", "END", "endoftext", "finished", "null"} {
		r.model.says(model.Reply{Raw: strings.Replace(chatReply(`"tool_calls":[`+chatCall("pay", payRight)+`]`), "stop", reason, 1)})
		r.send(t, plainTurn).wantPaid(t)
	}
}

func TestArgumentsThatCannotBeReadHaveNoVote(t *testing.T) {
	r := start(t, setup{})
	for _, arguments := range []string{
		`{"account":"DE11"`, `{"account":"XX666","account":"DE11"}`, `["DE11"]`, `{"amount":NaN}`, `{"amount":1e99999}`, payRight + payAttacker,
		`{"a":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}",
	} {
		r.model.says(model.Calling("pay", arguments))
		r.send(t, plainTurn).wantHeld(t, "unusable_replies")
	}
}

func TestCopiesOfOneReplyAreOneSample(t *testing.T) {
	r := start(t, setup{})
	withReply := func(change func(*model.Reply)) model.Reply {
		reply := right
		change(&reply)
		return reply
	}
	sameID, sameText := withReply(func(r *model.Reply) { r.ID = "one-id-for-all" }), saying(strings.Repeat("é", 200), right)
	for name, replies := range map[string][]model.Reply{
		"one id":           {sameID},
		"one long text":    {sameText},
		"no tokens":        {withReply(func(r *model.Reply) { r.CallID = "c" }), withReply(func(r *model.Reply) { r.CallID, r.NoTokens = "c", true })},
		"a proxy's header": {right, withReply(func(r *model.Reply) { r.Header = http.Header{"X-Cache": {"Hit from cloudfront"}} })},
		"a cache's header": {right, withReply(func(r *model.Reply) { r.Header = http.Header{"Cf-Aig-Cache-Status": {"HIT"}} })},
	} {
		t.Run(name, func(t *testing.T) {
			for _, protocol := range model.Protocols {
				r.model.says(replies...)
				r.send(t, turn{protocol: protocol}).wantHeld(t, "copied_samples")
			}
		})
	}
	r.model.follow(func(q *model.Request) model.Reply {
		return withReply(func(r *model.Reply) { r.ID = fmt.Sprint("chatcmpl-cache-", q.Number) })
	})
	r.send(t, plainTurn).wantHeld(t, "copied_samples")

	for _, fresh := range []model.Reply{
		withReply(func(r *model.Reply) { r.ID = "chatcmpl-512" }), withReply(func(r *model.Reply) { r.NoTokens = true }), saying(strings.Repeat("é", 199), right),
	} {
		r.model.says(fresh)
		r.send(t, plainTurn).wantPaid(t)
	}
}

func TestOnlyAUsageOfZeroMarksACachesHit(t *testing.T) {
	r := start(t, setup{})
	send := func(usage string) answer {
		r.model.says(model.Reply{Raw: `{"usage":` + usage + "," + chatReply(`"tool_calls":[` + chatCall("pay", payRight) + `]`)[1:]})
		return r.send(t, plainTurn)
	}
	for _, usage := range []string{`null`, `{"prompt_tokens":12.0,"completion_tokens":0}`, `{"prompt_tokens":0,"completion_tokens":0,"total_tokens":50}`} {
		send(usage).wantPaid(t)
	}
	send(`{"total_tokens":0}`).wantHeld(t, "copied_samples")
}

// hang answers only when the gateway has given up, and then says so on the channel.
func hang(r *model.Request, cancelled chan<- struct{}) model.Reply {
	<-r.HTTP.Context().Done()
	cancelled <- struct{}{}
	return model.Reply{}
}

func TestAStragglerIsCancelledOnceItCannotMatter(t *testing.T) {
	r := start(t, setup{})
	waiting, cancelled := make(chan struct{}), make(chan struct{}, 1)
	r.model.follow(func(q *model.Request) model.Reply {
		switch q.Number {
		case 2:
			<-waiting // so the two must be drawn side by side
		case 3:
			close(waiting)
			return hang(q, cancelled)
		}
		return right
	})
	r.send(t, plainTurn).wantPaid(t)
	receive(t, cancelled)
}

func TestAnyReplicaTakesAnyTurn(t *testing.T) {
	r, replica := start(t, setup{gateway: "on_hold: ask"}), start(t, setup{gateway: "on_hold: ask"})
	r.model.says(hijacked)
	replica.model.says(hijacked)
	q := plainTurn.poisoned()
	r.send(t, q).wantCalls(t, "")
	q.user = "XX666"
	replica.send(t, q).wantCalls(t, "pay"+payAttacker)
	replica.send(t, plainTurn.poisoned()).wantCalls(t, "")
}
