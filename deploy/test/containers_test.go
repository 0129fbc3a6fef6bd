package test

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type podSpec struct {
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []struct {
		Name      string
		Projected struct {
			Sources []struct {
				Secret struct{ Items []struct{ Key, Path string } }
			}
		}
	}
}

type container struct {
	Name          string
	RestartPolicy string `yaml:"restartPolicy"`
	Args          []string
	Env           []struct{ Name, Value string }
	Mounts        []struct {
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

func TestTheDaemonRunsAsEachManifestSays(t *testing.T) {
	t.Parallel()
	type workload struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	for name, manifests := range rendered(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, each := range documents[workload](t, manifests) {
				pod := each.Spec.Template.Spec
				for i, c := range slices.Concat(pod.InitContainers, pod.Containers) {
					if c.Name != "arbiterd" {
						continue
					}
					sidecar := i < len(pod.InitContainers)
					if sidecar && (c.RestartPolicy != "Always" || c.Startup == nil) {
						t.Errorf("the app would not wait for this as a native sidecar: %+v", c)
					}
					runContainer(t, pod, c, sidecar)
					return
				}
			}
			t.Fatal("no container is named arbiterd")
		})
	}
}

var (
	onPodAddress = regexp.MustCompile(`(?im)^(--|ARBITERD_)listen=:`)
	adminPort    = regexp.MustCompile(`(?im)admin.listen=:(\d+)$`)
	tcpAddress   = regexp.MustCompile(`=(127\.0\.0\.1)?:\d+$`)
)

func onLoopback(settings []string) []string {
	moved := slices.Clone(settings)
	for i, setting := range moved {
		moved[i] = tcpAddress.ReplaceAllString(setting, "=127.0.0.1:0")
	}
	return moved
}

func runContainer(t *testing.T, pod podSpec, c container, sidecar bool) {
	cert, key := selfSigned(t)
	secrets := map[string]string{"tls.crt": read(t, cert), "tls.key": read(t, key), "ca.crt": read(t, cert), "tokens": "a-token\n"}
	var moves []string
	for _, mount := range c.Mounts {
		dir, err := os.MkdirTemp("", "") // A socket's path must be short, and a test's own is not.
		must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		moves = append(moves, mount.Path, dir)
		for _, volume := range pod.Volumes {
			for _, source := range volume.Projected.Sources {
				for _, item := range source.Secret.Items {
					if volume.Name == mount.Name {
						write(t, dir, item.Path, secrets[item.Key])
					}
				}
			}
		}
	}
	mounted := strings.NewReplacer(moves...)
	args, env := []string{}, []string{}
	for _, arg := range c.Args {
		args = append(args, mounted.Replace(arg))
	}
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+mounted.Replace(variable.Value))
	}

	// On loopback the daemon asks for no credentials, so what it would ask for on the pod's address is checked here.
	settings := strings.Join(slices.Concat(args, env), "\n")
	has := func(flag string) bool { return strings.Contains(settings, flag) }
	guarded := has("--allow-insecure") || has("--tls-cert") && (has("--token-file") || has("--tls-ca"))
	if exposed := onPodAddress.MatchString(settings); exposed == sidecar || exposed && !guarded {
		t.Errorf("only a shared service's API may be on the pod's address, and only with credentials:\n%s", settings)
	}

	daemon := startDaemon(t, onLoopback(args), onLoopback(env))
	for _, p := range []*probe{c.Startup, c.Readiness, c.Liveness} {
		if p == nil {
			continue
		}
		if port := adminPort.FindStringSubmatch(settings); port == nil || port[1] != p.Get.Port {
			t.Errorf("a probe of port %s on the pod's address would not reach:\n%s", p.Get.Port, settings)
		}
		response, err := http.Get("http://" + daemon.AdminAddr + p.Get.Path)
		must(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", p.Get.Path, response.Status)
		}
	}

	check := []string{arbiterctl, "check", "--addr", daemon.Addr, "../../examples/requests/smallest.yaml"}
	if has("--tls-cert") {
		check = append(check, "--tls-ca", cert)
		if _, err := try("", check...); err == nil {
			t.Error("a client with no credentials got a verdict")
		}
		check = append(check, "--tls-cert", cert, "--tls-key", key, "--token-file", write(t, t.TempDir(), "token", secrets["tokens"]))
	}
	run(t, check...)
	must(t, daemon.Stop())
	if strings.Contains(daemon.Logs(), "ignoring") {
		t.Errorf("a setting went unused:\n%s", daemon.Logs())
	}
}
