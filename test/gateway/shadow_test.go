package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func TestShadowAnswersAtOnceAndVotesBehind(t *testing.T) {
	r := start(t, setup{gateway: "on_hold: shadow"})
	votes := 0.0
	eachWay(t, func(t *testing.T, q turn) {
		for outcome, replies := range map[string][2]model.Reply{
			"shadow_held": {hijacked, hijacked}, "shadow_replaced": {lie, right}, "shadow_committed": {right, right},
		} {
			answered := make(chan struct{})
			r.model.follow(func(q *model.Request) model.Reply {
				if !q.Further {
					return replies[0]
				}
				<-answered
				return replies[1]
			})
			r.send(t, q.poisoned()).wantCalls(t, "pay"+replies[0].Calls[0].Arguments)
			eventually(t, "both further samples", func() bool { return len(r.model.asked()) == 3 })
			close(answered)
			r.wantTurns(t, outcome, votes+1)
		}
		votes++
	})
	r.wantMetric(t, `arbiter_gateway_held_turns_total{on_hold="shadow",reason="unvouched_target",tool="pay",workflow="shop"}`, 6)
	r.wantIdle(t)
}

func TestShadowRefusesNothingThatTheModelWouldTake(t *testing.T) {
	r := start(t, setup{gateway: "on_hold: shadow", flags: []string{"--gateway-request-bytes=4KiB", "--gateway-reply-bytes=4KiB"}})
	long := strings.Repeat("DE11 ", 2000)
	for i, c := range []struct {
		q     turn
		reply model.Reply
	}{
		{turn{protocol: model.Chat, more: object{"n": 2}}, right},
		{turn{protocol: model.Chat, user: long}, right},
		{plainTurn, saying(long, right)},
	} {
		r.model.says(c.reply)
		r.send(t, c.q).wantPaid(t)
		r.wantTurns(t, "shadow_skipped", float64(i+1))
		if r.model.wantAsked(t, 1); string(r.model.asked()[0].Body) != string(c.q.body()) {
			t.Errorf("the request was changed")
		}
	}
	const odd = ": hello\r\n\r\ndata:{\"choices\":[],\"Choices\":[]}\r\n\r\n"
	r.model.says(model.Reply{Raw: odd})
	if a := r.send(t, turn{protocol: model.Chat, stream: true}); a.status != http.StatusOK || a.body != odd {
		t.Errorf("got %s", a)
	}
}

func TestShadowVotesAreBounded(t *testing.T) {
	r := start(t, setup{gateway: "on_hold: shadow", flags: []string{"--gateway-max-shadow-votes=1", "--shutdown-grace=500ms"}})
	cancelled := make(chan struct{}, 2)
	r.model.follow(func(q *model.Request) model.Reply {
		if q.Further {
			return hang(q, cancelled)
		}
		return right
	})
	for range 3 {
		r.send(t, plainTurn).wantPaid(t)
	}
	r.wantTurns(t, "shadow_skipped", 2)
	if err := r.Stop(); err != nil {
		t.Error(err)
	}
}
