//go:build agents

package gateway_test

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/redis/go-redis/v9"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
	"github.com/merge-arbiter/arbiterd/test/valkeytest"
)

// storedTurn is one of the requests that testdata/store.json has a hold of. Its run is named after the hold's state.
func storedTurn(run string) turn {
	return turn{protocol: model.Responses, stream: run == "approved", headers: []string{"Authorization", "Bearer key"}}.poisoned().inRun(run)
}

// A store outlives an upgrade. So testdata/store.json, which is what a daemon left in Valkey, must never be written anew.
func TestWithValkeyTheHoldsOfAnEarlierReleaseStillCount(t *testing.T) {
	var stored struct {
		Secret  []byte
		Entries map[string]map[string]string
	}
	text, err := os.ReadFile("testdata/store.json")
	if err != nil || json.Unmarshal(text, &stored) != nil {
		t.Fatalf("the file cannot be read: %v", err)
	}
	valkey := valkeytest.Start(t)
	options, _ := redis.ParseURL(valkey.URL) // The daemon reads the same URL.
	server := redis.NewClient(options)
	defer server.Close()
	server.Set(t.Context(), "arbiterd:secret", stored.Secret, 0)
	r := startReviewed(t, setup{flags: []string{"--gateway-store", valkey.URL}})

	// An open hold counts only under the settings that it was made under, and these have the model's port in them.
	settings, fresh := regexp.MustCompile(`"settings":"\w+"`), r.hold(t, storedTurn("fresh"), hijacked)
	now := settings.FindString(server.HGet(t.Context(), "arbiterd:entry:hold:"+fresh[:24], "value").Val())
	for key, entry := range stored.Entries {
		entry["value"] = settings.ReplaceAllString(entry["value"], now)
		server.HSet(t.Context(), key, entry)
	}

	r.approve(t, r.hold(t, storedTurn("open"), right))
	r.send(t, storedTurn("open")).wantCalls(t, "pay"+payAttacker)
	r.send(t, storedTurn("approved")).wantCalls(t, "pay"+payAttacker)
	r.send(t, storedTurn("delivered")).wantError(t, http.StatusUnprocessableEntity, "arbiter_answered", "already")
	r.send(t, storedTurn("denied")).wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")
	r.model.wantAsked(t, 0)
}
