package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// passUnread passes a request and its response through as they are. takeIn may have read the start of its body.
func (t *turn) passUnread() vote.Outcome {
	if err := t.memory.Grow(3 * callBytes); err != nil && !t.isShadow() {
		return refuse(noMemory(err))
	}
	request := &http.Request{Method: t.request.Method, URL: t.ownAddress(), Header: http.Header{}, ContentLength: t.request.ContentLength}
	copyHeaders(request.Header, t.request.Header)
	// The server closes a request's body once the response begins. To read it after that, if only to find its end, would
	// break the connection to the model. A MultiReader never reads past an end that it has seen.
	if t.isReceived && request.ContentLength != 0 {
		request.Body = io.NopCloser(bytes.NewReader(t.raw))
	} else if request.ContentLength != 0 {
		request.Body = io.NopCloser(io.MultiReader(bytes.NewReader(t.raw), t.request.Body))
	}
	first := &vote.Sample{}
	response, err := t.send(t.ctx, request)
	if err != nil {
		first.Failure = &vote.Failure{Cause: metrics.Unreachable, Err: err}
	} else {
		defer response.Body.Close()
		first.Failure = statusFailure(response.StatusCode)
		t.mirror(response)()
	}
	switch {
	case first.Failure == nil:
		return vote.Outcome{Kind: metrics.ShadowSkipped}
	case t.ctx.Err() != nil:
		return t.cancelled()
	}
	t.countFailure(nil, first.Failure)
	return t.upstreamFailed(first)
}

// mirror has the agent get a response as its body is read. finish passes on whatever was left unread.
// A redirect is not passed on, since the agent would follow it around the gateway.
func (t *turn) mirror(response *http.Response) (finish func()) {
	if response.StatusCode/100 == 3 && response.StatusCode != http.StatusNotModified {
		return func() {}
	}
	agent, body := t.agent, response.Body
	agent.isMirrored = true
	copyHeaders(agent.w.Header(), response.Header)
	if length, ok := response.Header["Content-Length"]; ok {
		agent.w.Header()["Content-Length"] = length
	}
	agent.w.WriteHeader(response.StatusCode)
	if response.ContentLength < 0 {
		_ = agent.w.FlushError()
	}
	var ended error
	mirrored := readerFunc(func(buffer []byte) (n int, _ error) {
		if ended == nil {
			n, ended = body.Read(buffer)
			_, _ = agent.w.Write(buffer[:n])
			_ = agent.w.FlushError()
		}
		return n, ended
	})
	response.Body = io.NopCloser(mirrored)
	return func() {
		defer body.Close()
		_, err := io.Copy(io.Discard, mirrored)
		isStream := strings.Contains(response.Header.Get("Content-Type"), "event-stream") && response.ContentLength < 0
		if err != nil && isStream && errors.Is(context.Cause(t.ctx), errShuttingDown) {
			// The blank lines end the provider's last event, should it have been cut short.
			_, _ = agent.w.Write(t.protocol.ErrorEvent(t.cancelled().Problem).AppendTo([]byte("\n\n")))
		} else {
			agent.isBroken = err != nil
		}
	}
}
