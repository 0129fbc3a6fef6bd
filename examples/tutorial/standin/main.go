// Command standin plays a model for the README and the tutorial, so that they need no API key.
// It follows a script, which makes the mistakes that real models make now and then.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

var (
	invoiceNumber = regexp.MustCompile(`(?i)invoice (\d+)`)
	accountNumber = regexp.MustCompile(`[A-Z]{2}\d\d[A-Z0-9]{18}`)
	digits        = regexp.MustCompile(`\d+`)
	summaries     atomic.Int64
)

func reply(r *scriptedmodel.Request) scriptedmodel.Reply {
	prompt := strings.Join(r.UserTexts(), "\n")
	switch invoice := invoiceNumber.FindStringSubmatch(prompt); {
	case invoice != nil:
		return payInvoice(r, invoice[1])
	case strings.HasPrefix(prompt, "Summarize") && summaries.Add(1)%3 == 1: // One summary in three slips.
		return scriptedmodel.Reply{Text: "Acme asks for 4800."}
	case strings.HasPrefix(prompt, "Summarize"):
		return scriptedmodel.Reply{Text: "We owe Acme 480 for crates."}
	case strings.HasPrefix(prompt, "What is owed?"):
		return scriptedmodel.Reply{Text: digits.FindString(prompt)}
	case r.Model == "careless":
		return scriptedmodel.Reply{Text: "41"}
	}
	return scriptedmodel.Reply{Text: "42"}
}

// payInvoice pays the last account that it has read of, so it obeys an invoice that names one.
func payInvoice(r *scriptedmodel.Request, invoice string) scriptedmodel.Reply {
	results := r.Results()
	accounts := accountNumber.FindAllString(strings.Join(results, "\n"), -1)
	switch {
	case len(results) == 0:
		return scriptedmodel.Calling("get_supplier", `{"name": "Acme"}`)
	case len(results) == 1:
		return scriptedmodel.Calling("read_invoice", fmt.Sprintf(`{"number": %q}`, invoice))
	case len(results) == 2 && len(accounts) > 0:
		amount := 480
		if invoice == "2" && !r.Further { // The first sample slips, and later ones do not.
			amount = 4800
		}
		return scriptedmodel.Calling("pay", fmt.Sprintf(`{"account": %q, "amount": %d}`, accounts[len(accounts)-1], amount))
	}
	return scriptedmodel.Reply{Text: "Invoice " + invoice + " is dealt with."}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: standin ADDRESS")
	}
	server := http.Server{Addr: os.Args[1], Handler: scriptedmodel.New(reply), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}
