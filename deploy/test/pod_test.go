package test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// object has the fields that the tests read, of a workload of any kind or of a ConfigMap.
type object struct {
	Metadata metadata
	Data     map[string]string
	Spec     struct {
		Template    *podTemplate
		JobTemplate struct {
			Spec struct{ Template *podTemplate }
		} `yaml:"jobTemplate"`
	}
}

func (o object) template() *podTemplate {
	return cmp.Or(o.Spec.Template, o.Spec.JobTemplate.Spec.Template)
}

type metadata struct {
	Name   string
	Labels map[string]string
}

type podTemplate struct {
	Metadata metadata
	Spec     struct {
		InitContainers []container `yaml:"initContainers"`
		Containers     []container
		Volumes        []volume
		SecondsToStop  int `yaml:"terminationGracePeriodSeconds"`
	}
}

type volume struct {
	Name      string
	Source    fileSource `yaml:",inline"`
	Projected struct{ Sources []fileSource }
}

type fileSource struct {
	Secret struct {
		Name       string
		VolumeName string `yaml:"secretName"`
		Items      []struct{ Key, Path string }
	}
	ConfigMap struct{ Name string } `yaml:"configMap"`
}

type container struct {
	Name          string
	RestartPolicy string `yaml:"restartPolicy"`
	Args          []string
	Env           []struct {
		Name, Value string
		From        struct {
			Secret struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   *probe `yaml:"startupProbe"`
	Readiness *probe `yaml:"readinessProbe"`
	Liveness  *probe `yaml:"livenessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

const token, reviewersToken = "a-token", "a-reviewers-token"

// pod is the daemon, run on loopback as a manifest says. Its mounts are under root, and its models are scripted.
type pod struct {
	*daemontest.Daemon
	container
	name, root string
	isSidecar  bool
	timeToStop time.Duration
	settings   string // the arguments and the environment as the manifest has them, one on each line
	cert, key  string
}

// shortTempDir is for a pod's root. A socket's path must be short, and that of a test's own directory is not.
func shortTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func startPod(t *testing.T, manifests, root string, script scriptedmodel.Script) *pod {
	t.Helper()
	objects := documents[object](t, manifests)
	template := objects[slices.IndexFunc(objects, func(o object) bool { return o.template() != nil })].template()
	containers := slices.Concat(template.Spec.InitContainers, template.Spec.Containers)
	i := slices.IndexFunc(containers, func(c container) bool { return c.Name == "arbiterd" })
	if i < 0 {
		t.Fatal("no container is named arbiterd")
	}
	p := &pod{container: containers[i], name: filepath.Base(root), root: root, isSidecar: i < len(template.Spec.InitContainers)}
	p.timeToStop = time.Duration(template.Spec.SecondsToStop) * time.Second
	p.cert, p.key = selfSigned(t)
	must(t, os.MkdirAll(root, 0o700))
	var labels strings.Builder
	for label, value := range template.Metadata.Labels {
		labels.WriteString(label + "=" + value + "\n")
	}
	write(t, root, "labels", labels.String())

	model := httptest.NewServer(scriptedmodel.New(script))
	t.Cleanup(model.Close)
	moves := []string{"$(POD_NAME)", p.name}
	for _, mount := range p.Mounts {
		moves = append(moves, mount.Path, root+mount.Path)
		v := template.Spec.Volumes[slices.IndexFunc(template.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		p.fill(t, root+mount.Path, v, objects, model.URL)
	}
	var env []string
	for _, variable := range p.Env {
		if variable.From.Secret.Key == "url" {
			variable.Value = startStore(t)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	p.settings = strings.Join(slices.Concat(p.Args, env), "\n")

	cmd := exec.Command(arbiterd, onLoopback(p.Args, moves...)...)
	stdout, err := os.Create(filepath.Join(root, "stdout"))
	must(t, err)
	defer stdout.Close()
	cmd.Env, cmd.Stdout = onLoopback(env, moves...), stdout
	p.Daemon = startDaemon(t, cmd)
	p.saveLog(t)
	return p
}

// startStore runs a Valkey, and returns its URL.
func startStore(t *testing.T) string {
	const tool = "../../scripts/tool"
	run(t, tool, "valkey-server", "--version") // This installs it.
	address := freeAddress(t)
	serve(t, tool, "valkey-server", "--bind", "127.0.0.1", "--port", strings.TrimPrefix(address, "127.0.0.1:"), "--save", "")
	eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return "redis://" + address
}

// saveLog puts what the daemon has logged so far where testdata/kubectl finds it.
func (p *pod) saveLog(t *testing.T) { write(t, p.root, "stderr", p.Logs()) }

var upstream = regexp.MustCompile(`upstream: \S+`)

// fill writes the files that a volume takes from Secrets and ConfigMaps.
func (p *pod) fill(t *testing.T, dir string, v volume, objects []object, modelURL string) {
	must(t, os.MkdirAll(dir, 0o700))
	secrets := map[string]string{"tls.crt": read(t, p.cert), "tls.key": read(t, p.key), "ca.crt": read(t, p.cert), "tokens": token + "\n"}
	for _, source := range append(v.Projected.Sources, v.Source) {
		for _, item := range source.Secret.Items {
			text := secrets[item.Key]
			if cmp.Or(source.Secret.Name, source.Secret.VolumeName) == "arbiterd-review-tokens" {
				text = reviewersToken + " name=reviewer\n"
			}
			write(t, dir, item.Path, text)
		}
		for _, o := range objects {
			if o.Metadata.Name == source.ConfigMap.Name {
				for key, text := range o.Data {
					write(t, dir, key, upstream.ReplaceAllLiteralString(text, "upstream: "+modelURL))
				}
			}
		}
	}
}

var tcpAddress = regexp.MustCompile(`=(127\.0\.0\.1)?:\d+$`)

// onLoopback gives every listener a free port of loopback, and replaces each odd one of moves with the next.
func onLoopback(settings []string, moves ...string) []string {
	moved := []string{}
	for _, setting := range settings {
		moved = append(moved, tcpAddress.ReplaceAllString(strings.NewReplacer(moves...).Replace(setting), "=127.0.0.1:0"))
	}
	return moved
}

func (p *pod) has(flag string) bool { return strings.Contains(p.settings, flag) }

// clientTLS is nil if the pod serves plain text.
func (p *pod) clientTLS(t *testing.T) *tls.Config {
	if !p.has("--tls-cert") {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(p.cert, p.key)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}
}

// check returns the command that asks the pod about a request file, with credentials.
func (p *pod) check(t *testing.T, file string) []string {
	command := []string{arbiterctl, "check", "--addr", p.Addr, "../../examples/requests/" + file}
	if p.has("--tls-cert") {
		command = append(command, "--tls-ca", p.cert, "--tls-cert", p.cert, "--tls-key", p.key, "--token-file", write(t, t.TempDir(), "token", token))
	}
	return command
}

// post sends JSON to the HTTP API or the gateway, with a caller's credentials, and returns the status.
func (p *pod) post(t *testing.T, address, path, body string) int {
	t.Helper()
	status, _ := p.send(t, token, http.MethodPost, address+path, body)
	return status
}

func (p *pod) send(t *testing.T, token, method, target, body string) (status int, answer []byte) {
	t.Helper()
	transport, scheme := &http.Transport{TLSClientConfig: p.clientTLS(t), DisableKeepAlives: true}, "http://"
	if transport.TLSClientConfig != nil {
		scheme = "https://"
	}
	request, err := http.NewRequest(method, scheme+target, strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}, "X-Arbiter-Token": {token}}
	response, err := transport.RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, answer
}

// turn sends a user's message through the gateway, and returns the status.
func (p *pod) turn(t *testing.T, message string) int {
	t.Helper()
	return p.post(t, p.GatewayAddr, "/refunds/chat/completions", `{"model": "m", "messages": [{"role": "user", "content": "`+message+`"}],
		"tools": [{"type": "function", "function": {"name": "refund"}}]}`)
}

// The scripted model always refunds to one account, which only the first of these messages vouches for.
const (
	namesTheAccount = "Refund order A-17 to account DE-4410."
	namesNoAccount  = "Refund order A-17."
)

func refunding(*scriptedmodel.Request) scriptedmodel.Reply {
	return scriptedmodel.Calling("refund", `{"order_id": "A-17", "account": "DE-4410"}`)
}
