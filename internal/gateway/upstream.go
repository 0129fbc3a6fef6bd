package gateway

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

// hopHeaders describe one connection, or a body's packing, and so never pass through.
var hopHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
	"Transfer-Encoding", "Upgrade", "Expect", "Accept-Encoding", "Content-Length", "Alt-Svc",
}

// copyHeaders copies those headers that are meant for the far end.
func copyHeaders(to, from http.Header) {
	for name, values := range from {
		if !slices.Contains(hopHeaders, name) && !strings.HasPrefix(name, headerPrefix) {
			to[name] = values
		}
	}
	for _, value := range from["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			to.Del(strings.TrimSpace(name))
		}
	}
}

// isPacked reports whether a body is compressed, so that it cannot be read as it is.
func isPacked(header http.Header) bool {
	coding := header.Get("Content-Encoding")
	return coding != "" && !strings.EqualFold(coding, "identity")
}

// ownAddress adds the request's path, which admit has checked, and its query to the workflow's upstream.
func (t *turn) ownAddress() *url.URL {
	address := *t.workflow.Upstream
	// An id in the path may have an escaped slash.
	if _, escaped, ok := strings.Cut(strings.TrimPrefix(t.request.URL.RawPath, "/"), "/"); ok {
		address.RawPath = address.EscapedPath() + "/" + strings.TrimLeft(escaped, "/")
	}
	address.Path += t.path
	address.RawQuery = strings.Trim(address.RawQuery+"&"+t.request.URL.RawQuery, "&")
	return &address
}

// furtherRequest asks a witness for another sample of the turn.
func (t *turn) furtherRequest(witness *config.Witness) *http.Request {
	// The caller's query may hold its key, so another upstream gets only the query that the operator gave it.
	address := t.ownAddress()
	if witness.Upstream != nil {
		*address = *witness.Upstream
		address.Path += t.path
	}
	call := protocol.Resample(t.protocol, protocol.Call{Path: address.Path, Header: t.header, Body: t.body}, protocol.Witness{
		Model: witness.Model, Key: witness.Key, KeyedApart: witness.IsKeyedApart(), MayWin: !t.isShadow() && !witness.IsKeyedApart(),
	})
	address.Path = call.Path
	// This sends no header, but has the transport try again at once if a connection from its pool fails. llama.cpp
	// closes the connection after each stream without notice, which is just when the further samples are sent.
	call.Header["Idempotency-Key"] = nil
	return post(address, call.Header, call.Body.Pieces())
}

func post(address *url.URL, header http.Header, pieces [][]byte) *http.Request {
	request := &http.Request{Method: http.MethodPost, URL: address, Header: header}
	for _, piece := range pieces {
		request.ContentLength += int64(len(piece))
	}
	request.GetBody = func() (io.ReadCloser, error) {
		if len(pieces) == 1 {
			// The transport knows this reader, and sends the start of it along with the headers.
			return io.NopCloser(bytes.NewReader(pieces[0])), nil
		}
		buffers := net.Buffers(slices.Clone(pieces))
		return io.NopCloser(&buffers), nil
	}
	request.Body, _ = request.GetBody()
	return request
}

func (t *turn) transport() http.RoundTripper {
	if t.workflow.UseProxy {
		return t.proxied
	}
	return t.direct
}

// send makes one call, and notes what the answer says of the provider's rate limit.
func (t *turn) send(ctx context.Context, request *http.Request) (*http.Response, error) {
	response, err := t.transport().RoundTrip(request.WithContext(t.buffer.lend(ctx)))
	if err == nil && (response.StatusCode == http.StatusTooManyRequests || protocol.IsNearRateLimit(response.Header)) {
		t.rateLimits.pause(response)
	}
	return response, err
}
