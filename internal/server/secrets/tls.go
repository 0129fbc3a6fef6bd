// Package secrets loads TLS material and bearer tokens from files, which may change while the daemon runs.
package secrets

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config/reload"
)

// TLS is a server's certificate and key and, for mutual TLS, the authorities of its clients.
type TLS struct{ *reload.Files[tls.Config] }

// LoadTLS reads PEM files. If caPath is not empty, clients must present a certificate.
func LoadTLS(certPath, keyPath, caPath string) (*TLS, error) {
	paths := []string{certPath, keyPath}
	if caPath != "" {
		paths = append(paths, caPath)
	}
	files, err := reload.Load(paths, func(contents [][]byte) (*tls.Config, error) { return parseConfig(paths, contents) })
	return &TLS{files}, err
}

// Config returns a configuration that gives each new connection the latest good files.
func (t *TLS) Config(protocol string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := t.Current().Clone()
		config.NextProtos = []string{protocol}
		return config, nil
	}}
}

// Expiry returns when the certificate in use expires.
func (t *TLS) Expiry() time.Time { return t.Current().Certificates[0].Leaf.NotAfter }

func parseConfig(paths []string, contents [][]byte) (*tls.Config, error) {
	chain, err := parseCertificates(contents[0])
	if err == nil {
		err = checkServes(chain[0], time.Now())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", paths[0], err)
	}
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", paths[1], err)
	}
	pair.Leaf = chain[0]
	config := &tls.Config{
		Certificates: []tls.Certificate{pair},
		MinVersion:   tls.VersionTLS12,
		// Every connection proves itself against the authorities of the moment.
		SessionTicketsDisabled: true,
	}
	if len(contents) > 2 {
		authorities, err := parseCertificates(contents[2])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", paths[2], err)
		}
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		for _, authority := range authorities {
			config.ClientCAs.AddCert(authority)
		}
	}
	return config, nil
}

// parseCertificates refuses a damaged certificate, which the standard library would pass over.
func parseCertificates(text []byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) < bytes.Count(text, []byte("-BEGIN CERTIFICATE-")) {
		return nil, errors.New("holds a certificate whose PEM is damaged or cut short")
	}
	if len(certificates) == 0 {
		return nil, errors.New("holds no PEM certificate")
	}
	return certificates, nil
}

// checkServes refuses a certificate that every client would refuse.
func checkServes(leaf *x509.Certificate, now time.Time) error {
	serves := func(usage x509.ExtKeyUsage) bool {
		return usage == x509.ExtKeyUsageServerAuth || usage == x509.ExtKeyUsageAny
	}
	switch {
	case now.After(leaf.NotAfter):
		return fmt.Errorf("the certificate expired at %s", leaf.NotAfter.Format(time.RFC3339))
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("the certificate is not valid before %s", leaf.NotBefore.Format(time.RFC3339))
	case len(leaf.ExtKeyUsage) > 0 && !slices.ContainsFunc(leaf.ExtKeyUsage, serves):
		return errors.New("the certificate's extended key usage does not allow server authentication")
	}
	return nil
}
