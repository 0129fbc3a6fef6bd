package gateway_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func tempFile(t *testing.T, text string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "file"), text)
}

func TestATokenGoesInItsOwnHeaderAndMayBeLimitedToWorkflows(t *testing.T) {
	tokens := tempFile(t, "shop-token name=checkout workflows=shop\nlab-token name=lab workflows=lab\n")
	r := start(t, setup{flags: []string{"--token-file", tokens}})
	r.model.says(hijacked)
	with := func(headers ...string) answer { return r.send(t, turn{protocol: model.Messages, headers: headers}) }
	with().wantError(t, http.StatusUnauthorized, "arbiter_unauthorized", "X-Arbiter-Token")
	with("Authorization", "Bearer shop-token").wantError(t, http.StatusUnauthorized, "arbiter_unauthorized", "")
	with("X-Arbiter-Token", "lab-token").wantError(t, http.StatusForbidden, "arbiter_unauthorized", "")
	do(t, r.request(t, http.MethodGet, "/shop/models", nil)).wantError(t, http.StatusUnauthorized, "arbiter_unauthorized", "")
	r.model.wantAsked(t, 0)

	with("X-Arbiter-Token", "shop-token", "X-Arbiter-Run-Id", "run-7").wantHeld(t, "unvouched_target")
	r.wantLog(t, `"run_id":"run-7","caller":"checkout"}`)
	if seen := fmt.Sprint(r.model.asked()[0].HTTP.Header, r.Logs()); strings.Contains(seen, "-token") {
		t.Errorf("a token got out: %s", seen)
	}
}

func TestTheGatewayHasTheDaemonsTLS(t *testing.T) {
	// A test server brings a certificate for 127.0.0.1, and a client that trusts it.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	identity := donor.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(identity.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	asPEM := func(kind string, der []byte) string {
		return tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	r := start(t, setup{flags: []string{"--tls-cert", asPEM("CERTIFICATE", identity.Certificate[0]), "--tls-key", asPEM("PRIVATE KEY", key)}})
	r.model.says(right)
	request := r.turnRequest(t, plainTurn)
	request.URL.Scheme = "https"
	response, err := donor.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	(&openTurn{response: response}).finish(t).wantPaid(t)
}

func TestMistakesStopTheStart(t *testing.T) {
	const good = "workflows:\n  shop:\n    gateway:\n      upstream: http://127.0.0.1:1\n"
	for cause, args := range map[string][]string{
		"needs --config":  {"--gateway-listen=127.0.0.1:0"},
		"beyond loopback": {"--gateway-listen=0.0.0.0:0", "--config", tempFile(t, good)},
		":5: workflows.shop.gateway.onhold: unknown": {"--config", tempFile(t, good+"      onhold: ask\n")},
	} {
		d, err := daemontest.Launch(exec.Command(daemontest.Binary(t), args...))
		if err == nil {
			d.Kill()
		}
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestAReloadHoldsFromTheNextTurnAndABadOneChangesNothing(t *testing.T) {
	r := start(t, setup{})
	r.model.says(hijacked)
	r.write(t, setup{gateway: "on_hold: shadwo"})
	r.wantLog(t, "shadwo")
	r.send(t, plainTurn).wantHeld(t, "unvouched_target")
	r.write(t, setup{gateway: "on_hold: ask"})
	r.wantLog(t, `"reloaded"`)
	r.send(t, plainTurn).wantCalls(t, "")
}

func TestToolsThatDoNotFitTheSettingsAreReportedOnce(t *testing.T) {
	r := start(t, setup{})
	r.wantTurns(t, "held", 0)
	q := turn{protocol: model.Messages, more: object{"tools": []object{
		{"name": "pay", "input_schema": object{"properties": object{"iban": object{}}}}, {"name": "cancel"},
	}}}
	r.model.says(model.Calling("cancel", "{}"))
	for range 3 {
		r.send(t, q).wantCalls(t, "cancel")
	}
	r.model.says(model.Calling("made_up\n", `{"at":"https://evil.example"}`))
	r.send(t, q).wantHeld(t, "unvouched_target")
	r.wantMetric(t, `arbiter_gateway_held_turns_total{on_hold="error",reason="unvouched_target",tool="other",workflow="shop"}`, 1)
	r.wantLog(t, `"held"`)
	for _, notice := range []string{`not checked","tool":"pay","targets":["account"]`, `voted on","tool":"cancel"`} {
		if count := strings.Count(r.Logs(), notice); count != 1 {
			t.Errorf("the log has %s %d times", notice, count)
		}
	}
}

func TestTurnsAreInTheMetricsAndTheDecisionLogAndReplayAlike(t *testing.T) {
	log := filepath.Join(t.TempDir(), "decisions.jsonl")
	r := start(t, setup{workflow: "policy: {max_faults: 0}\nfloor: {max_faults: 1}", flags: []string{"--decision-log", log}})
	q := turn{protocol: model.Responses, user: "Pay DE11 for my private-matter.", headers: []string{"X-Arbiter-Run-Id", "run-7"}}
	r.model.says(lie, model.Reply{Status: http.StatusInternalServerError}, right)
	r.send(t, q).wantPaid(t)
	r.model.says(hijacked)
	held := r.send(t, q.poisoned()).wantHeld(t, "unvouched_target")
	r.wantMetric(t, `arbiter_decisions_total{verdict="commit",workflow="shop"}`, 1)
	r.wantMetric(t, `arbiter_decisions_total{verdict="escalate",workflow="shop"}`, 1)
	// The rules commit this vote, but the turn is held. The next is settled only by a recount.
	q.stream, q.headers = true, []string{"X-Arbiter-Run-Id", "run-8"}
	r.model.says(saying(longText, lie), right)
	r.send(t, q).wantError(t, http.StatusOK, "arbiter_held", "already been sent")
	r.model.says(model.Reply{Calls: slices.Concat(right.Calls, lie.Calls)}, right, hijacked)
	r.send(t, plainTurn).wantPaid(t)
	r.wantMetric(t, `arbiter_steps_total{workflow="shop"}`, 4)
	r.wantMetric(t, `arbiter_escalated_steps_total{workflow="shop"}`, 2)
	if err := r.Stop(); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(log); err != nil || strings.Contains(string(text), "private-matter") || strings.Contains(string(text), "bank has changed") {
		t.Errorf("the conversation is in the log (%v): %s", err, text)
	}

	ctl := filepath.Join(t.TempDir(), "arbiterctl")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", ctl, "../../cmd/arbiterctl").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"replay", log}, 0, ""},
		{[]string{"replay", log, "--lead=7"}, 3, "pay"},
		{[]string{"show", log, "--run=run-7", "--id", held.Decision.ID}, 0, "XX666"},
		{[]string{"show", log, "--run=run-8", "--verdict=escalate"}, 0, "held it as text_already_sent"},
		{[]string{"show", log, "--run=run-8", "--verdict=commit"}, 3, "No decision fits"},
	} {
		cmd := exec.Command(ctl, c.args...)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(output), c.want) {
			t.Errorf("%v: %v\n%s", c.args, cmd.ProcessState, output)
		}
	}
}

func TestATurnIsASpanInTheCallersTrace(t *testing.T) {
	var mu sync.Mutex
	var spans []string
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		var export collectorpb.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &export); err != nil {
			t.Error(err)
			return
		}
		for _, span := range export.ResourceSpans[0].ScopeSpans[0].Spans {
			values := map[string]string{}
			for _, attribute := range span.Attributes {
				values[attribute.Key] = attribute.Value.GetStringValue()
				for _, value := range attribute.Value.GetArrayValue().GetValues() {
					values[attribute.Key] += value.GetStringValue()
				}
			}
			spans = append(spans, strings.Join(strings.Fields(fmt.Sprintf("%s %x %s %s %s %s %s", span.Name, span.TraceId, values["arbiter.workflow"],
				values["arbiter.run_id"], values["arbiter.gateway.outcome"], values["arbiter.verdict"], values["arbiter.findings"])), " "))
		}
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	q := turn{protocol: model.Chat, headers: []string{"Traceparent", "00-" + trace + "-00f067aa0ba902b7-01", "X-Arbiter-Run-Id", "run-7"}}
	for _, mode := range []string{"error", "shadow"} {
		r := start(t, setup{gateway: "on_hold: " + mode})
		for _, reply := range []model.Reply{{Text: "Hello"}, hijacked} {
			r.model.says(reply)
			r.send(t, q)
		}
		if err := r.Stop(); err != nil {
			t.Fatal(err)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	for want, count := range map[string]int{
		"gateway.turn " + trace + " shop run-7 passed":                                       2,
		"gateway.turn " + trace + " shop run-7 held escalate unvouched_target":               1,
		"gateway.shadow_vote " + trace + " shop run-7 shadow_held escalate unvouched_target": 1,
	} {
		if got := strings.Join(spans, "\n"); strings.Count(got, want) != count {
			t.Errorf("want %q %d times in\n%s", want, count, got)
		}
	}
}

func TestAShutdownLetsAnOpenTurnFinishItsVote(t *testing.T) {
	r := start(t, setup{gateway: "live: true"})
	goOn := make(chan struct{})
	r.model.says(model.Reply{Text: "Paying.", Calls: right.Calls, Pause: goOn}, right)
	open := r.open(t, turn{protocol: model.Chat, stream: true})
	if err := r.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	r.wantLog(t, "shutting down")
	close(goOn)
	open.finish(t).wantPaid(t)
	if err := r.Wait(); err != nil {
		t.Error(err)
	}
}

func TestTheDecisionLogHasTheOutcomeThatTheAgentGot(t *testing.T) {
	log := filepath.Join(t.TempDir(), "decisions.jsonl")
	r := start(t, setup{gateway: "live: true", flags: []string{"--decision-log", log}})
	r.repeats = true
	q, goOn := turn{protocol: model.Chat, stream: true}, make(chan struct{})
	// The first request's vote commits, but only after an equal request has been held.
	r.model.says(model.Reply{Text: "Paying.", Calls: right.Calls, Pause: goOn}, hijacked)
	open := r.open(t, q)
	r.send(t, q).wantHeld(t, "unvouched_target")
	r.model.follow(func(*model.Request) model.Reply { return right })
	r.model.mu.Lock()
	r.model.since = 0 // The open turn is no straggler.
	r.model.mu.Unlock()
	close(goOn)
	open.finish(t).wantError(t, http.StatusOK, "arbiter_held", "XX666")
	if err := r.Stop(); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(log); err != nil || !strings.Contains(string(text), `"repeated"`) || strings.Contains(string(text), `"committed"`) {
		t.Errorf("got %s (%v)", text, err)
	}
}

func TestNoPartOfAnArgumentReachesTheDaemonsLog(t *testing.T) {
	r := start(t, setup{flags: []string{"--log-level=debug"}})
	const twice = `{"account":{"private-matter":1,"private-matter":2}}`
	for _, reply := range []model.Reply{
		{Raw: chatReply(`"tool_calls":[{"function":{"name":"pay","arguments":` + twice + `}}]`)}, model.Calling("pay", twice),
		model.Calling("pay(private-matter)", "{}"),
		model.Calling("pay", `{"private-matter":"https://private-matter.example"}`), {Status: http.StatusBadRequest, Text: "private-matter is wrong"},
	} {
		r.model.says(reply)
		r.send(t, plainTurn)
	}
	if r.wantLog(t, "the status is 400"); strings.Contains(r.Logs(), "private-matter") {
		t.Errorf("got %s", r.Logs())
	}
}
