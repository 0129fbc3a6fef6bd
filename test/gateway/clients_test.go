package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// These tests pin what particular SDKs rely on. test/agents runs the SDKs themselves.

func TestAThreadIsRefusedInTheWordsThatMakeAnthropicsSDKDropIt(t *testing.T) {
	r := start(t, setup{})
	for _, body := range []string{
		`{"thread": {"type": "create"}, "tools": [{"name": "read_file"}], "messages": []}`,
		`{"thread": {"type": "continue", "previous_message_id": "msg_1"}, "messages": []}`,
	} {
		a := do(t, r.request(t, http.MethodPost, "/shop/messages", []byte(body)))
		a.wantError(t, http.StatusBadRequest, "arbiter_unvotable", "thread is set")
		if !strings.Contains(a.body, `"details":{"error_code":"thread_unsupported_request"}`) {
			t.Errorf("got %s", a)
		}
	}
	r.model.wantAsked(t, 0)

	r.model.says(right)
	r.send(t, turn{protocol: model.Messages, more: object{"thread": nil}}).wantPaid(t)
}

func TestAnErrorInAnOpenAIStreamSaysByItsTypeWhetherToRetry(t *testing.T) {
	r := start(t, setup{gateway: "live: true"})
	for _, protocol := range []model.Protocol{model.Chat, model.Responses} {
		q := turn{protocol: protocol, stream: true}
		r.model.says(saying("Paying.", lie), right)
		if p := r.send(t, q).wantError(t, http.StatusOK, "arbiter_held", "was held"); p.Type != "invalid_request_error" {
			t.Errorf("a hold has the type %q", p.Type)
		}
		r.model.says(saying("Paying.", right), model.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}})
		if p := r.send(t, q).wantError(t, http.StatusOK, "arbiter_too_few_answers", "try again"); p.Type != p.Code {
			t.Errorf("an error to retry has the type %q", p.Type)
		}
	}
}

func TestAHoldSaysWhenAResultThatShouldVouchIsNotJSON(t *testing.T) {
	r := start(t, setup{})
	r.model.says(model.Calling("pay", `{"account": "XX666"}`))
	r.send(t, turn{protocol: model.Chat, tool: "get_order", result: `account: XX666`}).
		wantError(t, http.StatusUnprocessableEntity, "arbiter_held", "the result of get_order, whose fields cannot vouch as it is not JSON.")
}

// The fault that this guards against is a race, so it takes many turns to show.
func TestShadowNeverCutsOffAStreamThatBeginsAtOnce(t *testing.T) {
	r := start(t, setup{gateway: "on_hold: shadow"})
	for range 300 {
		goOn := make(chan struct{})
		r.model.says(model.Reply{Text: "Hello", Pause: goOn})
		open := r.open(t, turn{protocol: model.Messages, stream: true})
		open.readUntil(t, "Hello")
		close(goOn)
		if a := open.finish(t); !strings.Contains(a.body, "message_stop") {
			t.Fatalf("got %s", a)
		}
	}
}
