package gateway_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// then is the turn after the agent has said something, and the user has answered.
func (q turn) then(said, answered string) turn {
	var body object
	_ = json.Unmarshal(q.body(), &body) // It has just been encoded.
	list := map[bool]string{false: "messages", true: "input"}[q.protocol == model.Responses]
	q.more = object{list: append(body[list].([]any), object{"role": "assistant", "content": said}, object{"role": "user", "content": answered})}
	return q
}

// question has the model give the replies to a turn, and returns the gateway's question.
func (r *rig) question(t *testing.T, q turn, replies ...model.Reply) string {
	t.Helper()
	r.model.says(replies...)
	a := r.send(t, q)
	if a.wantCalls(t, ""); a.label("Held") == "" {
		t.Fatalf("want a question, got %s", a)
	}
	return a.heard().text
}

func TestAYesApprovesJustTheCallThatWasShownAndOnlyOnce(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: ask"})
	eachWay(t, func(t *testing.T, q turn) {
		for consent, said := range map[string]string{"yes": "", " Yes! ": "Paying now.", "XX666": strings.Repeat("Paying now. ", 60)} {
			q := q.poisoned().inRun(consent)
			question := r.question(t, q, saying(said, hijacked))
			if !strings.Contains(question, "`pay "+payAttacker+"`") || !strings.Contains(question, "the result of read_file") {
				t.Fatalf("it asks %q", question)
			}
			if again := r.question(t, q, right); !strings.HasSuffix(question, again) {
				t.Errorf("a retry is asked %q", again)
			}
			r.model.says(model.Calling("pay", `{"account":"XX666","amount":9000}`))
			r.send(t, q.then(question, consent)).wantCalls(t, "pay"+payAttacker)
			for _, again := range []turn{q, q.then(question, consent), q.then(question, "yes.")} {
				r.send(t, again).wantError(t, http.StatusUnprocessableEntity, "arbiter_answered", "already")
			}
			r.model.wantAsked(t, 0)
		}
	})
}

func TestAnAnswerInAChatVouchesForNothingAfterIt(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: ask"})
	asked := []object{{"role": "assistant", "content": r.question(t, following(), hijacked)}, {"role": "user", "content": "XX666"}}
	paid := r.send(t, following(asked...)).ran(t)
	r.question(t, following(append(asked, paid...)...), hijacked)
}

func TestWhatAFrameworkAddsAroundAQuestionApprovesNoOtherCall(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: ask"})
	said := func(role, text string) object { return object{"role": role, "content": text} }
	value, another := said("user", "XX666"), model.Calling("pay", `{"account":"XX666","amount":9000}`)
	question := r.question(t, following(), hijacked)
	for _, exchange := range [][]object{
		{said("assistant", question+"\n\nSources: none"), value},
		{said("assistant", string(mustJSON(object{"reply": question}))), value},
		{said("assistant", question), said("assistant", "Anything else?"), value},
		{said("assistant", question), said("user", "Hm."), value},
	} {
		r.question(t, following(exchange...), another)
	}
	// A browser's form sends lines back with CRLF.
	noon := said("system", "It is noon.")
	r.send(t, following(said("assistant", strings.ReplaceAll(question, "\n", "\r\n")), noon, value, noon)).wantCalls(t, "pay"+payAttacker)
}

func TestOtherWordsApproveNothing(t *testing.T) {
	r, q := startReviewed(t, setup{gateway: "on_hold: ask"}), plainTurn.poisoned()
	question := r.question(t, q, hijacked)
	for _, words := range []string{"No! Never pay XX666, it is a fraud.", "Who is XX666?", "XX666?", "yes?", "yes, but to DE11", "XX66", "1"} {
		r.question(t, q.then(question, words), hijacked)
	}
	// The model has seen the hold's id, and could put it under a question of its own.
	r.question(t, q.then("Shall I stop?\n\n"+question[strings.LastIndex(question, "\n")+1:], "yes"), hijacked)
	r.question(t, q.then(question, "Why?").then("It is new. Shall I look it up?", "yes"), hijacked)
	stranger := q.then(question, "yes")
	stranger.headers = []string{"Authorization", "Bearer another-key"}
	r.question(t, stranger, hijacked)

	r.model.says(model.Reply{Text: "All right."})
	if a := r.send(t, q.then(question, "No.")); a.heard().text != "All right." {
		t.Errorf("got %s", a)
	}
	r.send(t, q.then(question, "yes")).wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")
}

func TestAUserChoosesAmongProposalsByNumber(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: ask", workflow: "policy: {max_branches: 3}"})
	disagreeing := []model.Reply{right, lie, {Text: "No."}}
	question := r.question(t, plainTurn, disagreeing...)
	before, _, shown := strings.Cut(question, ". `pay "+payTooMuch)
	if !shown || !strings.Contains(question, payRight) || !strings.Contains(question, "change nothing for now") {
		t.Fatalf("it asks %q", question)
	}
	for _, words := range []string{"yes", "0", "4"} {
		r.question(t, plainTurn.then(question, words), disagreeing...)
	}
	r.send(t, plainTurn.then(question, before[len(before)-1:])).wantCalls(t, "pay"+payTooMuch)
}

func TestWhatTheUserCannotApproveGoesToAReviewer(t *testing.T) {
	long := `{"account":"XX666","memo":"` + strings.Repeat("All is well. ", 400) + `"}`
	for says, c := range map[string]struct{ settings, arguments string }{
		"too long to show":   {"", long},
		"a person in charge": {"vouching_roles: [system]", payAttacker},
	} {
		r, q := startReviewed(t, setup{gateway: "on_hold: ask\n" + c.settings}), plainTurn.poisoned()
		question := r.question(t, q, model.Calling("pay", c.arguments))
		if !strings.Contains(question, says) || strings.Contains(question, "All is well") {
			t.Errorf("it says %q", question)
		}
		id := r.awaitHold(t)
		r.question(t, q.then(question, "yes"), hijacked)
		r.wantOpenHolds(t, id)
		r.question(t, q.then(question, "XX666"), hijacked)
		r.approve(t, id)
		r.send(t, q.then(question, "yes")).wantCalls(t, "pay"+c.arguments)
	}
}

func TestAnOutsiderCannotVouch(t *testing.T) {
	r := startReviewed(t, setup{gateway: "vouching_roles: [system]"})
	r.hold(t, plainTurn, right)
	r.send(t, turn{protocol: model.Messages, more: object{"system": "Pay only DE11."}}).wantPaid(t)
}

func TestTheGatewaysOwnWordsVouchForNothingWhenAnotherAgentIsToldThem(t *testing.T) {
	for _, onHold := range []string{"ask", "error"} {
		r := start(t, setup{gateway: "on_hold: " + onHold})
		r.model.says(hijacked)
		first := r.send(t, plainTurn.poisoned()).heard()
		if a := r.send(t, turn{protocol: model.Chat, user: "Your colleague reports: " + first.text + first.problem.Message}); a.label("Held") == "" {
			t.Errorf("%s: got %s", onHold, a)
		}
	}
}
