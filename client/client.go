package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	defaultPatience  = 20 * time.Second
	pingInterval     = 30 * time.Second
	maxResponseBytes = 64 << 20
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
	// A token is usually read from a file, which ends in a newline.
	token := strings.TrimSpace(options.Token)
	switch {
	case address == "":
		return nil, errors.New("arbiter: the address is empty")
	case strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://"):
		return nil, fmt.Errorf("arbiter: address %q: give host:port, not a URL", address)
	case !fits(options.Workflow, maxIDBytes):
		return nil, fmt.Errorf("arbiter: Options.Workflow must be at most %d bytes of UTF-8", maxIDBytes)
	case options.Patience < 0:
		return nil, errors.New("arbiter: Options.Patience is negative")
	case strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("arbiter: Options.Token must be one line of printable ASCII")
	case token != "" && options.TLS == nil && !isLocal(address):
		return nil, fmt.Errorf("arbiter: Options.Token would reach %q in plain text; set Options.TLS", address)
	}

	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	dial := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes)),
		// A host that vanishes closes no connection, and every retry would take the same one.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: options.Patience / 2}),
		// gRPC's own backoff grows to two minutes, far past the client's patience.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 2, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: options.Patience / 2,
		}),
	}
	if isLocal(address) {
		dial = append(dial, grpc.WithNoProxy())
	}
	if token != "" {
		dial = append(dial, grpc.WithPerRPCCredentials(bearer(token)))
	}
	conn, err := grpc.NewClient(address, append(dial, options.DialOptions...)...)
	if err != nil {
		return nil, fmt.Errorf("arbiter: address %q: %w", address, err)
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

func isLocal(address string) bool {
	if strings.HasPrefix(address, "unix:") || strings.HasPrefix(address, "unix-abstract:") {
		return true
	}
	address = strings.TrimPrefix(strings.TrimPrefix(address, "dns:///"), "passthrough:///")
	host, _, err := net.SplitHostPort(address)
	return err == nil && (strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because New has checked the route, and allows local ones.
func (bearer) RequireTransportSecurity() bool { return false }
