// Package dial is how the Go client and arbiterctl connect to a daemon. It imports only gRPC, as the client does.
package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
)

// maxResponseBytes leaves room for a daemon whose --limit-message-bytes was raised.
const maxResponseBytes = 64 << 20

// ErrTokenInTheClear means that a token would cross the network without TLS.
var ErrTokenInTheClear = errors.New("the token would be sent in plain text")

// Options say how to protect a connection.
type Options struct {
	TLS   *tls.Config // nil for plain text
	Token string      // a bearer token, or empty
	// AllowInsecure sends the token without TLS even to another host.
	AllowInsecure bool
}

// Daemon returns a connection to "host:port" or "unix:///path". It connects on first use.
// The further options are applied after its own.
func Daemon(address string, options Options, further ...grpc.DialOption) (*grpc.ClientConn, error) {
	// A token is usually read from a file, which ends in a newline.
	token := strings.TrimSpace(options.Token)
	switch {
	case address == "":
		return nil, errors.New("the address is empty")
	case strings.HasPrefix(address, "http://") || strings.HasPrefix(address, "https://"):
		return nil, fmt.Errorf("address %q: give host:port or unix:///path, not a URL", address)
	case strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, errors.New("the token must be one line of printable ASCII")
	case token != "" && options.TLS == nil && !options.AllowInsecure && !IsLocal(address):
		return nil, fmt.Errorf("address %q: %w", address, ErrTokenInTheClear)
	}

	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	all := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		// Looking for a service config in DNS can stall a first call for seconds.
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponseBytes)),
	}
	if IsLocal(address) {
		all = append(all, grpc.WithNoProxy())
	}
	if token != "" {
		all = append(all, grpc.WithPerRPCCredentials(bearer(token)))
	}
	conn, err := grpc.NewClient(address, append(all, further...)...)
	if err != nil {
		return nil, fmt.Errorf("address %q: %w", address, err)
	}
	return conn, nil
}

// IsLocal reports whether a connection to the address stays on this host. gRPC takes a missing host for localhost.
func IsLocal(address string) bool {
	if strings.HasPrefix(address, "unix:") || strings.HasPrefix(address, "unix-abstract:") {
		return true
	}
	address = strings.TrimPrefix(strings.TrimPrefix(address, "dns:///"), "passthrough:///")
	host, _, err := net.SplitHostPort(address)
	return err == nil && (host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
}

// IsOverload tells a daemon that is busy, and says when to try again, from a request that will never fit.
func IsOverload(err error) bool {
	return slices.ContainsFunc(status.Convert(err).Proto().GetDetails(), func(detail *anypb.Any) bool {
		return detail.MessageName() == "google.rpc.RetryInfo"
	})
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because Daemon has checked the route, and allows local ones.
func (bearer) RequireTransportSecurity() bool { return false }
