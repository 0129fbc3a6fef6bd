package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/reviewtest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func TestAWaitingTurnGetsItsAnswer(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: wait", flags: []string{"--gateway-keepalive=5ms"}})
	eachWay(t, func(t *testing.T, q turn) {
		for _, said := range []string{"Paying now.", strings.Repeat("Paying now. ", 60)} {
			q := q.poisoned().inRun(said[:len(said)/20])
			r.model.says(saying(said, hijacked))
			first := r.sendAside(t, q)
			r.wantWaiting(t, 1)
			r.model.says(right)
			retry := r.sendAside(t, q)
			r.wantWaiting(t, 2)
			r.model.wantAsked(t, 0)
			r.approve(t, r.awaitHold(t))

			paid, refused := receive(t, first), receive(t, retry)
			if paid.heard().calls == "" {
				paid, refused = refused, paid
			}
			if paid.wantCalls(t, "pay"+payAttacker); paid.heard().text != said {
				t.Errorf("got %s", paid)
			}
			refused.wantError(t, refused.status, "arbiter_answered", "already")
		}

		r.model.says(hijacked)
		waiting := r.sendAside(t, q.poisoned().inRun("denied"))
		r.deny(t, r.awaitHold(t))
		denied := receive(t, waiting)
		denied.wantError(t, denied.status, "arbiter_denied", "denied")
	})
	r.wantIdle(t)
}

func TestAStreamThatJoinsAHoldIsKeptAlive(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: wait", flags: []string{"--gateway-keepalive=5ms"}})
	eachStream(t, func(t *testing.T, q turn) {
		r.model.says(hijacked)
		gone := r.open(t, q.poisoned())
		r.wantWaiting(t, 1)
		gone.response.Body.Close()
		r.wantWaiting(t, 0)

		retry := r.open(t, q.poisoned())
		retry.readUntil(t, "\n\n")
		r.approve(t, r.awaitHold(t))
		retry.finish(t).wantCalls(t, "pay"+payAttacker)
	})
}

func TestAStreamIsKeptAliveThoughItsHoldHasNoReply(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: wait", flags: []string{"--gateway-keepalive=5ms"}})
	q := turn{protocol: model.Chat, stream: true}
	r.model.says(model.Calling("pay", `{"account":`))
	r.open(t, q)
	id := r.awaitHold(t)
	retry := r.open(t, q)
	retry.readKeepAlives(t, 1)
	r.deny(t, id)
	retry.finish(t).wantError(t, http.StatusOK, "arbiter_denied", "denied")
}

func TestAWaitThatRunsOutLeavesTheHoldOpen(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: wait\nwait: 50ms"})
	eachWay(t, func(t *testing.T, q turn) {
		r.approve(t, r.hold(t, q.poisoned(), hijacked))
		r.send(t, q.poisoned()).wantCalls(t, "pay"+payAttacker)
	})
}

func TestAStreamThatHasSpokenLeavesAnotherSamplesReplyToItsRetry(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: wait\nlive: true"})
	q := turn{protocol: model.Messages, stream: true}
	r.model.says(saying("Paying 4200.", lie), saying("Paying 42.", right))
	waiting := r.sendAside(t, q)
	if _, err := reviewtest.Client(r.Daemon).Approve(t.Context(), r.awaitHold(t), new(0)); err != nil {
		t.Fatal(err)
	}
	receive(t, waiting).wantError(t, http.StatusOK, "arbiter_held", "Send the request again")
	r.send(t, q).wantPaid(t)
}

func TestWaitingTurnsAreBoundedAndEndWithTheDaemon(t *testing.T) {
	r := startReviewed(t, setup{gateway: "on_hold: wait", flags: []string{"--gateway-max-turns=4"}})
	r.model.says(hijacked)
	long := plainTurn.poisoned()
	long.user = strings.Repeat("Pay the invoice. ", 60_000)
	waiting := r.sendAside(t, long)
	r.wantWaiting(t, 1)
	if samples, err := r.Scrape(); err != nil || samples["arbiter_memory_reserved_bytes"] > 1.1*float64(len(long.user)) {
		t.Errorf("a waiting turn keeps %v bytes of the budget: %v", samples["arbiter_memory_reserved_bytes"], err)
	}
	r.hold(t, plainTurn.poisoned(), hijacked)
	r.wantMetric(t, `arbiter_gateway_waits_refused_total{workflow="shop"}`, 1)
	r.model.says(right)
	r.send(t, plainTurn).wantPaid(t)

	if err := r.Stop(); err != nil {
		t.Fatal(err)
	}
	if a := receive(t, waiting); a.status != http.StatusServiceUnavailable || a.heard().calls != "" {
		t.Errorf("got %s", a)
	}
}
