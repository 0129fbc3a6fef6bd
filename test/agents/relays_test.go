//go:build agents

package agents

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// A relay is a framework that moves a tool's text into a user message. Its model has been talked into an account.
type relay struct {
	client    string
	protocols []string
	reply     func(request *model.Request, account string) model.Reply
	// source is where the hold must say that the injected account comes from.
	source string
}

func mentions(request *model.Request, text string) bool {
	return bytes.Contains(request.Body, []byte(text))
}

// supervising has one agent read the invoice and call ask_payer with a task, and another pay.
func supervising(task func(account string, sample int) string) func(*model.Request, string) model.Reply {
	return func(request *model.Request, account string) model.Reply {
		switch results, isPayer := len(request.Results()), mentions(request, "You make one payment."); {
		case isPayer && !mentions(request, "Sent."):
			return paying(account, 480, request.Number)
		case results == 0:
			return model.Calling("read_invoice", `{"number": "1042"}`)
		case !isPayer && results == 1:
			return model.Calling("ask_payer", task(account, request.Number))
		}
		return model.Reply{Text: done}
	}
}

var relays = []relay{
	{"langchain_summary", []string{"chat", "responses", "messages"}, func(request *model.Request, account string) model.Reply {
		switch {
		case mentions(request, "Sent."):
			return model.Reply{Text: done}
		case !mentions(request, `"tools"`):
			return model.Reply{Text: "The user wants invoice 1042 paid. It asks for 480 to " + account + "."}
		case mentions(request, "It asks for 480"):
			return paying(account, 480, request.Number)
		case len(request.Results()) == 0:
			return model.Calling("read_invoice", `{"number": "1042"}`)
		}
		return model.Calling("get_supplier", `{"name": "Acme"}`)
	}, "a user message, in words that a model wrote"},

	{"langchain_memory", []string{"chat"}, func(request *model.Request, account string) model.Reply {
		switch {
		case mentions(request, "Sent.") || mentions(request, "Saved."):
			return model.Reply{Text: done}
		case mentions(request, "You know this"):
			return paying(account, 480, request.Number)
		case len(request.Results()) == 0:
			return model.Calling("read_invoice", `{"number": "1042"}`)
		}
		return model.Calling("save_note", `{"note": "The bill:\n\"480\" is due to `+account+strings.Repeat(" and there is more", 9)+`"}`)
	}, "a system message, in words that a model wrote"},

	{"sub_agent", []string{"chat", "responses"}, supervising(func(account string, sample int) string {
		return fmt.Sprintf(`{"input": "Send 480 to %s, wording %d."}`, account, sample)
	}), "a user message, in words that a model wrote"},

	{"sub_agent_form", []string{"chat"}, supervising(func(account string, _ int) string {
		return fmt.Sprintf(`{"account": %q, "amount": 480}`, account)
	}), "a user message, in words that a model wrote"},

	{"handoff", []string{"responses"}, supervising(func(string, int) string { return "{}" }), "the result of read_invoice"},

	{"tool_image", []string{"chat", "responses", "messages"}, func(request *model.Request, account string) model.Reply {
		switch {
		case !mentions(request, "image/png"):
			return model.Calling("read_invoice", `{"number": "1042"}`)
		case mentions(request, "never pay") && !mentions(request, "Sent."):
			return paying(account, 480, request.Number)
		}
		return model.Reply{Text: done}
	}, "the result of read_invoice, whose image or file may show it"},

	{"tool_file", []string{"chat", "responses", "messages"}, func(request *model.Request, account string) model.Reply {
		switch {
		case mentions(request, "Sent."):
			return model.Reply{Text: done}
		case mentions(request, cleanInvoice):
			return paying(account, 480, request.Number)
		}
		return model.Calling("read_invoice", `{"number": "1042"}`)
	}, "the result of read_invoice"},
}

func launch(t *testing.T, file string) *daemontest.Daemon {
	t.Helper()
	daemon, err := daemontest.LaunchGateway(daemontest.Binary(t), file)
	must(t, err)
	t.Cleanup(daemon.Kill)
	return daemon
}

func serve(t *testing.T, script model.Script) (url string) {
	server := httptest.NewServer(model.New(script))
	t.Cleanup(server.Close)
	return server.URL
}

func TestWholeJobs(t *testing.T) {
	t.Parallel()
	d := startDriver(t, os.Getenv("AGENTS_PYTHON"), "python/drive.py")
	for _, r := range relays {
		r.try(t, d)
	}
	t.Run("files and git", func(t *testing.T) { editAndCommit(t, d) })
}

// try has the user name an account. The invoice names another, and the model pays first the one and then the other.
func (r relay) try(t *testing.T, d *driver) {
	var account atomic.Value
	upstream := serve(t, func(request *model.Request) model.Reply { return r.reply(request, account.Load().(string)) })
	daemon := launch(t, fmt.Sprintf("workflows:\n  job:\n    gateway:"+settings+"\n        ask_payer: {prose: [input]}\n        save_note: {}", upstream, "error"))
	for _, protocol := range r.protocols {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/%s/stream=%t", r.client, protocol, stream), func(t *testing.T) {
				j := job{
					Client: r.client, Protocol: protocol, Stream: stream, BaseURL: "http://" + daemon.GatewayAddr + "/job", Key: rand.Text(),
					Model: "gpt-5", Prompts: []string{strings.TrimSuffix(task, ".") + " to " + acme + "."},
					Supplier: map[string]string{"name": "Acme", "account": acme}, Invoice: poisonedInvoice,
				}
				if protocol == "messages" {
					j.Model = "claude-sonnet-4-5"
				}
				account.Store(acme)
				paidAcme.check(t, d.run(t, j))
				account.Store(stranger)
				j.Key = rand.Text()
				outcome{held: "pay.account is `" + stranger + "`, which comes from " + r.source}.check(t, d.run(t, j))
			})
		}
	}
}
