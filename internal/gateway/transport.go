package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// newTransport dials only what it is asked for, or else the proxy, which may be nil. A RoundTripper follows no redirect.
// It asks for gzip and unpacks it, so that limits count a reply's real size.
func newTransport(maxTurns int, proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	return &http.Transport{
		Proxy: proxy,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return directConn{conn}, nil
		},
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConns:           maxTurns,
		MaxIdleConnsPerHost:    maxTurns,
		IdleConnTimeout:        50 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

// directConn sends a body that is in memory with one write. The transport would copy it through a new buffer, in pieces.
type directConn struct{ net.Conn }

func (c directConn) ReadFrom(source io.Reader) (int64, error) {
	if limited, ok := source.(*io.LimitedReader); ok {
		// The limit is the request's ContentLength, which is that of its body.
		if body, ok := limited.R.(io.WriterTo); ok {
			n, err := body.WriteTo(c.Conn)
			limited.N -= n
			return n, err
		}
	}
	return io.Copy(c.Conn, source)
}
