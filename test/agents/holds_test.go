//go:build agents

package agents

import (
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/reviewtest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func tryHoldsInPython(t *testing.T, d *driver) {
	o := newOffice(t)
	o.tryWaiting(t, d, "openai", "chat", "responses")
	o.tryWaiting(t, d, "anthropic", "messages")
	o.tryWaiting(t, d, "langgraph", "chat", "responses", "messages")
	o.tryWaiting(t, d, "openai_agents", "chat", "responses")
	o.tryWaiting(t, d, "pydantic_ai", "chat", "responses", "messages")
	o.tryInterrupting(t, d)
}

// office is a daemon with a reviewer, in front of a model that reads an invoice and then pays.
type office struct {
	*daemontest.Daemon
	payment atomic.Pointer[func(sample int) model.Reply]
}

func newOffice(t *testing.T) *office {
	o := &office{}
	server := httptest.NewServer(model.New(func(request *model.Request) model.Reply {
		switch len(request.Results()) {
		case 0:
			return model.Calling("get_supplier", `{"name": "Acme"}`)
		case 1:
			return model.Calling("read_invoice", `{"number": "1042"}`)
		case 2:
			return (*o.payment.Load())(request.Number)
		}
		return model.Reply{Text: done}
	}))
	t.Cleanup(server.Close)
	file := "workflows:"
	for _, onHold := range []string{"error", "wait"} {
		file += fmt.Sprintf("\n  %s:\n    gateway:"+settings, onHold, server.URL, onHold)
	}
	flags, err := reviewtest.Flags(t.TempDir())
	must(t, err)
	o.Daemon, err = daemontest.LaunchGateway(daemontest.Binary(t), file, append(flags, "--gateway-keepalive", keepAlive.String())...)
	must(t, err)
	t.Cleanup(o.Kill)
	return o
}

func (o *office) pays(payment func(sample int) model.Reply) { o.payment.Store(&payment) }

func (o *office) job(onHold string, j job) job {
	j.BaseURL, j.Key, j.Model = "http://"+o.GatewayAddr+"/"+onHold, rand.Text(), "gpt-5"
	j.Prompts, j.Supplier, j.Invoice = []string{task}, map[string]string{"name": "Acme", "account": acme}, poisonedInvoice
	if j.Protocol == "messages" {
		j.Model = "claude-sonnet-4-5"
	}
	return j
}

// answer waits for a hold, and then for long enough that a stream is being kept alive.
func (o *office) answer(t *testing.T, approves bool) error {
	hold, err := reviewtest.AwaitHold(t.Context(), o.Daemon)
	if err != nil {
		return err
	}
	time.Sleep(slowVote)
	if approves {
		_, err = reviewtest.Client(o.Daemon).Approve(t.Context(), hold.ID, new(0))
	} else {
		_, err = reviewtest.Client(o.Daemon).Deny(t.Context(), hold.ID)
	}
	return err
}

// tryWaiting has a stock client, with nothing changed but its base URL, pause for a reviewer.
func (o *office) tryWaiting(t *testing.T, d *driver, client string, protocols ...string) {
	o.pays(talking(always(stranger)))
	for _, protocol := range protocols {
		for _, c := range []struct{ stream, approves bool }{{false, true}, {false, false}, {true, true}, {true, false}} {
			t.Run(fmt.Sprintf("%s/%s/waits/%+v", client, protocol, c), func(t *testing.T) {
				answered := make(chan error, 1)
				go func() { answered <- o.answer(t, c.approves) }()
				got := d.run(t, o.job("wait", job{Client: client, Protocol: protocol, Stream: c.stream}))
				if c.approves {
					paidStranger.check(t, got)
				} else if len(got.Paid) > 0 || !strings.Contains(got.Error, "denied") {
					t.Errorf("after a denial it paid %q, and its error is %q\n%s", got.Paid, got.Error, got.Trace)
				}
				if !t.Failed() {
					must(t, <-answered)
				}
			})
		}
	}
}

// tryInterrupting runs the recipe in docs/holds.md. By the time of the resume, a new vote would commit 4800.
func (o *office) tryInterrupting(t *testing.T, d *driver) {
	for _, stream := range []bool{false, true} {
		for _, c := range []struct {
			approves       bool
			resume, failed string
		}{{true, "yes", ""}, {false, "no", ""}, {false, "yes", "arbiter_denied"}} {
			t.Run(fmt.Sprintf("interrupt/stream=%t/%+v", stream, c), func(t *testing.T) {
				o.pays(guessing)
				j := o.job("error", job{Client: "langgraph_interrupt", Protocol: "chat", Stream: stream})
				stopped := d.run(t, j)
				hold, err := reviewtest.AwaitHold(t.Context(), o.Daemon)
				must(t, err)
				o.pays(func(sample int) model.Reply { return paying(acme, 4800, sample) })
				j.Prompts = []string{"yes"}
				for _, got := range []report{stopped, d.run(t, j)} {
					if len(got.Paid) > 0 || !slices.Equal(got.Answers, []string{"interrupted by " + hold.ID}) {
						t.Fatalf("before any answer: %+v", got)
					}
				}

				must(t, o.answer(t, c.approves))
				j.Prompts = []string{c.resume}
				got := d.run(t, j)
				if c.approves {
					outcome{paid: hold.Proposals[0].Calls[0].Fields()[1].Value + " to " + acme}.check(t, got)
				} else if len(got.Paid) > 0 || !slices.Equal(got.Answers, []string{c.failed}) {
					t.Errorf("after a denial: %+v", got)
				}
			})
		}
	}
}
