// Package reviewer lists and answers holds from a terminal, through a daemon's review listener.
package reviewer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/merge-arbiter/arbiterd/internal/dial"
	"github.com/merge-arbiter/arbiterd/internal/holds"
	"github.com/merge-arbiter/arbiterd/internal/review"
)

const patience = time.Minute

// Client calls one review listener. It follows no redirect and uses no proxy.
type Client struct {
	base, token string
	transport   *http.Transport
}

// Connect takes HOST:PORT, unix:///PATH, or the page's URL.
func Connect(address string, options dial.Options) (*Client, error) {
	c := &Client{token: options.Token, transport: &http.Transport{TLSClientConfig: options.TLS, DisableKeepAlives: true}}
	address, secure := strings.CutPrefix(strings.TrimRight(address, "/"), "https://")
	address, secure = strings.TrimPrefix(address, "http://"), secure || options.TLS != nil
	if !secure && !options.AllowInsecure && !dial.IsLocal(address) {
		return nil, fmt.Errorf("address %q: %w; use TLS, or --allow-insecure", address, dial.ErrTokenInTheClear)
	}
	if path, isSocket := strings.CutPrefix(address, "unix://"); isSocket {
		address = "localhost"
		c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}
	}
	if c.base = "http://" + address; secure {
		c.base = "https://" + address
	}
	return c, nil
}

// List returns the open holds, the oldest first.
func (c *Client) List(ctx context.Context) ([]holds.Hold, error) {
	list, err := call[review.List](ctx, c, http.MethodGet, "", nil)
	return list.Holds, err
}

// Get returns one hold, open or not.
func (c *Client) Get(ctx context.Context, id string) (holds.Hold, error) {
	return call[holds.Hold](ctx, c, http.MethodGet, "/"+url.PathEscape(id), nil)
}

// Approve approves a proposal, which may be nil if the hold has only one.
func (c *Client) Approve(ctx context.Context, id string, proposal *int) (holds.Hold, error) {
	return call[holds.Hold](ctx, c, http.MethodPost, "/"+url.PathEscape(id)+"/approve", holds.Encode(review.Approval{Proposal: proposal}))
}

// Deny denies a hold.
func (c *Client) Deny(ctx context.Context, id string) (holds.Hold, error) {
	return call[holds.Hold](ctx, c, http.MethodPost, "/"+url.PathEscape(id)+"/deny", nil)
}

func call[Result any](ctx context.Context, c *Client, method, path string, body []byte) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.base+"/v1/holds"+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return result, fmt.Errorf("cannot reach a daemon's --review-listen: %w", err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return result, err
	}
	if response.StatusCode == http.StatusOK && json.Unmarshal(body, &result) == nil {
		return result, nil
	}
	var failure review.Failure
	if json.Unmarshal(body, &failure) == nil && failure.Error.Message != "" {
		return result, errors.New(failure.Error.Message)
	}
	return result, fmt.Errorf("%s answered %s, and may not be a daemon's --review-listen", c.base, response.Status)
}
