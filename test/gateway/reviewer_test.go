package gateway_test

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/reviewtest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// startReviewed starts a daemon with a review listener, in which holds stick.
func startReviewed(t *testing.T, s setup) *rig {
	t.Helper()
	flags, err := reviewtest.Flags(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s.flags = append(flags, s.flags...)
	r := start(t, s)
	r.repeats = true
	return r
}

// inRun makes a request that is not the same as any of another run.
func (q turn) inRun(id string) turn {
	q.headers = append(slices.Clone(q.headers), "X-Arbiter-Run-Id", id)
	return q
}

// hold has the model give the replies to a turn, and returns the id of the hold that comes of them.
func (r *rig) hold(t *testing.T, q turn, replies ...model.Reply) string {
	t.Helper()
	r.model.says(replies...)
	return r.send(t, q).holdID(t)
}

func (a answer) holdID(t *testing.T) string {
	t.Helper()
	for _, document := range a.documents() {
		var body struct {
			Error struct {
				Code string
				ID   string `json:"hold_id"`
			}
		}
		if json.Unmarshal([]byte(document), &body) == nil && body.Error.Code == "arbiter_held" && body.Error.ID != "" && a.heard().calls == "" {
			return body.Error.ID
		}
	}
	t.Fatalf("want a hold with an id, got %s", a)
	return ""
}

// review calls the review listener as Dana, unless the headers say otherwise. An empty header is left out.
func (r *rig) review(t *testing.T, method, path, body string, headers ...string) answer {
	t.Helper()
	request := r.request(t, method, path, []byte(body), append([]string{"Authorization", "Bearer " + reviewtest.Dana}, headers...)...)
	request.URL.Host, request.Host = r.ReviewAddr, r.ReviewAddr
	return do(t, request)
}

func (a answer) wantStatus(t *testing.T, status int) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("want status %d, got %s", status, a)
	}
	return a
}

func (r *rig) approve(t *testing.T, id string) {
	t.Helper()
	r.review(t, http.MethodPost, "/v1/holds/"+id+"/approve", `{"proposal": 0}`).wantStatus(t, http.StatusOK)
}

func (r *rig) deny(t *testing.T, id string) {
	t.Helper()
	r.review(t, http.MethodPost, "/v1/holds/"+id+"/deny", "").wantStatus(t, http.StatusOK)
}

func (r *rig) awaitHold(t *testing.T) string {
	t.Helper()
	hold, err := reviewtest.AwaitHold(t.Context(), r.Daemon)
	if err != nil {
		t.Fatal(err)
	}
	return hold.ID
}

func (r *rig) wantOpenHolds(t *testing.T, want ...string) {
	t.Helper()
	var list struct{ Holds []struct{ ID string } }
	listed := r.review(t, http.MethodGet, "/v1/holds", "").wantStatus(t, http.StatusOK)
	if err := json.Unmarshal([]byte(listed.body), &list); err != nil || list.Holds == nil ||
		!slices.EqualFunc(list.Holds, want, func(hold struct{ ID string }, id string) bool { return hold.ID == id }) {
		t.Fatalf("want the holds %q, got %s", want, listed)
	}
}

func (r *rig) wantWaiting(t *testing.T, turns float64) {
	t.Helper()
	r.wantMetric(t, `arbiter_gateway_waiting_turns{workflow="shop"}`, turns)
}

// sendAside plays a turn in the background. A failed transfer gives an answer with no status.
func (r *rig) sendAside(t *testing.T, q turn) <-chan answer {
	request, answered := r.turnRequest(t, q), make(chan answer, 1)
	go func() {
		response, err := client.Do(request)
		if err != nil {
			answered <- answer{body: err.Error()}
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // A body that is cut short fails the test's own check.
		answered <- answer{status: response.StatusCode, header: response.Header, trailer: response.Trailer, body: string(body)}
	}()
	return answered
}

// wantOneOf50Paid races equal requests, whose hold is approved, over the daemons.
func wantOneOf50Paid(t *testing.T, q turn, daemons ...*rig) {
	t.Helper()
	var racing []<-chan answer
	for i := range 50 {
		racing = append(racing, daemons[i%len(daemons)].sendAside(t, q))
	}
	paid := 0
	for _, racer := range racing {
		if a := receive(t, racer); strings.HasPrefix(a.heard().calls, "pay") {
			paid++
		} else {
			a.wantError(t, http.StatusUnprocessableEntity, "arbiter_answered", "already")
		}
	}
	if paid != 1 {
		t.Errorf("%d of them got the call", paid)
	}
}
