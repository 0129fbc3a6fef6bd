package gateway

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// proxyLog discards what a ReverseProxy says of an agent that has left.
var proxyLog = log.New(io.Discard, "", 0)

// proxy passes a request and its response through, unread. If watch is not nil, it sees each response with a reply.
func (t *turn) proxy(watch func(*http.Response)) {
	if err := t.memory.grow(3 * callBytes); err != nil && watch == nil {
		t.refuse(noMemory(err))
		return
	}
	first := &sample{}
	errRedirected := errors.New("redirected")
	(&httputil.ReverseProxy{
		Transport: t.transport,
		ErrorLog:  proxyLog,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host, r.Out.Header = t.address(t.workflow.Upstream, t.query), "", http.Header{}
			copyHeaders(r.Out.Header, r.In.Header)
			if r.Out.Body != nil {
				// A MultiReader never reads past an end that it has seen. See shadow for why that matters.
				r.Out.Body = io.NopCloser(io.MultiReader(r.Out.Body))
			}
		},
		ModifyResponse: func(response *http.Response) error {
			header := http.Header{}
			if length, ok := response.Header["Content-Length"]; ok {
				header["Content-Length"] = length
			}
			copyHeaders(header, response.Header)
			response.Header, first.failure = header, statusFailure(response.StatusCode)
			if first.failure != nil && first.failure.cause == metrics.Redirected {
				return errRedirected
			}
			if first.failure == nil && watch != nil {
				watch(response)
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, errRedirected) {
				first.fail(metrics.Unreachable, err)
			}
			t.agent.fail(t.protocol, first.failure.problem())
		},
	}).ServeHTTP(t.agent.w, t.request.WithContext(t.ctx))
	if t.countFailure(first); first.failure != nil && t.isTurn {
		t.count(metrics.UpstreamFailed)
	}
}
