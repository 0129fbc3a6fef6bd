package gateway_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/reviewtest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func TestOnlyAReviewerOfItsWorkflowReadsOrAnswersAHold(t *testing.T) {
	agents := writeFile(t, filepath.Join(t.TempDir(), "agents"), "agents-token\n")
	r, q := startReviewed(t, setup{flags: []string{"--token-file", agents}}), plainTurn.poisoned()
	q.headers = []string{"X-Arbiter-Token", "agents-token"}
	id := r.hold(t, q, hijacked)
	for token, status := range map[string]int{"": http.StatusUnauthorized, "agents-token": http.StatusUnauthorized, reviewtest.Lee: http.StatusNotFound} {
		for _, route := range []string{"GET /v1/holds/ID", "POST /v1/holds/ID/approve", "POST /v1/holds/ID/deny", "GET /holds/ID", "POST /holds/ID"} {
			method, path, _ := strings.Cut(strings.Replace(route, "ID", id, 1), " ")
			body := map[bool]string{true: "answer=0"}[route == "POST /holds/ID"]
			r.review(t, method, path, body, "Authorization", "Bearer "+token, "Content-Type", formType).wantStatus(t, status)
		}
		for _, path := range []string{"/v1/holds", "/"} {
			if a := r.review(t, http.MethodGet, path, "", "Authorization", "Bearer "+token); strings.Contains(a.body, id) {
				t.Errorf("%q sees the hold: %s", token, a)
			}
		}
	}
	r.wantOpenHolds(t, id)
	q.headers = []string{"X-Arbiter-Token", reviewtest.Dana}
	r.send(t, q).wantStatus(t, http.StatusUnauthorized)

	writeFile(t, agents, "agents-token\n"+reviewtest.Dana+"\n")
	eventually(t, "a token that agents now have to be refused", func() bool {
		return r.review(t, http.MethodGet, "/v1/holds", "").status == http.StatusUnauthorized
	})
}

func TestReviewSettingsThatAreUnsafeStopTheStart(t *testing.T) {
	dir := t.TempDir()
	settings, tokens := writeFile(t, filepath.Join(dir, "arbiter.yaml"), "workflows: {}"), writeFile(t, filepath.Join(dir, "tokens"), "one\n")
	for want, flags := range map[string][]string{
		"needs --review-token-file": {"--review-listen=127.0.0.1:0"},
		"also in --token-file":      {"--review-listen=127.0.0.1:0", "--review-token-file", tokens, "--token-file", tokens},
		"beyond loopback":           {"--review-listen=0.0.0.0:0", "--review-token-file", tokens},
		"--review-url":              {"--review-url=approvals.example"},
		"--gateway-store":           {"--gateway-store=valkey://:s3cret@127.0.0.1:1%"},
	} {
		d, err := daemontest.Launch(exec.Command(daemontest.Binary(t), append(flags, "--config", settings)...))
		if err == nil {
			d.Kill()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want an error that says %q, got %v", want, err)
		}
	}
}

const formType = "application/x-www-form-urlencoded"

// test/browser has the page as a person meets it. This is what a browser would never send.
func TestAFormNeedsItsOwnSiteAndASession(t *testing.T) {
	r := startReviewed(t, setup{})
	id := r.hold(t, plainTurn.poisoned(), hijacked)
	submit := func(path, form string, headers ...string) answer {
		return r.review(t, http.MethodPost, path, form, append([]string{"Authorization", "", "Content-Type", formType}, headers...)...)
	}
	signedIn := submit("/", "token="+reviewtest.Dana).wantStatus(t, http.StatusOK)
	if signedIn.header.Get("Set-Cookie") != "" || strings.Contains(signedIn.body, reviewtest.Dana) {
		t.Errorf("got %s", signedIn)
	}
	session := regexp.MustCompile(`name="session" value="(\w+)"`).FindStringSubmatch(signedIn.body)[1]
	form := "answer=deny&session=" + session

	submit("/holds/"+id, "answer=0").wantStatus(t, http.StatusUnauthorized)
	submit("/holds/"+id+"?"+form, "").wantStatus(t, http.StatusUnauthorized)
	submit("/holds/"+id, form[:len(form)-1]).wantStatus(t, http.StatusUnauthorized)
	submit("/holds/"+id, form, "Origin", "http://elsewhere.example").wantStatus(t, http.StatusForbidden)
	submit("/v1/holds/"+id+"/approve", "", "Authorization", "Bearer "+session).wantStatus(t, http.StatusUnauthorized)
	r.wantOpenHolds(t, id)
	submit("/holds/"+id, form).wantStatus(t, http.StatusOK)
	submit("/holds/"+id, form).wantStatus(t, http.StatusConflict)

	submit("/", "sign_out=&session="+session).wantStatus(t, http.StatusOK)
	if page := submit("/holds/"+id, "session="+session); strings.Contains(page.body, "XX666") {
		t.Errorf("a copy of the session outlasts the sign-out: %s", page)
	}
}

func TestNoArgumentsKeepAReviewerFromTheirHolds(t *testing.T) {
	r := startReviewed(t, setup{})
	for name, memo := range map[string]string{
		"half a surrogate pair":         `"\ud800 \u0000"`,
		"a number beyond doubles":       `1e999`,
		"a repeated key":                `{"a":1,"a":2}`,
		"deep nesting":                  strings.Repeat("[", 9997) + strings.Repeat("]", 9997),
		"a long key over a long list":   `{"` + strings.Repeat("k", 10_000) + `":[` + strings.Repeat("0,", 900) + `0]}`,
		"a list with thousands of rows": `[` + strings.Repeat("0,", 20_000) + `0]`,
	} {
		t.Run(name, func(t *testing.T) {
			id := r.hold(t, plainTurn.poisoned().inRun(name), model.Calling("pay", `{"account":"XX666","memo":`+memo+`}`))
			if open, err := reviewtest.Client(r.Daemon).List(t.Context()); err != nil || len(open) != 1 {
				t.Errorf("%d holds are listed: %v", len(open), err)
			}
			if page := r.review(t, http.MethodGet, "/holds/"+id, "").body; !strings.HasSuffix(page, "</html>\n") || len(page) > 10_000+2*len(memo) {
				t.Errorf("the page has %d bytes, and ends with %.40q", len(page), page[len(page)-40:])
			}
			r.deny(t, id)
		})
	}
}

func TestAWebhookHearsOfEachNewHoldAndOfNoValue(t *testing.T) {
	notices, answer := make(chan string, 8), make(chan int)
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
		w.Header().Set("Location", "/elsewhere")
		select {
		case status := <-answer:
			w.WriteHeader(status)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(webhook.Close)
	r := startReviewed(t, setup{gateway: "notify: " + webhook.URL + "/s3cret"})

	const tool = "<!channel> @all`\u202e"
	q := plainTurn.poisoned()
	q.result += " See https://evil.example/x"
	q.more = object{"tools": []object{{"type": "function", "function": object{"name": tool}}}}
	// The turn and its retry end while the webhook has not answered.
	id := r.hold(t, q, model.Calling(tool, `{"url":"https://evil.example/x"}`))
	r.hold(t, q, right)
	body := receive(t, notices)
	var notice struct{ Text, Link string }
	if err := json.Unmarshal([]byte(body), &notice); err != nil || notice.Link != "http://"+r.ReviewAddr+"/holds/"+id ||
		!strings.HasSuffix(notice.Text, notice.Link) || !strings.Contains(notice.Text, "`??channel???all?\\u202e`") ||
		strings.Contains(body, "evil.example") || strings.Contains(body, "\u202e") {
		t.Errorf("got %s", body)
	}

	answer <- http.StatusTemporaryRedirect
	r.wantMetric(t, `arbiter_gateway_notify_failures_total{workflow="shop"}`, 1)
	if r.wantLog(t, "webhook"); len(notices) > 0 || strings.Contains(r.Logs(), "s3cret") {
		t.Errorf("%d more notices came, and the log is %s", len(notices), r.Logs())
	}
}
