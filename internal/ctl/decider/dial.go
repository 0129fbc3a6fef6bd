package decider

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Connection says how to reach a daemon. It is embedded in a kong command.
type Connection struct {
	Addr          string `placeholder:"ADDR" help:"Ask the daemon at host:port or unix:///path. Without it, decide in process."`
	TLS           bool   `name:"tls" help:"Use TLS, with the system's roots. Any --tls-… flag implies TLS."`
	TLSCA         string `name:"tls-ca" placeholder:"FILE" help:"Trust these PEM certificates in place of the system's."`
	TLSCert       string `name:"tls-cert" placeholder:"FILE" help:"Client certificate, for mutual TLS."`
	TLSKey        string `name:"tls-key" placeholder:"FILE" help:"The client certificate's key."`
	TLSServerName string `name:"tls-server-name" placeholder:"NAME" help:"Name to expect in the daemon's certificate."`
	TokenFile     string `placeholder:"FILE" help:"Send the first token in this file as a bearer token."`
	AllowInsecure bool   `help:"Send the token without TLS even beyond loopback."`
}

func (c Connection) usesTLS() bool {
	return c.TLS || c.TLSCA != "" || c.TLSCert != "" || c.TLSKey != "" || c.TLSServerName != ""
}

// Check refuses flags that do not go together.
func (c Connection) Check() error {
	switch {
	case c.Addr == "" && c != Connection{}:
		return errors.New("the TLS and token flags need --addr")
	case strings.HasPrefix(c.Addr, "http://") || strings.HasPrefix(c.Addr, "https://"):
		return errors.New("--addr takes host:port or unix:///path, not a URL")
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.TokenFile != "" && !c.usesTLS() && !c.AllowInsecure && !isLocal(c.Addr):
		return errors.New("--token-file would send the token in the clear; add --tls, --tls-ca or --allow-insecure")
	}
	return nil
}

func isLocal(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	return strings.HasPrefix(addr, "unix:") || err == nil && (host == "" || host == "localhost" || net.ParseIP(host).IsLoopback())
}

// Dial reads the credentials. The connection itself is made at its first use.
func (c Connection) Dial() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if c.usesTLS() {
		config, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(config)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.MessageBytes)),
		// Looking for a service config in DNS can stall a first call for seconds.
		grpc.WithDisableServiceConfig(),
	}
	if c.TokenFile != "" {
		token, err := readToken(c.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		options = append(options, grpc.WithPerRPCCredentials(token))
	}
	return grpc.NewClient(c.Addr, options...)
}

func (c Connection) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: c.TLSServerName}
	if c.TLSCA != "" {
		pem, err := textfile.ReadFile(c.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", c.TLSCA)
		}
	}
	if c.TLSCert != "" {
		pair, err := readKeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readKeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, certErr := textfile.ReadFile(certPath)
	key, keyErr := textfile.ReadFile(keyPath)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

type bearerToken string

// tokenOptions may follow a token in the daemon's file, which arbiterctl can thus share.
var tokenOptions = regexp.MustCompile(`(\s+\w+=\S*)+$`)

// readToken takes the daemon's own token file too: one token a line, with # comments.
func readToken(path string) (bearerToken, error) {
	text, err := textfile.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		token := tokenOptions.ReplaceAllString(strings.TrimSpace(line), "")
		if token == "" || token[0] == '#' {
			continue
		}
		if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return "", fmt.Errorf("%s: a token is printable ASCII with no spaces", path)
		}
		return bearerToken(token), nil
	}
	return "", fmt.Errorf("%s holds no token", path)
}

func (t bearerToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(t)}, nil
}

// RequireTransportSecurity is false because Connection.Check has the say on that.
func (bearerToken) RequireTransportSecurity() bool { return false }
