package client_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/client"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const token = "0123456789abcdef0123456789abcdef"

func file(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// selfSigned returns the daemon's flags for mutual TLS, and a client's config to match.
func selfSigned(t *testing.T) ([]string, *tls.Config) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(err, keyErr); err != nil {
		t.Fatal(err)
	}
	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return []string{
		"--tls-cert=" + file(t, chain), "--tls-ca=" + file(t, chain),
		"--tls-key=" + file(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
}

// use makes one call and one stream.
func use(t *testing.T, c *client.Client) (voteErr, stepErr error) {
	_, voteErr = c.Vote(t.Context(), samples("a", "a", "a"), client.Rules{})
	_, stepErr = client.Voted(runOn(t, c, client.RunOptions{}), textStep{Name: "q", Do: says("a")}).Commit(t.Context())
	return voteErr, stepErr
}

func TestTLS(t *testing.T) {
	flags, config := selfSigned(t)
	address := daemontest.Start(t, append(flags, "--token-file="+file(t, []byte(token)))...).Addr
	want(t, "errors", errors.Join(use(t, connect(t, address, client.Options{TLS: config, Token: token}))), nil)

	_, stranger := selfSigned(t)
	_, err := connect(t, address, client.Options{TLS: stranger, Token: token, Patience: 2 * time.Second}).Vote(t.Context(), samples("a"), client.Rules{})
	wantErr(t, err, client.ErrUnavailable)
	wantText(t, err, "certificate")
}

func TestToken(t *testing.T) {
	for _, listen := range []string{"127.0.0.1:0", socket(t)} {
		address := daemontest.Start(t, "--listen="+listen, "--token-file="+file(t, []byte(token))).Addr
		want(t, "errors", errors.Join(use(t, connect(t, address, client.Options{Token: token + "\r\n"}))), nil)

		voteErr, stepErr := use(t, connect(t, address, client.Options{Token: "wrong", Patience: time.Hour}))
		want(t, "the vote's code", status.Code(voteErr), codes.Unauthenticated)
		want(t, "the step's code", status.Code(stepErr), codes.Unauthenticated)
	}
}

// The proxy is read from the environment once, so the test runs itself again in a process that has one.
func TestLocalDaemonsAreNeverReachedThroughAProxy(t *testing.T) {
	if addresses := strings.Fields(os.Getenv("LOCAL_DAEMONS")); len(addresses) > 0 {
		for _, address := range addresses {
			want(t, address, errors.Join(use(t, connect(t, address, client.Options{Token: token}))), nil)
		}
		return
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the proxy was asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	tcp, unix := daemontest.Start(t).Addr, daemontest.Start(t, "--listen="+socket(t)).Addr
	addresses := []string{tcp, unix, "dns:///" + tcp, strings.Replace(tcp, "127.0.0.1", "LocalHost", 1)}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "LOCAL_DAEMONS="+strings.Join(addresses, " "), "HTTPS_PROXY="+proxy.URL, "https_proxy="+proxy.URL, "NO_PROXY=", "no_proxy=")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestNewChecksItsOptions(t *testing.T) {
	// New makes no connection.
	for text, options := range map[string]client.Options{
		"plain text": {Token: token},
		"one line":   {Token: "a\nb"},
		"Workflow":   {Workflow: "\xff"},
		"negative":   {Patience: -1},
	} {
		_, err := client.New("arbiter.invalid:7470", options)
		wantText(t, err, text)
	}
	_, err := client.New("", client.Options{})
	wantText(t, err, "address is empty")
	_, err = client.New("http://localhost:7470", client.Options{})
	wantText(t, err, "not a URL")
}

func TestBusyDaemonIsWaitedFor(t *testing.T) {
	address := daemontest.Start(t, "--max-streams=1").Addr
	first := runOn(t, connect(t, address, client.Options{}), client.RunOptions{})
	commits(t, client.Voted(first, textStep{Name: "q", Do: says("a")}), "a")

	var options client.Options
	streams := 0
	options.DialOptions = append(options.DialOptions, grpc.WithStreamInterceptor(
		func(ctx ctx, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			if streams++; streams > 2 {
				first.Close()
			}
			return open(ctx, desc, conn, method, opts...)
		}))
	commits(t, client.Voted(runOn(t, connect(t, address, options), client.RunOptions{}), textStep{Name: "q", Do: says("a")}), "a")
	want(t, "refused at first", streams > 2, true)
}

func TestClosedClient(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	want(t, "errors", errors.Join(use(t, c)), nil)
	c.Close()
	voteErr, stepErr := use(t, c)
	wantErr(t, voteErr, client.ErrClosed)
	wantErr(t, stepErr, client.ErrClosed)
}
