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

var (
	// hopHeaders describe one connection, or a body's packing, and so never pass through.
	hopHeaders = []string{
		"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Expect", "Accept-Encoding", "Content-Length", "Alt-Svc",
	}
	// protocolHeaders are all that a witness with a key or an upstream of its own gets. Any other could hold the caller's key.
	protocolHeaders = []string{"Accept", "Content-Type", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta"}
	// identityHeaders would make a server give further samples the first one's id, or the first one itself.
	identityHeaders = []string{"X-Request-Id", "Idempotency-Key", "X-Idempotency-Key"}
)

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

// address adds the turn's path, which admit has checked, to an upstream from the operator's file.
func (t *turn) address(upstream *url.URL, query string) *url.URL {
	address := *upstream
	address.Path += t.path
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	return &address
}

// firstRequest is the agent's request as it came.
func (t *turn) firstRequest(ctx context.Context) *http.Request {
	return post(ctx, t.address(t.workflow.Upstream, t.query), t.header, [][]byte{t.raw})
}

// furtherRequest asks a witness for another sample of the turn.
func (t *turn) furtherRequest(ctx context.Context, witness *config.Witness) *http.Request {
	header := t.header.Clone()
	for name := range header {
		if slices.Contains(identityHeaders, name) || witness.IsKeyedApart() && !slices.Contains(protocolHeaders, name) {
			delete(header, name)
		}
	}
	header.Set("Cache-Control", "no-cache")
	if witness.Key != "" {
		t.protocol.Authorize(header, witness.Key)
	}
	body := withChance(t.body)
	if witness.Model != "" {
		body = body.With("model", witness.Model)
	}
	if witness.Upstream != nil {
		return post(ctx, t.address(witness.Upstream, ""), header, body.Pieces())
	}
	return post(ctx, t.address(t.workflow.Upstream, t.query), header, body.Pieces())
}

// withChance leaves out the settings that would make every sample a copy of the first.
func withChance(body protocol.Body) protocol.Body {
	for name, greedy := range map[string]float64{"temperature": 0, "top_p": 0, "top_k": 1} {
		if body.Is(name, greedy) {
			body = body.Without(name)
		}
	}
	return body.Without("seed").Without("random_seed") // The second is Mistral's name.
}

func post(ctx context.Context, address *url.URL, header http.Header, pieces [][]byte) *http.Request {
	request := (&http.Request{Method: http.MethodPost, URL: address, Header: header}).WithContext(ctx)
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
