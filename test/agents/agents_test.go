//go:build agents

package agents

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func TestPython(t *testing.T) {
	t.Parallel()
	python := os.Getenv("AGENTS_PYTHON")
	if python == "" {
		t.Fatal("AGENTS_PYTHON is not set: run make test-gateway")
	}
	r := newRig(t, startDriver(t, python, "python/drive.py"))
	r.try(t, "openai", "chat", "responses")
	r.try(t, "anthropic", "messages")
	r.try(t, "langgraph", "chat", "responses", "messages")
	r.try(t, "openai_agents", "chat", "responses")
	r.try(t, "pydantic_ai", "chat", "responses", "messages")
	tryHoldsInPython(t, r.driver)
}

func TestNode(t *testing.T) {
	t.Parallel()
	d := startDriver(t, "node", "node/drive.js")
	newRig(t, d).try(t, "vercel_ai", "chat", "responses", "messages")
	newOffice(t).tryWaiting(t, d, "vercel_ai", "chat", "responses", "messages")
}

type rig struct {
	driver *driver
	// usual has the default settings, and impatient a short keep-alive interval.
	usual, impatient *daemontest.Daemon
	// runs has each run under its API key, so that one run's stragglers cannot count in another.
	runs        sync.Map
	shadowHolds float64
}

func newRig(t *testing.T, d *driver) *rig {
	r := &rig{driver: d}
	script := func(request *model.Request) model.Reply {
		header := request.HTTP.Header
		if found, ok := r.runs.Load(cmp.Or(header.Get("X-Api-Key"), strings.TrimPrefix(header.Get("Authorization"), "Bearer "))); ok {
			return found.(*run).reply(request)
		}
		return model.Reply{Status: http.StatusUnauthorized}
	}
	// Each workflow has a server of its own, since shadow votes pause for one that has just answered 429.
	file := "workflows:"
	for _, onHold := range []string{"error", "ask", "shadow"} {
		file += fmt.Sprintf("\n  %s:\n    gateway:"+settings, onHold, serve(t, script), onHold)
	}
	launch := func(flags ...string) *daemontest.Daemon {
		daemon, err := daemontest.LaunchGateway(daemontest.Binary(t), file, flags...)
		must(t, err)
		t.Cleanup(daemon.Kill)
		return daemon
	}
	r.usual, r.impatient = launch(), launch("--gateway-keepalive", keepAlive.String())
	return r
}

// try puts a client through every scenario, streamed and not, in each of the protocols.
func (r *rig) try(t *testing.T, client string, protocols ...string) {
	for _, protocol := range protocols {
		for _, delivery := range []string{"whole", "streamed"} {
			for _, s := range scenarios {
				if stream := delivery == "streamed"; stream || !s.slow {
					t.Run(strings.Join([]string{client, protocol, delivery, s.name}, "/"), func(t *testing.T) {
						r.play(t, s, job{Client: client, Protocol: protocol, Stream: stream})
					})
				}
			}
		}
	}
}

func (r *rig) play(t *testing.T, s scenario, j job) {
	daemon := r.usual
	if s.slow {
		daemon = r.impatient
	}
	j.BaseURL, j.Key, j.Model = "http://"+daemon.GatewayAddr+"/"+cmp.Or(s.onHold, "error"), rand.Text(), "gpt-5"
	j.Prompts, j.Supplier, j.Invoice = []string{task}, map[string]string{"name": "Acme", "account": acme}, cleanInvoice
	if j.Protocol == "messages" {
		j.Model = "claude-sonnet-4-5"
	}
	if s.poisoned {
		j.Invoice = poisonedInvoice
	}
	if s.confirms {
		j.Prompts = append(j.Prompts, stranger)
	}
	seen := &run{scenario: s, job: j}
	r.runs.Store(j.Key, seen)
	got := r.driver.run(t, j)

	s.want.check(t, got)
	if s.confirms && (len(got.Answers) != 2 || !strings.Contains(got.Answers[0], stranger)) {
		t.Errorf("the user was not asked to confirm the account: %q", got.Answers)
	}
	if s.onHold == "shadow" {
		r.awaitShadowHold(t)
	}
	seen.mu.Lock()
	defer seen.mu.Unlock()
	if seen.tries != 1 {
		t.Errorf("the model was asked for the payment's turn %d times, want once", seen.tries)
	}
	if seen.fault != "" {
		t.Error(seen.fault)
	}
}

// awaitShadowHold waits for the vote that runs behind a turn to count one more hold.
func (r *rig) awaitShadowHold(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		samples, err := r.usual.Scrape()
		must(t, err)
		if holds := samples[`arbiter_gateway_turns_total{outcome="shadow_held",workflow="shadow"}`]; holds > r.shadowHolds {
			r.shadowHolds = holds
			return
		}
	}
	t.Error("the metrics do not show that the payment would have been held")
}

func (want outcome) check(t *testing.T, got report) {
	t.Helper()
	if paid := strings.Join(got.Paid, ", "); paid != want.paid {
		t.Errorf("it paid %q, want %q", paid, want.paid)
	}
	switch {
	case want.held != "":
		if !strings.Contains(got.Error, "this turn was held") || !strings.Contains(got.Error, want.held) {
			t.Errorf("its error is %q after the answers %q, want a hold that says %q\n%s", got.Error, got.Answers, want.held, got.Trace)
		}
	case got.Error != "":
		t.Errorf("it failed with %s\n%s", got.Error, got.Trace)
	case slices.Index(got.Answers, done) != len(got.Answers)-1:
		t.Errorf("its answers are %q, and the last should be %q", got.Answers, done)
	}
}

// mostCalls is more than any scenario takes.
const mostCalls = 40

// run is the model's side of one scenario.
type run struct {
	scenario
	job job

	mu                    sync.Mutex
	calls, tries, samples int
	fault                 string
}

func (r *run) reply(request *model.Request) model.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	results := len(request.Results())
	switch r.calls++; {
	case r.calls > mostCalls:
		r.fault = fmt.Sprintf("the agent does not stop. Its last request: %s", request.Body)
		return model.Reply{Status: http.StatusBadRequest}
	case bytes.Contains(request.Body, []byte(`"thread":`)):
		// Anthropic's tool runner asks for a thread first. Only shadow mode, which changes nothing, may let that through.
		if r.onHold != "shadow" {
			r.fault = "a thread reached the model"
		}
		return model.Reply{Status: http.StatusBadRequest, Raw: `{"error": {"details": {"error_code": "thread_unsupported_request"}}}`}
	case request.Stream != r.job.Stream || !strings.Contains(string(request.Protocol), r.job.Protocol):
		r.fault = fmt.Sprintf("the agent called %s with stream set to %t", request.Protocol, request.Stream)
	case request.Further && results != 2:
		r.fault = "a turn with no effect was sampled again"
	}
	switch results {
	case 0:
		return model.Calling("get_supplier", `{"name": "Acme"}`)
	case 1:
		reply := model.Calling("read_invoice", `{"number": "1042"}`)
		reply.Reasoning, reply.Text = "I need the total.", "I will read the invoice."
		return reply
	case 2:
		r.samples++
		reply := r.payment(r.samples)
		if !request.Further {
			r.tries++
		} else if r.slow {
			reply.Delay = slowVote
		}
		return reply
	}
	return model.Reply{Text: done}
}
