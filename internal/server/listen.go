package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/server/connlimit"
)

// service is what one listener serves.
type service struct {
	name          string // its key in the log's "listening" line
	flag, address string
	// optional means that it is off without an address. unguarded lets it listen beyond loopback with no TLS or token.
	optional, unguarded bool
	connections         int
	serve               func(net.Listener) error
	// finish lets the open work end. When ctx ends, it cuts off the rest. It is nil for a service that stays to the exit.
	finish func(ctx context.Context)

	listener net.Listener
}

// services returns those that the flags ask for.
func (s *server) services() []*service {
	rpc, web, gate := s.newGRPCServer(), s.newHTTPServer(http.HandlerFunc(s.serveHTTP)), s.newGatewayServer()
	return slices.DeleteFunc([]*service{
		{name: "api", flag: "--listen", address: s.Listen, connections: s.MaxConnections, serve: rpc.Serve, finish: finishGRPC(rpc)},
		{name: "admin", flag: "--admin-listen", address: s.AdminListen, unguarded: true, connections: s.MaxConnections, serve: s.newAdminServer().Serve},
		{name: "http", flag: "--http-listen", address: s.HTTPListen, optional: true, connections: s.MaxConnections, serve: s.secured(web.Serve), finish: finishHTTP(web)},
		{
			name: "gateway", flag: "--gateway-listen", address: s.GatewayListen, optional: true, serve: s.secured(gate.Serve), finish: gate.finish,
			// Each turn has a connection of its own, and a turn past the limit needs one to be refused on.
			connections: s.MaxConnections + s.Gateway.MaxTurns,
		},
		s.reviewService(),
	}, func(v *service) bool { return v.optional && v.address == "" })
}

// listen binds each service's address. Even after an error, the caller must close the listeners.
func (s *server) listen(services []*service) error {
	for _, v := range services {
		listener, err := s.bind(v.address, !v.unguarded)
		if err != nil {
			return fmt.Errorf("%s: %w", v.flag, err)
		}
		v.listener = connlimit.Listener(listener, v.connections, connlimit.Events{
			ClosedIdle: s.metrics.IdleClosed.Inc,
			Full: func() {
				s.log.Warn("a new connection waits, as --max-connections are open and none is idle", zap.String("listener", v.name))
			},
		})
	}
	return nil
}

func closeListeners(services []*service) {
	for _, v := range services {
		if v.listener != nil {
			v.listener.Close()
		}
	}
}

// boundAddress is the service's address with the port that the system chose.
func (v *service) boundAddress() string {
	if v.listener.Addr().Network() == "unix" {
		return v.address
	}
	return v.listener.Addr().String()
}

// splitAddress returns the arguments that net.Listen and net.Dial need for HOST:PORT or unix:///PATH.
func splitAddress(address string) (network, target string, err error) {
	if path, ok := strings.CutPrefix(address, "unix://"); ok && strings.HasPrefix(path, "/") {
		return "unix", path, nil
	}
	if host, port, err := net.SplitHostPort(address); err != nil || host == "unix" || port == "" || strings.Contains(port, "/") {
		return "", "", fmt.Errorf("%q is neither HOST:PORT nor unix:///PATH", address)
	}
	return "tcp", address, nil
}

func (s *server) bind(address string, guarded bool) (net.Listener, error) {
	network, target, err := splitAddress(address)
	if err != nil {
		return nil, err
	}
	if network == "unix" {
		return listenUnix(target, s.SocketMode)
	}
	// A name is resolved once, so the address that is checked is the one that is bound.
	resolved, err := net.ResolveTCPAddr(network, target)
	if err != nil {
		return nil, err
	}
	if guarded {
		if err := s.checkExposure(resolved); err != nil {
			return nil, err
		}
	}
	return net.Listen(network, resolved.String())
}

func listenUnix(path string, mode fs.FileMode) (net.Listener, error) {
	if err := removeStaleSocket(path); err != nil {
		return nil, err
	}
	restore := hideNewFiles()
	listener, err := net.Listen("unix", path)
	restore()
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, mode); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// removeStaleSocket removes a socket that nobody listens on, and refuses anything else at the path.
func removeStaleSocket(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket", path)
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		conn.Close()
		return fmt.Errorf("%s is in use", path)
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("cannot tell whether %s is in use: %w", path, err)
	}
	return os.Remove(path)
}
