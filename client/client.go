package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/balancer/leastrequest"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/dial"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	defaultPatience = 20 * time.Second
	pingInterval    = 30 * time.Second
)

// Options configure a [Client]. The zero value suits a daemon on the same host.
type Options struct {
	// TLS turns on TLS. An empty config trusts the system's roots.
	TLS *tls.Config
	// Token is sent as a bearer token. It needs TLS, loopback or a Unix socket.
	Token string
	// Workflow is the kind of job, for the daemon's metrics and logs.
	Workflow string
	// Policy overrides the daemon's defaults.
	Policy *pb.Policy
	// Patience is how long to keep trying a daemon that does not answer. The default is 20 s.
	Patience time.Duration
	// Shadow turns on shadow mode, in which nothing is gated or repaired. A step's first branch runs as it
	// would with no arbiter: its effects and writes happen at once, and its result or error is the step's.
	// A vote returns the commonest answer. Shadow gets what the arbiter said of each vote and step. Its error
	// says why the arbiter could not be asked, or why a gate would stop the step. It may be called concurrently.
	Shadow func(*pb.Decision, error)
	// DialOptions are applied after the client's own.
	DialOptions []grpc.DialOption
}

// Client is a connection to a daemon, or to a proxy in front of several. It is safe for concurrent use.
type Client struct {
	options Options
	conn    *grpc.ClientConn
	service pb.ArbiterServiceClient
	life    context.Context
	end     context.CancelCauseFunc
}

// New returns a client for "host:port" or "unix:///path". It connects on first use.
func New(address string, options Options) (*Client, error) {
	options.Patience = cmp.Or(options.Patience, defaultPatience)
	options.Policy = proto.CloneOf(options.Policy)
	switch {
	case !fits(options.Workflow, maxIDBytes):
		return nil, fmt.Errorf("arbiter: Options.Workflow must be at most %d bytes of UTF-8", maxIDBytes)
	case options.Patience < 0:
		return nil, errors.New("arbiter: Options.Patience is negative")
	}
	tuning := []grpc.DialOption{
		// Each vote is followed by its report, so two replicas that took calls in turn would get all of one kind each.
		grpc.WithDefaultServiceConfig(fmt.Sprintf(`{"loadBalancingConfig": [{%q: {}}]}`, leastrequest.Name)),
		// A host that vanishes closes no connection, and every retry would take the same one.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: options.Patience / 2}),
		// gRPC's own backoff grows to two minutes, far past the client's patience.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 2, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: options.Patience / 2,
		}),
	}
	conn, err := dial.Daemon(address, dial.Options{TLS: options.TLS, Token: options.Token}, append(tuning, options.DialOptions...)...)
	if errors.Is(err, dial.ErrTokenInTheClear) {
		return nil, fmt.Errorf("arbiter: %w; set Options.TLS", err)
	} else if err != nil {
		return nil, fmt.Errorf("arbiter: %w", err)
	}
	c := &Client{options: options, conn: conn, service: pb.NewArbiterServiceClient(conn)}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Close ends the connection. Calls in progress, its runs' too, return [ErrClosed].
func (c *Client) Close() error {
	c.end(ErrClosed)
	return c.conn.Close()
}

func (c *Client) shadowed() bool { return c.options.Shadow != nil }
