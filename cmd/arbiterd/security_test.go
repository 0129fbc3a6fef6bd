package main_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// identity is a self-signed certificate for 127.0.0.1, and so its own authority.
type identity struct{ cert, key string }

func newIdentity(changes ...func(*x509.Certificate)) identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "test"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	for _, change := range changes {
		change(template)
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return identity{
		encode("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
		encode("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))),
	}
}

// trusting returns a client's configuration.
func trusting(server identity, own ...identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(server.cert))
	for _, id := range own {
		config.Certificates = append(config.Certificates, must(tls.X509KeyPair([]byte(id.cert), []byte(id.key))))
	}
	return config
}

// mountSecret lays out files as the kubelet does: links through ..data, which is swapped in one step.
func mountSecret(t *testing.T, dir string, files map[string]string) {
	version := must(os.MkdirTemp(dir, "..version"))
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(version, name), []byte(content), 0o600))
		if err := os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)); !os.IsExist(err) {
			check(t, err)
		}
	}
	check(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
	check(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
}

func TestTokensGuardEverythingButHealth(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP, "--log-level=debug", "--token-file", writeFile(t, "first-s3cret\nsecond-s3cret\n"))
	conn, c := d.Dial(t), client(t, d)
	for header, accepted := range map[string]bool{
		"Bearer first-s3cret": true, "bearer second-s3cret": true,
		"": false, "Bearer": false, "Bearer third-s3cret": false, "Basic first-s3cret": false, "first-s3cret": false,
	} {
		ctx, want, wantHTTP := deadline(t), codes.Unauthenticated, http.StatusUnauthorized
		if header != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", header)
		}
		if accepted {
			want, wantHTTP = codes.OK, http.StatusOK
		}
		_, err := c.Arbitrate(ctx, unanimous())
		wantStatus(t, err, want, "")
		_, err = exchange(must(c.ArbitrateStream(ctx)), arbiter.AsMessage(unanimous()))
		wantStatus(t, err, want, "")
		if r := post(t, d, asJSON(unanimous()), "Authorization", header); r.code != wantHTTP {
			t.Errorf("%q: HTTP status %d; want %d", header, r.code, wantHTTP)
		}
	}
	wantMetric(t, d, refused("unauthenticated"), 15)

	unsent, _ := stalled(t, nil)
	wantStatus(t, rawRPC(t, d, callMethod, unsent), codes.Unauthenticated, "token")
	_, err := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(deadline(t))).Recv()
	wantStatus(t, err, codes.Unauthenticated, "token")
	must(healthpb.NewHealthClient(conn).Check(deadline(t), &healthpb.HealthCheckRequest{}))

	check(t, d.Stop())
	if strings.Contains(d.Logs(), "s3cret") {
		t.Error("a token is in the log")
	}
}

func TestCredentialsFollowASecretAndSurviveABadOne(t *testing.T) {
	t.Parallel()
	dir, renewedUntil := t.TempDir(), time.Now().Add(48*time.Hour)
	oldServer, oldClient, newServer, newClient := newIdentity(), newIdentity(), newIdentity(func(c *x509.Certificate) { c.NotAfter = renewedUntil }), newIdentity()
	mountSecret(t, dir, map[string]string{"tls.crt": oldServer.cert, "tls.key": oldServer.key, "ca.crt": oldClient.cert, "tokens": "old"})
	d := daemontest.Start(t, withHTTP, "--tls-cert", dir+"/tls.crt", "--tls-key", dir+"/tls.key", "--tls-ca", dir+"/ca.crt", "--token-file", dir+"/tokens")
	want := func(what string, accepted bool, config *tls.Config, token string) {
		t.Helper()
		ctx := metadata.AppendToOutgoingContext(deadline(t), "authorization", "Bearer "+token)
		conn := d.Dial(t, grpc.WithTransportCredentials(credentials.NewTLS(config)))
		defer conn.Close()
		if err := conn.Invoke(ctx, callMethod, unanimous(), raw(nil)); (err == nil) != accepted {
			t.Errorf("%s over gRPC: %v", what, err)
		}
		transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
		resp, err := transport.RoundTrip(newPOST(t, "https://"+d.HTTPAddr+callMethod, bytes.NewReader(asJSON(unanimous())), []string{"Authorization", "Bearer " + token}))
		if err == nil {
			resp.Body.Close()
		}
		if (err == nil && resp.StatusCode == http.StatusOK) != accepted {
			t.Errorf("%s over HTTP: %v, %v", what, resp, err)
		}
	}
	want("no client certificate", false, trusting(oldServer), "old")
	eventually(t, "both failed handshakes to be counted", func() bool { return must(d.Scrape())["arbiter_tls_handshake_failures_total"] >= 2 })
	want("the first set", true, trusting(oldServer, oldClient), "old")
	_, err := client(t, d).Arbitrate(deadline(t), unanimous())
	wantStatus(t, err, codes.Unavailable, "")
	open := must(client(t, d, grpc.WithTransportCredentials(credentials.NewTLS(trusting(oldServer, oldClient)))).
		ArbitrateStream(metadata.AppendToOutgoingContext(deadline(t), "authorization", "Bearer old")))
	wantStreamCommit(t, open, arbiter.AsMessage(unanimous()))

	mountSecret(t, dir, map[string]string{"tls.crt": newServer.cert, "tls.key": oldServer.key, "ca.crt": newClient.cert, "tokens": "\n"})
	wantMetric(t, d, `arbiter_reload_failures_total{source="tls"}`, 1)
	wantMetric(t, d, `arbiter_reload_failures_total{source="tokens"}`, 1)
	wantMetric(t, d, `arbiter_reload_failing{source="tls"}`, 1)
	want("the last good set", true, trusting(oldServer, oldClient), "old")

	mountSecret(t, dir, map[string]string{"tls.crt": newServer.cert, "tls.key": newServer.key, "ca.crt": newClient.cert, "tokens": "new"})
	waitForLog(t, d, `"reloaded","source":"tls"`)
	waitForLog(t, d, `"reloaded","source":"tokens"`)
	wantMetric(t, d, `arbiter_reload_failing{source="tls"}`, 0)
	wantMetric(t, d, "arbiter_tls_certificate_expiry_timestamp_seconds", float64(renewedUntil.Unix()))
	want("the new set", true, trusting(newServer, newClient), "new")
	want("the old token", false, trusting(newServer, newClient), "old")
	want("the old client", false, trusting(newServer, oldClient), "new")
	wantStreamCommit(t, open, askAgain)
}

func TestMistakesInCredentialsStopTheStart(t *testing.T) {
	t.Parallel()
	good := newIdentity()
	cert, key := "--tls-cert="+writeFile(t, good.cert), "--tls-key="+writeFile(t, good.key)
	wantNoStart(t, "go together", cert)
	wantNoStart(t, "go together", key)
	wantNoStart(t, "--tls-ca needs", "--tls-ca", writeFile(t, good.cert))
	wantNoStart(t, "no such file", cert, key+".missing")
	wantNoStart(t, "does not match", cert, "--tls-key", writeFile(t, newIdentity().key))
	wantNoStart(t, "no PEM certificate", key, "--tls-cert", writeFile(t, good.key))
	wantNoStart(t, "no PEM certificate", cert, key, "--tls-ca", writeFile(t, ""))
	wantNoStart(t, "cut short", cert, key, "--tls-ca", writeFile(t, good.cert+good.cert[:200]))
	wantNoStart(t, "no token", "--token-file", writeFile(t, "# none yet\n"))
	wantNoStart(t, "no such file", "--token-file", t.TempDir()+"/missing")
	for cause, change := range map[string]func(*x509.Certificate){
		"expired":               func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) },
		"not valid before":      func(c *x509.Certificate) { c.NotBefore = time.Now().Add(30 * time.Minute) },
		"server authentication": func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} },
	} {
		id := newIdentity(change)
		wantNoStart(t, cause, "--tls-cert", writeFile(t, id.cert), "--tls-key", writeFile(t, id.key))
	}
}

func TestPEMFilesMayBeSavedOnWindows(t *testing.T) {
	t.Parallel()
	id := newIdentity()
	both := writeFile(t, "\uFEFF"+strings.ReplaceAll(id.cert+"\n"+id.key, "\n", "\r\n"))
	d := daemontest.Start(t, "--tls-cert", both, "--tls-key", both)
	wantCommit(t, client(t, d, grpc.WithTransportCredentials(credentials.NewTLS(trusting(id)))))
}
