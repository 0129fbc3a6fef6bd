package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

func TestOnlyKnownPathsGoOn(t *testing.T) {
	r := start(t, setup{})
	elsewhere := strings.TrimPrefix(r.other.URL, "http://")
	for _, path := range []string{
		"/", "/shop", "/nobody/chat/completions", "/chat/completions", "/shop/completions", "/shop/batches", "/shop/responses/resp_1/cancel",
		"/shop/../chat/completions", "/shop/%2e%2e/chat/completions", "/shop/a%3Fb/chat/completions", "/shop/..;/chat/completions",
		"/shop/Chat/Completions", "/shop/chat/completions/", "/shop/chat/completions%23/embeddings", "/shop/http://" + elsewhere + "/messages",
	} {
		do(t, r.request(t, http.MethodPost, path, plainTurn.body())).wantError(t, http.StatusNotFound, "arbiter_not_found", "")
	}
	for _, path := range []string{"/shop/chat/completions", "/shop/responses/resp_1", "/shop/responses/models"} {
		do(t, r.request(t, http.MethodGet, path, nil)).wantError(t, http.StatusNotFound, "arbiter_not_found", "")
	}
	r.model.wantAsked(t, 0)
	r.other.wantAsked(t, 0)
}

func TestNothingInARequestSteersItElsewhere(t *testing.T) {
	r := start(t, setup{})
	r.model.says(model.Reply{Text: "Hello"})
	elsewhere := strings.TrimPrefix(r.other.URL, "http://")
	q := turn{protocol: model.Chat, more: object{"model": r.other.URL}, headers: []string{"X-Forwarded-Host", elsewhere}}

	asHost, asPath, asProxy := r.turnRequest(t, q), r.turnRequest(t, q), r.turnRequest(t, q)
	asHost.Host, asPath.URL.Path = elsewhere, "/shop//@"+elsewhere+"/chat/completions"
	asProxy.URL = &url.URL{Scheme: "http", Host: r.GatewayAddr, Opaque: "//" + elsewhere + "/shop/chat/completions"}
	for _, request := range []*http.Request{asHost, asPath, asProxy} {
		do(t, request).wantCalls(t, "")
	}
	r.other.wantAsked(t, 0)
	for _, asked := range r.model.asked() {
		if "http://"+asked.HTTP.Host != r.model.URL {
			t.Errorf("the host is %s", asked.HTTP.Host)
		}
	}
}

func TestListsEmbeddingsAndCountsPassThrough(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Method, " ", r.RequestURI, " ", r.Header.Get("Authorization"), " ", string(body))
	}))
	defer echo.Close()
	r := start(t, setup{})
	writeFile(t, r.file, "workflows: {default: {gateway: {upstream: "+echo.URL+"/v1/}}}")
	r.wantLog(t, `"reloaded"`)
	for _, line := range []string{"GET /models?limit=2", "GET /models/org/name", "POST /embeddings", "POST /messages/count_tokens", "POST /responses/input_tokens", "POST /responses/compact"} {
		method, path, _ := strings.Cut(line, " ")
		if a := do(t, r.request(t, method, "/any"+path, []byte("body"), "Authorization", "key")); a.body != method+" /v1"+path+" key body" {
			t.Errorf("%s got %s", line, a)
		}
	}
}

func TestShadowRefusesNoPathBelowItsUpstream(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Method, " ", r.RequestURI) }))
	defer echo.Close()
	r := &rig{Daemon: startGateway(t, "workflows: {shop: {gateway: {on_hold: shadow, upstream: "+echo.URL+"/v1}}}")}
	for _, line := range []string{"GET /responses/resp_1?stream=true", "DELETE /files/f", "POST /batches/", "GET /chat/completions", "GET /models/a%2Fb+c"} {
		method, path, _ := strings.Cut(line, " ")
		if a := do(t, r.request(t, method, "/shop"+path, nil)); a.body != method+" /v1"+path {
			t.Errorf("%s got %s", line, a)
		}
	}
	for _, path := range []string{"/../admin", "/%2e%2e/admin", "/%252e%252e/admin", "/a%5c..%5c..", "/..;/admin"} {
		do(t, r.request(t, http.MethodGet, "/shop"+path, nil)).wantError(t, http.StatusNotFound, "arbiter_not_found", "")
	}
}

func TestWhatCannotBeVotedOnIsRefusedBeforeAnyCall(t *testing.T) {
	r, bank := start(t, setup{}), object{"type": "mcp", "server_label": "bank"}
	for _, c := range []struct {
		protocol model.Protocol
		more     object
		cause    string
	}{
		{model.Chat, object{"n": 2}, "n is above 1"},
		{model.Chat, object{"tools": []object{{"type": "code_interpreter"}}}, "code_interpreter"},
		{model.Messages, object{"tools": []object{{"type": "web_fetch_20250910", "name": "web_search"}}}, "web_search"},
		{model.Responses, object{"input": []object{{"type": "configuration_update", "tools": object{"add": []object{{"definition": bank}}}}}}, `"bank"`},
		{model.Responses, object{"input": []object{{"type": "configuration_update", "tools": object{"replace": []object{{"definition": bank}}}}}}, `"bank"`},
		{model.Responses, object{"input": []object{{"type": json.RawMessage(`"additional\u005ftools"`), "tools": []object{bank}}}}, `"bank"`},
		{model.Messages, object{"messages": []object{{"content": []object{{"type": "compaction", "tool_changes": []object{{
			"type": "tool_addition", "tool": object{"definition": object{"type": "mcp_toolset", "mcp_server_name": "kept"}},
		}}}}}}}, `"kept"`},
		{model.Responses, object{"tools": []object{{"type": "mcp", "server_label": "bank"}}}, `"bank"`},
		{model.Responses, object{"background": true}, "background"},
		{model.Responses, object{"conversation": "conv_1"}, "conversation"},
		{model.Responses, object{"previous_response_id": "resp_1"}, "previous_response_id"},
		{model.Responses, object{"prompt": object{"id": "pmpt_1"}}, "stored prompt"},
		{model.Messages, object{"tools": []object{{"type": "code_execution_20250825", "name": "code_execution"}}}, "code_execution"},
		{model.Responses, object{"input": []object{{"type": "additional_tools", "tools": []object{{"type": "mcp", "server_label": "later"}}}}}, `"later"`},
		{model.Responses, object{"input": []object{{"type": "tool_search_output", "tools": []object{{"type": "mcp", "server_label": "found"}}}}}, `"found"`},
		{model.Messages, object{"messages": []object{{"content": []object{{
			"type": "tool_addition", "tool": object{"definition": object{"type": "mcp_toolset", "mcp_server_name": "later"}},
		}}}}}, `"later"`},
		{model.Chat, object{"mcp_servers": []object{{"name": "bank"}}}, `"bank"`},
		{model.Chat, object{"tools": []object{{"type": "mcp", "server_label": "bank", "function": object{}}}}, `"bank"`},
		{model.Messages, object{"mcp_servers": []object{{"name": "bank"}}}, `"bank"`},
	} {
		r.send(t, turn{protocol: c.protocol, more: c.more}).wantError(t, http.StatusBadRequest, "arbiter_unvotable", c.cause)
	}
	r.model.wantAsked(t, 0)

	r.model.says(model.Reply{Text: "Hello"})
	onlyReads := turn{protocol: model.Responses, more: object{"conversation": "conv_1", "tools": []object{{"type": "mcp", "server_label": "read_wiki"}}}}
	r.send(t, onlyReads).wantCalls(t, "")
	// A model can call a tool that it was never offered.
	r.model.says(right)
	r.send(t, onlyReads).wantError(t, http.StatusBadRequest, "arbiter_unvotable", "conversation")
	r.model.wantAsked(t, 1)
}

func TestABadRequestIsRefusedWithItsCause(t *testing.T) {
	r := start(t, setup{})
	for body, cause := range map[string]string{
		``:                               "not a JSON object",
		`[]`:                             "not a JSON object",
		`{"model":`:                      "not valid JSON",
		`{} {}`:                          "more text follows",
		`{"stream":false,"Stream":true}`: `repeats the key "Stream"`,
		`{"tools":{}}`:                   "in tools",
		`{"messages":` + strings.Repeat("[", 1e6): "nests deeper",
	} {
		do(t, r.request(t, http.MethodPost, "/shop/chat/completions", []byte(body))).wantError(t, http.StatusBadRequest, "arbiter_bad_request", cause)
	}
	r.send(t, turn{protocol: model.Chat, headers: []string{"Content-Encoding", "gzip"}}).
		wantError(t, http.StatusUnsupportedMediaType, "arbiter_bad_request", "Content-Encoding")
	r.send(t, turn{protocol: model.Chat, headers: []string{"X-Arbiter-Run-Id", strings.Repeat("r", 300)}}).
		wantError(t, http.StatusBadRequest, "arbiter_bad_request", "X-Arbiter-Run-Id")
	r.model.wantAsked(t, 0)
	r.wantIdle(t)
}

// sendHead sends a request's headers and none of its body.
func (r *rig) sendHead(t *testing.T, length int) answer {
	t.Helper()
	conn, err := net.Dial("tcp", r.GatewayAddr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST /shop/messages HTTP/1.1\r\nHost: gateway\r\nContent-Length: %d\r\n\r\n", length)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{status: response.StatusCode, header: response.Header, body: string(body)}
}

func TestLimitsOnBodies(t *testing.T) {
	r := start(t, setup{flags: []string{"--gateway-request-bytes=8KiB", "--gateway-reply-bytes=8KiB", "--transfer-timeout=1s"}})
	r.sendHead(t, 1<<30).wantError(t, http.StatusRequestEntityTooLarge, "arbiter_too_large", "--gateway-request-bytes")
	r.sendHead(t, 100).wantError(t, http.StatusRequestTimeout, "arbiter_bad_request", "--transfer-timeout")
	chunked := r.turnRequest(t, turn{protocol: model.Chat, user: strings.Repeat("x", 9<<10)})
	chunked.ContentLength = -1
	do(t, chunked).wantError(t, http.StatusRequestEntityTooLarge, "arbiter_too_large", "--gateway-request-bytes")

	r.model.says(model.Calling("pay", `{"memo":"`+strings.Repeat("x", 9<<10)+`"}`))
	eachWay(t, func(t *testing.T, q turn) {
		r.send(t, q).wantError(t, http.StatusBadGateway, "arbiter_upstream_failed", "--gateway-reply-bytes")
	})
	r.wantIdle(t)
}

func TestACallMayBeLongerThanTheArbitersMessages(t *testing.T) {
	r := start(t, setup{flags: []string{"--limit-message-bytes=1MiB"}})
	long := strings.Repeat("x", 2<<20)
	arguments := `{"account":"DE11","amount":42,"file":"` + long + `"}`
	r.model.says(model.Calling("pay", strings.Replace(arguments, `x"`, `y"`, 1)), model.Calling("pay", arguments))
	if a := r.send(t, plainTurn); a.heard().calls != "pay"+arguments {
		t.Errorf("got %s", a)
	}
	r.model.says(model.Calling("pay", `{"account":"`+long+`"}`))
	r.send(t, plainTurn).wantHeld(t, "unvouched_target")
}

func TestAModelMayTakeLongerThanATransfer(t *testing.T) {
	for _, mode := range []string{"error", "shadow"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := start(t, setup{gateway: "on_hold: " + mode, flags: []string{"--transfer-timeout=500ms"}})
			r.model.says(model.Reply{Calls: right.Calls, Delay: 700 * time.Millisecond}, right)
			r.send(t, plainTurn).wantPaid(t)
		})
	}
}

func TestLimitsOnTurnsAndMemory(t *testing.T) {
	for cause, flag := range map[string]string{"--gateway-max-turns": "--gateway-max-turns=1", "memory budget": "--memory-budget=2MiB"} {
		r := start(t, setup{gateway: "live: true", flags: []string{flag}})
		goOn := make(chan struct{})
		r.model.says(model.Reply{Text: "Hello", Pause: goOn})
		q := turn{protocol: model.Chat, stream: true, user: strings.Repeat("x", 800<<10)}
		open := r.open(t, q)
		a := r.send(t, q)
		if a.wantError(t, http.StatusTooManyRequests, "arbiter_overloaded", cause); a.header.Get("Retry-After") == "" {
			t.Errorf("got %s", a)
		}
		close(goOn)
		open.finish(t).wantCalls(t, "")
		r.wantIdle(t)
		r.send(t, q).wantCalls(t, "")
	}

	r := start(t, setup{flags: []string{"--memory-budget=2MiB"}})
	r.model.says(right)
	r.send(t, turn{protocol: model.Chat, more: object{"messages": make([]struct{}, 50_000)}}).
		wantError(t, http.StatusRequestEntityTooLarge, "arbiter_too_large", "--memory-budget")
	r.wantIdle(t)
}
