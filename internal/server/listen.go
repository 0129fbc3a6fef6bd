package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"
)

type listeners struct{ api, admin, http, gateway net.Listener }

func (s *server) listen() (*listeners, error) {
	l := &listeners{}
	for _, want := range []struct {
		flag, address string
		listener      *net.Listener
		optional      bool
		connections   int
	}{
		{"--listen", s.Listen, &l.api, false, s.MaxConnections},
		{"--admin-listen", s.AdminListen, &l.admin, false, s.MaxConnections},
		{"--http-listen", s.HTTPListen, &l.http, true, s.MaxConnections},
		// Each turn has a connection of its own, and a turn past the limit needs one to be refused on.
		{"--gateway-listen", s.GatewayListen, &l.gateway, true, s.MaxConnections + s.Gateway.MaxTurns},
	} {
		if want.optional && want.address == "" {
			continue
		}
		listener, err := s.bind(want.address, want.listener != &l.admin)
		if err != nil {
			l.close()
			return nil, fmt.Errorf("%s: %w", want.flag, err)
		}
		*want.listener = netutil.LimitListener(listener, want.connections)
	}
	return l, nil
}

func (l *listeners) close() {
	for _, listener := range []net.Listener{l.api, l.admin, l.http, l.gateway} {
		if listener != nil {
			listener.Close()
		}
	}
}

func (l *listeners) fields() []zap.Field {
	field := func(key string, listener net.Listener) zap.Field {
		switch {
		case listener == nil:
			return zap.Skip()
		case listener.Addr().Network() == "unix":
			return zap.String(key, "unix://"+listener.Addr().String())
		}
		return zap.Stringer(key, listener.Addr())
	}
	return []zap.Field{field("api", l.api), field("admin", l.admin), field("http", l.http), field("gateway", l.gateway)}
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

func (s *server) bind(address string, isAPI bool) (net.Listener, error) {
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
	if isAPI {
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
