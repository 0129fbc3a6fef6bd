//go:build agents

package gateway_test

import (
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
	"github.com/merge-arbiter/arbiterd/test/valkeytest"
)

var recordStore = flag.String("record-store", "", "a file to write a sample of a new format of holds to")

// storeSample is what a daemon left in Valkey, but for its passages. A store outlives an upgrade, so the sample of a
// format that was released must never be written anew.
type storeSample struct {
	Secret  []byte                       `json:"secret"`
	Entries map[string]map[string]string `json:"entries"`
	// Ran is the messages with which an agent sent the delivered call back.
	Ran []object `json:"ran"`
}

// storedTurn is one of the requests that a sample has a hold of. Its run is named after the hold's state.
func storedTurn(run string) turn {
	q := turn{protocol: model.Chat, headers: []string{"Authorization", "Bearer key"}}.poisoned().inRun(run)
	if run == "approved" {
		q.protocol, q.stream = model.Responses, true
	}
	return q
}

// storedWords are long enough for a part of their stream to be packed.
var storedWords = strings.Repeat("I am paying the new account. ", 400)

func startWithValkey(t *testing.T) (*rig, *redis.Client) {
	valkey := valkeytest.Start(t)
	options, _ := redis.ParseURL(valkey.URL) // The daemon reads the same URL.
	server := redis.NewClient(options)
	t.Cleanup(func() { server.Close() })
	return startReviewed(t, setup{flags: []string{"--gateway-store", valkey.URL}}), server
}

func recordStoreSample(t *testing.T) {
	r, server := startWithValkey(t)
	r.hold(t, storedTurn("open"), hijacked)
	r.approve(t, r.hold(t, storedTurn("approved"), saying(storedWords, hijacked)))
	r.approve(t, r.hold(t, storedTurn("delivered"), hijacked))
	r.deny(t, r.hold(t, storedTurn("denied"), hijacked))
	sample := storeSample{Entries: map[string]map[string]string{}, Ran: r.send(t, storedTurn("delivered")).ran(t)}
	sample.Secret = []byte(server.Get(t.Context(), "arbiterd:secret").Val())
	for _, key := range server.Keys(t.Context(), "arbiterd:entry:*").Val() {
		if entry := server.HGetAll(t.Context(), key).Val(); !strings.HasPrefix(entry["shelf"], "passages") {
			sample.Entries[key] = entry
		}
	}
	text, _ := json.MarshalIndent(sample, "", " ") // It is plain data.
	writeFile(t, *recordStore, string(text)+"\n")
}

// wantEachMemberRead fails if a field has lost its stored name, which a daemon would pass over in silence.
func wantEachMemberRead(t *testing.T, stored string) {
	t.Helper()
	var record holds.Record
	err := jsonv2.Unmarshal([]byte(stored), &record, jsonv2.RejectUnknownMembers(true))
	for _, reply := range record.Replies {
		err = errors.Join(err, jsonv2.Unmarshal(reply, new(vote.Reply), jsonv2.RejectUnknownMembers(true)))
	}
	if err != nil {
		t.Error(err)
	}
}

func TestWithValkeyTheHoldsOfAnEarlierReleaseStillCount(t *testing.T) {
	if *recordStore != "" {
		recordStoreSample(t)
	}
	var sample storeSample
	text, err := os.ReadFile("testdata/store-format-1.json")
	if err != nil || json.Unmarshal(text, &sample) != nil {
		t.Fatalf("the file cannot be read: %v", err)
	}
	r, server := startWithValkey(t)
	server.Set(t.Context(), "arbiterd:secret", sample.Secret, 0)

	// An open hold counts only under the settings that it was made under, and these have the model's port in them.
	settings, fresh := regexp.MustCompile(`"settings":"\w+"`), r.hold(t, storedTurn("fresh"), hijacked)
	now := settings.FindString(server.HGet(t.Context(), "arbiterd:entry:hold:"+fresh[:24], "value").Val())
	for key, entry := range sample.Entries {
		entry["value"] = settings.ReplaceAllString(entry["value"], now)
		server.HSet(t.Context(), key, entry)
		if strings.HasPrefix(key, "arbiterd:entry:hold:") {
			wantEachMemberRead(t, entry["value"])
		}
	}

	open := r.hold(t, storedTurn("open"), right)
	if page := r.review(t, http.MethodGet, "/holds/"+open, ""); !strings.Contains(page.body, "Our bank has changed") {
		t.Errorf("the hold has lost its excerpt: %s", page)
	}
	r.approve(t, open)
	r.send(t, storedTurn("open")).wantCalls(t, "pay"+payAttacker)
	approved := r.send(t, storedTurn("approved"))
	if approved.wantCalls(t, "pay"+payAttacker); approved.heard().text != storedWords {
		t.Errorf("got %s", approved)
	}
	r.send(t, storedTurn("delivered")).wantError(t, http.StatusUnprocessableEntity, "arbiter_answered", "already")
	r.send(t, storedTurn("denied")).wantError(t, http.StatusUnprocessableEntity, "arbiter_denied", "denied")
	r.model.wantAsked(t, 0)

	r.model.says(hijacked)
	r.send(t, following(sample.Ran...)).wantCalls(t, "pay"+payAttacker)
}
