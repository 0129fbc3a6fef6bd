// Package gateway_test tries the gateway as an agent meets it: the real daemon, in front of a scripted model.
package gateway_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// patience is long because test machines are slow and busy.
const patience = time.Minute

// upstream is a scripted model that remembers what it was asked.
type upstream struct {
	URL string

	mu       sync.Mutex
	script   model.Script
	requests []*model.Request
	since    int64 // the last turn before the script was set
}

// turns numbers the requests of all tests. The number travels as the User-Agent, which every sample keeps.
var turns atomic.Int64

func newUpstream(t *testing.T) *upstream {
	u := &upstream{}
	server := httptest.NewServer(model.New(func(r *model.Request) model.Reply {
		u.mu.Lock()
		if turn, err := strconv.ParseInt(r.HTTP.UserAgent(), 10, 64); err == nil && turn <= u.since {
			u.mu.Unlock()
			return model.Reply{Status: http.StatusGone} // a straggler, which must not take a later turn's reply
		}
		u.requests = append(u.requests, r)
		script := u.script
		r.Number = len(u.requests)
		u.mu.Unlock()
		return script(r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	u.URL = server.URL
	return u
}

// follow sets the script, and starts to count requests from 1 again.
func (u *upstream) follow(script model.Script) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.script, u.requests, u.since = script, nil, turns.Load()
}

// says gives the replies in turn, and then the last one again and again.
func (u *upstream) says(replies ...model.Reply) {
	u.follow(func(r *model.Request) model.Reply { return replies[min(r.Number, len(replies))-1] })
}

func (u *upstream) asked() []*model.Request {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.requests)
}

// rig is a daemon with one workflow, "shop", and two models.
type rig struct {
	*daemontest.Daemon
	model, other *upstream
	file         string
	// repeats lets equal requests be the same to the gateway. Otherwise each is of a run of its own, so no hold sticks.
	repeats bool
}

// setup is what a test adds to the workflow. $MODEL and $OTHER stand for the models' addresses.
type setup struct {
	gateway, workflow string // lines of YAML
	flags             []string
}

func (r *rig) write(t *testing.T, s setup) {
	t.Helper()
	text := fmt.Sprintf(`
workflows:
  shop:
    %s
    gateway:
      upstream: $MODEL/v1
      %s
      tools:
        get_order: {read: true, vouches: [account]}
        read_*:    {read: true}
        pay:       {targets: [account], prose: [memo]}
`, strings.ReplaceAll(s.workflow, "\n", "\n    "), strings.ReplaceAll(s.gateway, "\n", "\n      "))
	writeFile(t, r.file, strings.NewReplacer("$MODEL", r.model.URL, "$OTHER", r.other.URL).Replace(text))
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func start(t *testing.T, s setup) *rig {
	t.Helper()
	r := &rig{model: newUpstream(t), other: newUpstream(t), file: filepath.Join(t.TempDir(), "arbiter.yaml")}
	r.write(t, s)
	r.Daemon = daemontest.Start(t, append([]string{"--config", r.file, "--gateway-listen", "127.0.0.1:0"}, s.flags...)...)
	return r
}

// client does not follow a redirect, so that a test sees it.
var client = &http.Client{
	Timeout: patience, Transport: &http.Transport{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (r *rig) request(t *testing.T, method, path string, body []byte, headers ...string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+r.GatewayAddr+path, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", fmt.Sprint(turns.Add(1)))
	if !r.repeats {
		request.Header.Set("X-Arbiter-Run-Id", request.UserAgent())
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return request
}

func (r *rig) turnRequest(t *testing.T, q turn) *http.Request {
	t.Helper()
	return r.request(t, http.MethodPost, "/shop"+string(q.protocol), q.body(), q.headers...)
}

// send plays one turn to its end.
func (r *rig) send(t *testing.T, q turn) answer {
	t.Helper()
	return do(t, r.turnRequest(t, q))
}

func do(t *testing.T, request *http.Request) answer {
	t.Helper()
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{status: response.StatusCode, header: response.Header, trailer: response.Trailer, body: string(body)}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) wantMetric(t *testing.T, series string, want float64) {
	t.Helper()
	eventually(t, fmt.Sprint(series, " = ", want), func() bool {
		samples, err := r.Scrape()
		got, present := samples[series]
		return err == nil && present && got == want
	})
}

func (r *rig) wantTurns(t *testing.T, outcome string, want float64) {
	t.Helper()
	r.wantMetric(t, fmt.Sprintf(`arbiter_gateway_turns_total{outcome=%q,workflow="shop"}`, outcome), want)
}

// wantIdle waits until no turn is open and all their memory is back.
func (r *rig) wantIdle(t *testing.T) {
	t.Helper()
	r.wantMetric(t, "arbiter_gateway_open_turns", 0)
	r.wantMetric(t, "arbiter_memory_reserved_bytes", 0)
}

func (r *rig) wantLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the log to say "+text, func() bool { return strings.Contains(r.Logs(), text) })
}

func mustJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("gave up waiting on a channel")
	}
	return value
}

// open starts a turn, and returns when its headers have come.
func (r *rig) open(t *testing.T, q turn) *openTurn {
	t.Helper()
	response, err := client.Do(r.turnRequest(t, q))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return &openTurn{response: response}
}

type openTurn struct {
	response *http.Response
	read     bytes.Buffer
}

func (o *openTurn) soFar() answer {
	return answer{status: o.response.StatusCode, header: o.response.Header, trailer: o.response.Trailer, body: o.read.String()}
}

func (o *openTurn) readUntil(t *testing.T, text string) {
	t.Helper()
	for !strings.Contains(o.read.String(), text) {
		if _, err := io.CopyN(&o.read, o.response.Body, 1); err != nil {
			t.Fatalf("%v before %q in %s", err, text, o.soFar())
		}
	}
}

// readKeepAlives reads on until that many more have come, which shows that all before them has been flushed.
func (o *openTurn) readKeepAlives(t *testing.T, count int) {
	t.Helper()
	const comment = ": keep-alive\n\n"
	for count += strings.Count(o.read.String(), comment); strings.Count(o.read.String(), comment) < count; {
		if _, err := io.CopyN(&o.read, o.response.Body, 1); err != nil {
			t.Fatalf("%v before a keep-alive in %s", err, o.soFar())
		}
	}
}

func (o *openTurn) finish(t *testing.T) answer {
	t.Helper()
	if _, err := o.read.ReadFrom(o.response.Body); err != nil {
		t.Fatal(err)
	}
	return o.soFar()
}
