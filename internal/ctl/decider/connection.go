package decider

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/dial"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Connection says how to reach a daemon. It is embedded in a kong command.
type Connection struct {
	Addr          string `placeholder:"ADDR" help:"${addr=Ask the daemon at host:port or unix:///path. Without it, decide in process.}"`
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
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	}
	return nil
}

// Options reads the credentials.
func (c Connection) Options() (options dial.Options, err error) {
	options.AllowInsecure = c.AllowInsecure
	if c.usesTLS() {
		if options.TLS, err = c.tlsConfig(); err != nil {
			return options, err
		}
	}
	if c.TokenFile != "" {
		if options.Token, err = readToken(c.TokenFile); err != nil {
			return options, fmt.Errorf("--token-file: %w", err)
		}
	}
	return options, nil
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

// tokenOptions may follow a token in the daemon's file, which arbiterctl can thus share.
var tokenOptions = regexp.MustCompile(`(\s+\w+=\S*)+$`)

// readToken takes the daemon's own token file too: one token a line, with # comments.
func readToken(path string) (string, error) {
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
		return token, nil
	}
	return "", fmt.Errorf("%s holds no token", path)
}
