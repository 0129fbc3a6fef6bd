//go:build agents

package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
	"github.com/merge-arbiter/arbiterd/test/valkeytest"
)

// replica starts another daemon with the same flags and models.
func (r *rig) replica(t *testing.T) *rig {
	t.Helper()
	other := *r
	other.Daemon = daemontest.Start(t, r.Command().Args[1:]...)
	return &other
}

func TestWithValkeyAHoldIsSharedAndOutlivesRestarts(t *testing.T) {
	one := startReviewed(t, setup{flags: []string{"--gateway-store", valkeytest.Start(t).URL}})
	two := one.replica(t)
	restart := func() {
		one.Kill()
		two.Kill()
		one, two = one.replica(t), two.replica(t)
	}
	approved, denied := plainTurn.poisoned().inRun("approved"), plainTurn.poisoned().inRun("denied")
	approvedID, deniedID := one.hold(t, approved, hijacked), one.hold(t, denied, hijacked)

	restart()
	one.model.says(right)
	if id := two.send(t, approved).holdID(t); id != approvedID {
		t.Fatalf("the other replica gives the hold %s, want %s", id, approvedID)
	}
	two.wantMetric(t, `arbiter_gateway_open_holds{on_hold="error",workflow="shop"}`, 2)
	two.approve(t, approvedID)
	two.deny(t, deniedID)

	restart()
	wantOneOf50Paid(t, approved, one, two)
	one.send(t, denied).wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")
	one.model.wantAsked(t, 0)
}

func TestWithValkeyAWaitingTurnGetsTheAnswerFromAnotherReplica(t *testing.T) {
	one := startReviewed(t, setup{gateway: "on_hold: wait", flags: []string{"--gateway-store", valkeytest.Start(t).URL}})
	two := one.replica(t)
	one.model.says(hijacked)
	waiting := one.sendAside(t, plainTurn.poisoned())
	one.wantWaiting(t, 1)
	two.approve(t, two.awaitHold(t))
	receive(t, waiting).wantCalls(t, "pay"+payAttacker)
}

func TestWithValkeyDownOnlyShadowModePasses(t *testing.T) {
	valkey := valkeytest.Start(t)
	flags := []string{"--gateway-store", valkey.URL}
	r, shadow := startReviewed(t, setup{flags: flags}), start(t, setup{gateway: "on_hold: shadow", flags: flags})
	r.model.says(right)
	shadow.model.says(saying("I am paying the invoice that you asked about.", right))
	valkey.Stop()

	refused := r.send(t, plainTurn)
	refused.wantError(t, http.StatusServiceUnavailable, "arbiter_unavailable", "store")
	r.model.wantAsked(t, 0)
	listed := r.review(t, http.MethodGet, "/v1/holds", "")
	if listed.status != http.StatusServiceUnavailable {
		t.Errorf("got %s", listed)
	}
	shadow.send(t, plainTurn).wantPaid(t)
	r.wantLog(t, "the gateway's store failed")
	if samples, err := r.Scrape(); err != nil || samples["arbiter_gateway_store_errors_total"] == 0 {
		t.Errorf("no error of the store is counted: %v", err)
	}
	if all := r.Logs() + refused.body + listed.body; strings.Contains(all, valkeytest.Password) {
		t.Errorf("the password is in %s", all)
	}

	valkey.Restart(t)
	eventually(t, "a turn to pass again", func() bool { return r.send(t, turn{protocol: model.Chat}).status == http.StatusOK })
}
