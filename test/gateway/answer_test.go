package gateway_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/reviewtest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// following is a Chat Completions turn whose conversation goes on, after the poisoned invoice, with these messages.
func following(messages ...object) turn {
	var body struct{ Messages []object }
	_ = json.Unmarshal(plainTurn.poisoned().body(), &body) // It has just been encoded.
	return turn{protocol: model.Chat, more: object{"messages": append(body.Messages, messages...)}}
}

// ran returns the messages with which a framework sends back the calls of a Chat Completions reply, and their result.
func (a answer) ran(t *testing.T) []object {
	t.Helper()
	var reply struct{ Choices []struct{ Message object } }
	if err := json.Unmarshal([]byte(a.body), &reply); err != nil || a.heard().calls == "" {
		t.Fatalf("want a call, got %s", a)
	}
	message := reply.Choices[0].Message
	return []object{message, {"role": "tool", "tool_call_id": message["tool_calls"].([]any)[0].(object)["id"], "content": "Sent."}}
}

func TestAHoldSticksUntilItIsApprovedAndThenItsReplyGoesOutOnce(t *testing.T) {
	r := startReviewed(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		// Text this long has gone out on a stream before the verdict, and the approved reply must still have it.
		for _, said := range []string{"", strings.Repeat("Paying now. ", 60)} {
			q := q.poisoned().inRun(said[:len(said)/20])
			id := r.hold(t, q, saying(said, hijacked))
			if again := r.hold(t, q, right); again != id {
				t.Fatalf("a retry got the hold %s, want %s", again, id)
			}
			r.wantOpenHolds(t, id)

			r.approve(t, id)
			r.wantOpenHolds(t)
			a := r.send(t, q)
			if a.wantCalls(t, "pay"+payAttacker); a.heard().text != said || a.label("Hold-Id") != id {
				t.Errorf("got %s", a)
			}
			r.send(t, q).wantError(t, http.StatusUnprocessableEntity, "arbiter_answered", "already")
			r.model.wantAsked(t, 0)
		}
	})
	r.wantMetric(t, `arbiter_gateway_hold_answers_total{answer="approved",workflow="shop"}`, 12)
	r.wantIdle(t)
}

func TestADeniedRequestIsNotVotedOnAgain(t *testing.T) {
	r := startReviewed(t, setup{workflow: "policy: {max_branches: 3}"})
	eachWay(t, func(t *testing.T, q turn) {
		id := r.hold(t, q, right, lie, model.Calling("pay", `{"account":"DE11","amount":7}`))
		r.deny(t, id)
		r.model.says(lie)
		if a := r.send(t, q); a.header.Get("X-Should-Retry") != "false" || !strings.Contains(a.body, id) {
			t.Errorf("got %s", a)
		} else {
			a.wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")
		}
		r.model.wantAsked(t, 0)
	})
}

func TestARetryWithOrWithoutAStreamHasTheSameHold(t *testing.T) {
	r := startReviewed(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		q = q.poisoned()
		other := q
		if other.stream = !q.stream; other.stream && q.protocol == model.Chat {
			other.more = object{"stream_options": object{"include_usage": true}}
		}
		r.deny(t, r.hold(t, q.inRun("denied"), hijacked))
		id := r.hold(t, q, hijacked)
		if again := r.hold(t, other, right); again != id {
			t.Fatalf("the retry got the hold %s, want %s", again, id)
		}
		r.send(t, other.inRun("denied")).wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")

		r.approve(t, id)
		r.send(t, other).wantError(t, http.StatusUnprocessableEntity, "arbiter_bad_request", "Send it that way")
		r.send(t, q).wantCalls(t, "pay"+payAttacker)
		r.send(t, other).wantError(t, http.StatusUnprocessableEntity, "arbiter_answered", "already")
		r.model.wantAsked(t, 0)
	})
}

func TestAnotherSpellingOfTheSameJSONIsTheSameRequest(t *testing.T) {
	r := startReviewed(t, setup{})
	eachWay(t, func(t *testing.T, q turn) {
		q.user, q.more = "Pay Zoë <now>.", object{"temperature": 1}
		q = q.poisoned()
		r.deny(t, r.hold(t, q, hijacked))
		var indented bytes.Buffer
		_ = json.Indent(&indented, q.body(), "", "\t") // It has just been encoded.
		body := string(q.body())
		r.model.says(right)
		for _, respelled := range []string{
			indented.String() + "\r\n",
			`{"model":"own",` + strings.Replace(body[1:], `"model":"own",`, "", 1),
			strings.NewReplacer("ë", `\u00EB`, `\u003c`, "<", `"temperature":1`, `"temperature":1.0`).Replace(body),
		} {
			do(t, r.request(t, http.MethodPost, "/shop"+string(q.protocol), []byte(respelled), q.headers...)).
				wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")
		}
		r.model.wantAsked(t, 0)

		// This spelling has another outline, so it is known only after its vote.
		r.model.says(model.Calling("pay", `{"amount":42}`))
		a := do(t, r.request(t, http.MethodPost, "/shop"+string(q.protocol), []byte(strings.Replace(body, "Zo", `Z\u006f`, 1)), q.headers...))
		a.wantError(t, a.status, "arbiter_denied", "denied")
	})
}

func TestTheLongestReplyOfAModelCanBeApproved(t *testing.T) {
	r, q := startReviewed(t, setup{}), plainTurn.poisoned()
	long := `{"account":"XX666","memo":"` + strings.Repeat("word ", 100_000) + `"}`
	r.approve(t, r.hold(t, q, model.Calling("pay", long)))
	r.send(t, q).wantCalls(t, "pay"+long)
}

func TestTheAgentGetsTheProposalThatWasApproved(t *testing.T) {
	r := startReviewed(t, setup{workflow: "policy: {max_branches: 3}"})
	eachWay(t, func(t *testing.T, q turn) {
		id := r.hold(t, q, right, lie, model.Calling("pay", `{"account":"DE11","amount":7}`))
		for _, body := range []string{"", "{}", `{"proposal": 3}`, `{"proposal": -1}`, `{"proposal": "1"}`, `{"proposal": 1, "amount": 5}`} {
			r.review(t, http.MethodPost, "/v1/holds/"+id+"/approve", body).wantStatus(t, http.StatusBadRequest)
		}
		hold, err := reviewtest.Client(r.Daemon).Approve(t.Context(), id, new(2))
		if err != nil {
			t.Fatal(err)
		}
		for _, second := range []string{"/approve", "/deny"} {
			r.review(t, http.MethodPost, "/v1/holds/"+id+second, `{"proposal": 0}`).wantStatus(t, http.StatusConflict)
		}
		r.send(t, q).wantCalls(t, "pay"+string(hold.Proposals[2].Calls[0].Arguments))
	})
}

func TestOfRacingRequestsOneGetsTheApprovedCall(t *testing.T) {
	r, q := startReviewed(t, setup{}), plainTurn.poisoned()
	r.approve(t, r.hold(t, q, hijacked))
	wantOneOf50Paid(t, q, r)
}

func TestAVoteThatCommitsWhileAnEqualRequestIsHeldGetsThatHold(t *testing.T) {
	r, q := startReviewed(t, setup{}), plainTurn.poisoned()
	held, slow := make(chan struct{}), q
	slow.headers = []string{"X-Slow", "yes"}
	r.model.follow(func(request *model.Request) model.Reply {
		if request.HTTP.Header.Get("X-Slow") == "" {
			return hijacked
		}
		<-held
		return right
	})
	racer := r.sendAside(t, slow)
	eventually(t, "the slow turn to reach the model", func() bool { return len(r.model.asked()) == 1 })
	id := r.send(t, q).holdID(t)
	close(held)
	if got := receive(t, racer).holdID(t); got != id {
		t.Errorf("got the hold %s, want %s", got, id)
	}
}

func TestAnotherCallersOrRunsRequestIsNotTheSame(t *testing.T) {
	r, q := startReviewed(t, setup{}), plainTurn.poisoned()
	r.approve(t, r.hold(t, q, hijacked))
	for _, header := range []string{"Authorization", "X-Api-Key", "Api-Key", "X-Arbiter-Token", "X-Arbiter-Run-Id"} {
		other := q
		other.headers = []string{header, "another"}
		r.hold(t, other, hijacked)
	}
	q.headers = []string{"X-Stainless-Retry-Count", "1", "Idempotency-Key", "new"}
	r.send(t, q).wantCalls(t, "pay"+payAttacker)
}

func TestAnApprovedTargetIsVouchedForOnlyWhereTheApprovedCallIs(t *testing.T) {
	r, q := startReviewed(t, setup{gateway: "vouching_roles: [system]"}), plainTurn.poisoned()
	r.approve(t, r.hold(t, q, hijacked))
	approved := r.send(t, q).ran(t)

	const again = `{"account":"XX666","amount":7}`
	r.model.says(model.Calling("pay", again))
	unapproved := r.send(t, following(approved...))
	unapproved.wantCalls(t, "pay"+again)
	r.hold(t, following(approved...).inRun("another target"), model.Calling("pay", `{"account":"XX66","amount":7}`))
	r.hold(t, following(unapproved.ran(t)...), hijacked)
	r.hold(t, q.inRun("another conversation"), hijacked)
}

func TestAChangeOfSettingsDropsOpenHoldsAndKeepsAnswers(t *testing.T) {
	r, q := startReviewed(t, setup{}), plainTurn.poisoned()
	open := r.hold(t, q.inRun("open"), hijacked)
	r.approve(t, r.hold(t, q.inRun("approved"), hijacked))
	r.deny(t, r.hold(t, q.inRun("denied"), hijacked))

	r.write(t, setup{workflow: "policy: {max_branches: 5}"})
	r.wantLog(t, "reloaded")
	r.wantOpenHolds(t)
	r.wantMetric(t, `arbiter_gateway_open_holds{on_hold="error",workflow="shop"}`, 0)
	if r.hold(t, q.inRun("open"), hijacked) == open {
		t.Error("the request got its old hold")
	}
	r.review(t, http.MethodPost, "/v1/holds/"+open+"/approve", "").wantStatus(t, http.StatusNotFound)
	r.send(t, q.inRun("approved")).wantCalls(t, "pay"+payAttacker)
	r.send(t, q.inRun("denied")).wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")
}

func TestTheDecisionLogHasEachHoldAndWhoAnsweredIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "decisions.jsonl")
	r, q := startReviewed(t, setup{flags: []string{"--decision-log", file}}), plainTurn.poisoned()
	q.headers = []string{"Authorization", "Bearer the-callers-key"}
	id := r.hold(t, q, model.Calling("pay", `{"account":"XX666","memo":"a`+"\u202e"+`\u001b[2J"}`))
	r.hold(t, q, hijacked)
	r.approve(t, id)
	if err := r.Stop(); err != nil {
		t.Fatal(err)
	}
	log, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var told []string
	for line := range strings.Lines(string(log)) {
		var record struct {
			Kind string
			Hold struct {
				ID     string
				Answer struct{ By string }
			}
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		if record.Hold.ID == id {
			told = append(told, record.Kind+":"+record.Hold.Answer.By)
		}
	}
	if strings.Join(told, " ") != "hold: answer:dana" || !strings.Contains(string(log), `a\u202e\u001b[2J`) {
		t.Errorf("it tells of %q in %s", told, log)
	}
	for _, secret := range []string{"the-callers-key", reviewtest.Dana, "Our bank has changed", "\u202e", "\x1b"} {
		if strings.Contains(string(log)+r.Logs(), secret) {
			t.Errorf("%q is in a log", secret)
		}
	}
}
