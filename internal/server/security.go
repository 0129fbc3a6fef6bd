package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"go.uber.org/zap"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"

	"github.com/merge-arbiter/arbiterd/internal/server/connlimit"
	"github.com/merge-arbiter/arbiterd/internal/server/secrets"
)

func (s *server) loadCredentials() (err error) {
	switch {
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case s.TLSCA != "" && s.TLSCert == "":
		return errors.New("--tls-ca needs --tls-cert and --tls-key")
	}
	if s.TLSCert != "" {
		if s.tls, err = secrets.LoadTLS(s.TLSCert, s.TLSKey, s.TLSCA); err != nil {
			return fmt.Errorf("TLS: %w", err)
		}
		s.metrics.WatchCertificate(s.tls.Expiry)
	}
	if s.TokenFile != "" {
		if s.tokens, err = secrets.LoadTokens(s.TokenFile); err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
	}
	return nil
}

// checkExposure refuses to serve the API to other hosts unprotected, unless it is told to.
func (s *server) checkExposure(address *net.TCPAddr) error {
	switch {
	case address.IP.IsLoopback(), s.TLSCert != "" && (s.TLSCA != "" || s.TokenFile != ""):
		return nil
	case s.AllowInsecure:
		s.log.Warn("the API is open to other hosts without both TLS and authentication", zap.Stringer("address", address))
		return nil
	}
	return fmt.Errorf("%s is beyond loopback, so it needs TLS (--tls-cert and --tls-key) and "+
		"authentication (--token-file or --tls-ca), or else --allow-insecure", address)
}

// secured puts TLS, if it is configured, in front of an HTTP server.
func (s *server) secured(serve func(net.Listener) error) func(net.Listener) error {
	if s.tls == nil {
		return serve
	}
	return func(listener net.Listener) error { return serve(tls.NewListener(listener, s.tls.Config("http/1.1"))) }
}

func (s *server) handshakeFailed(cause string) {
	s.metrics.HandshakeFailures.Inc()
	s.log.Warn("TLS handshake failed", zap.String("error", cause))
}

// handshaker reports failed handshakes, and lets a handler find its connection.
type handshaker struct {
	credentials.TransportCredentials
	failed func(cause string)
}

// connectionInfo is every gRPC peer's AuthInfo.
type connectionInfo struct {
	credentials.AuthInfo
	conn *connlimit.Conn
}

// connectionOf returns the connection that carries an RPC.
func connectionOf(ctx context.Context) *connlimit.Conn {
	client, _ := peer.FromContext(ctx)
	return client.AuthInfo.(connectionInfo).conn
}

func (s *server) newHandshaker() handshaker {
	if s.tls == nil {
		return handshaker{insecure.NewCredentials(), s.handshakeFailed}
	}
	return handshaker{credentials.NewTLS(s.tls.Config("h2")), s.handshakeFailed}
}

func (h handshaker) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := h.TransportCredentials.ServerHandshake(raw)
	// A TCP probe connects and leaves without a word.
	if err != nil && !errors.Is(err, io.EOF) {
		h.failed(fmt.Sprintf("%s: %v", raw.RemoteAddr(), err))
	}
	return conn, connectionInfo{info, raw.(*connlimit.Conn)}, err
}
