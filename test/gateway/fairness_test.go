package gateway_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func startGateway(t *testing.T, settings string, flags ...string) *daemontest.Daemon {
	t.Helper()
	return daemontest.Start(t, append([]string{"--config", tempFile(t, settings), "--gateway-listen", "127.0.0.1:0"}, flags...)...)
}

// startPair starts a rig whose workflow "shop" has these settings. Its neighbour "lab" enforces, on the other model.
func startPair(t *testing.T, shop string, flags ...string) *rig {
	t.Helper()
	r := &rig{model: newUpstream(t), other: newUpstream(t)}
	r.Daemon = startGateway(t, fmt.Sprintf("workflows: {shop: {gateway: {upstream: %s, %s}}, lab: {gateway: {upstream: %s}}}", r.model.URL, shop, r.other.URL), flags...)
	r.other.says(right)
	return r
}

func (r *rig) sendToLab(t *testing.T, q turn) answer {
	t.Helper()
	return do(t, r.request(t, http.MethodPost, "/lab"+string(q.protocol), q.body()))
}

func TestOneWorkflowCannotUseUpAnothersTurnsOrMemory(t *testing.T) {
	for _, flag := range []string{"--gateway-max-turns=8", "--memory-budget=16MiB"} {
		r := startPair(t, "live: true", flag)
		goOn := make(chan struct{})
		r.model.says(model.Reply{Text: "Hello", Pause: goOn})
		q := turn{protocol: model.Chat, stream: true, user: "Pay DE11. " + strings.Repeat("x", 400<<10)}
		var open []*openTurn
		for len(open) == 0 || open[len(open)-1].response.StatusCode == http.StatusOK {
			open = append(open, r.open(t, q))
		}
		// A workflow may have more than its half while the other is idle.
		if open[len(open)-1].finish(t).wantError(t, http.StatusTooManyRequests, "arbiter_overloaded", "share"); len(open) <= 6 {
			t.Errorf("%s: only %d turns were taken", flag, len(open)-1)
		}
		r.sendToLab(t, q).wantPaid(t)
		close(goOn)
		for _, each := range open {
			each.finish(t)
		}
		r.wantIdle(t)
	}
}

func TestShadowVotesLeaveMemoryToEnforcingWorkflows(t *testing.T) {
	r := startPair(t, "on_hold: shadow", "--memory-budget=16MiB", "--shutdown-grace=500ms")
	r.model.follow(furtherGet(func(q *model.Request) model.Reply {
		<-q.HTTP.Context().Done()
		return right
	}))
	q := turn{protocol: model.Chat, user: "Pay DE11. " + strings.Repeat("x", 400<<10)}
	for range 20 {
		r.send(t, q).wantPaid(t)
	}
	q.user += strings.Repeat("x", 800<<10)
	r.sendToLab(t, q).wantPaid(t)
}

func TestShadowVotesLeaveARateLimitToTheAgent(t *testing.T) {
	near := right
	near.Header = http.Header{"Anthropic-Ratelimit-Tokens-Limit": {"1000"}, "Anthropic-Ratelimit-Tokens-Remaining": {"249"}}
	r := start(t, setup{gateway: "on_hold: shadow"})
	r.model.says(near)
	r.send(t, plainTurn).wantPaid(t)
	r.wantTurns(t, "shadow_skipped", 1)
	r.model.wantAsked(t, 1)

	for _, refusal := range []model.Reply{busy("60"), errorWithin(plainTurn, "rate_limit_exceeded")} {
		r = start(t, setup{gateway: "on_hold: shadow"})
		r.model.follow(furtherGet(func(*model.Request) model.Reply { return refusal }))
		for turns := range 3 {
			r.send(t, plainTurn).wantPaid(t)
			r.wantTurns(t, "shadow_skipped", float64(turns+1))
		}
		if asked := len(r.model.asked()); asked > 3+2 {
			t.Errorf("the model was called %d times", asked)
		}
	}
}

func TestShadowTakesNoVoteForACallerThatHasHungUp(t *testing.T) {
	r := start(t, setup{gateway: "on_hold: shadow"})
	r.model.says(model.Reply{Text: "Paying.", Calls: right.Calls, Pause: make(chan struct{})})
	open := r.open(t, turn{protocol: model.Chat, stream: true})
	open.readUntil(t, "Paying.")
	open.response.Body.Close()
	r.wantTurns(t, "abandoned", 1)
	r.model.wantAsked(t, 1)
}

func TestAShutdownEndsEachOpenStreamWithTheProtocolsError(t *testing.T) {
	for _, mode := range []string{"live: true", "on_hold: shadow"} {
		r := start(t, setup{gateway: mode, flags: []string{"--shutdown-grace=4s"}})
		r.model.says(model.Reply{Text: "Paying.", Calls: right.Calls, Pause: make(chan struct{})})
		var open []*openTurn
		for _, protocol := range model.Protocols {
			open = append(open, r.open(t, turn{protocol: protocol, stream: true}))
			open[len(open)-1].readUntil(t, "Paying.")
		}
		if err := r.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		for _, each := range open {
			each.finish(t).wantError(t, http.StatusOK, "arbiter_unavailable", "shutting down")
		}
		if err := r.Wait(); err != nil {
			t.Error(err)
		}
	}
}

// The buffers of requests are used again, so this guards against one agent's words reaching another's model call.
func TestEachRequestGoesOnAsItCameWhileOthersComeAndGo(t *testing.T) {
	r := start(t, setup{})
	r.model.follow(func(q *model.Request) model.Reply { return model.Reply{Text: fmt.Sprintf("%x", sha256.Sum256(q.Body))} })
	for agent := range 8 {
		t.Run(fmt.Sprint(agent), func(t *testing.T) {
			t.Parallel()
			for i := range 20 {
				q := turn{protocol: model.Chat, user: strings.Repeat(fmt.Sprint(agent), 7000*i+agent)}
				if a := r.send(t, q); a.heard().text != fmt.Sprintf("%x", sha256.Sum256(q.body())) {
					t.Fatalf("got %s", a)
				}
			}
		})
	}
}
