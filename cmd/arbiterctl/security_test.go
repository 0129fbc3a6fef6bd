package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// selfSigned returns a certificate for arbiter.test that is its own authority, and its key.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"arbiter.test"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(keyErr, certErr, err); err != nil {
		t.Fatal(err)
	}
	return tempFile(t, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		tempFile(t, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestMutualTLSAndTokens(t *testing.T) {
	serverCert, serverKey := selfSigned(t)
	clientCert, clientKey := selfSigned(t)
	daemon := daemontest.Start(t, "--tls-cert", serverCert, "--tls-key", serverKey, "--tls-ca", clientCert, "--token-file", tempFile(t, "tokens", "secret\n"))
	good := []string{
		"--tls-ca", serverCert, "--tls-server-name", "arbiter.test", "--tls-cert", clientCert, "--tls-key", clientKey,
		"--token-file", tempFile(t, "token", "\ufeff# ours\r\nsecret name=ops workflows=a,b\r\n"),
	}
	check := func(flags ...string) result {
		got := arbiterctl(t, "", append([]string{"check", "--addr", daemon.Addr, examples + "smallest.yaml"}, flags...)...)
		if strings.Contains(got.out+got.err, "secret") {
			t.Errorf("the token was shown: %s%s", got.out, got.err)
		}
		return got
	}
	check(good...).want(t, exitOK, "COMMIT")
	check(append(good, "--stream")...).want(t, exitOK, "COMMIT")
	check().want(t, exitCouldNotRun, "--tls flags")

	// The last of a repeated flag counts.
	for want, change := range map[string][]string{
		"check --token-file": {"--stream", "--token-file", tempFile(t, "token", "not-secret")},
		"holds no token":     {"--token-file", tempFile(t, "token", "\n")},
		"printable ASCII":    {"--token-file", tempFile(t, "token", "Bearer secret")},
		"unknown authority":  {"--tls-ca", clientCert},
		"no PEM certificate": {"--tls-ca", clientKey},
		"not other.test":     {"--tls-server-name", "other.test"},
		"does not match":     {"--tls-key", serverKey},
		"Unavailable":        {"--tls-cert", serverCert, "--tls-key", serverKey},
	} {
		check(append(good, change...)...).want(t, exitCouldNotRun, want)
	}
}
