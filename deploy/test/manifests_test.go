package test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func helm(values string, flags ...string) (string, error) {
	return try(values, append([]string{"helm", "template", "test", "../chart", "--namespace", "restricted", "--values", "-"}, flags...)...)
}

// rendered returns every set of manifests, by name.
func rendered(t *testing.T) map[string]string {
	t.Helper()
	all, err := renderAll()
	must(t, err)
	return all
}

var renderAll = sync.OnceValues(func() (all map[string]string, failures error) {
	all = map[string]string{}
	everything, failures := os.ReadFile("testdata/everything.yaml")
	examples, err := os.ReadDir("../examples")
	failures = errors.Join(failures, err)
	for _, example := range examples {
		all["sidecar-"+example.Name()], err = try("", "kustomize", "build", "../examples/"+example.Name())
		failures = errors.Join(failures, err)
	}
	for name, values := range map[string]string{
		"chart-defaults":   `{}`,
		"chart-everything": string(everything),
		"chart-mutual-tls": `{tls: {clientCASecretName: ca}, tokens: {secretName: ""}, networkPolicy: {clients: [], scrapers: []},
			decisionLog: {stdout: true}, service: {type: NodePort}}`,
		"chart-no-store": `{gateway: {enabled: true}, service: {type: LoadBalancer}, config: {workflows: {refunds: {gateway:
			{upstream: "https://api.openai.com/v1", tools: {refund: {targets: [account]}}}}}}}`,
		"chart-mesh": `{allowInsecure: true, tls: {secretName: ""}, tokens: {secretName: ""}, service: {headless: false},
			networkPolicy: {denyEgress: false}, decisionLog: {enabled: false}, http: {enabled: true}}`,
	} {
		all[name], err = helm(values)
		failures = errors.Join(failures, err)
	}
	// helm upgrade --reuse-values leaves out the defaults that the older chart lacked, as these nulls do.
	all["chart-reused-values"], err = helm(`{http: null, gateway: {enabled: true, port: null, storeSecretName: null}, review: null,
		decisionLog: null, serviceAccount: null,
		image: {digest: null}, service: {type: null, annotations: null}, networkPolicy: {upstreams: null, egress: null, store: null, reviewers: null}, configMapName: null,
		podLabels: null, extraEnv: null, extraVolumes: null, extraVolumeMounts: null}`, "--set-file", "config=../examples/gateway/arbiter.yaml")
	return all, errors.Join(failures, err)
})

// startAPIServer returns a kubectl for a real API server, whose namespace "restricted" is held to that Pod Security level.
func startAPIServer(t *testing.T) func(stdin string, args ...string) error {
	dir, etcd, peer, api := t.TempDir(), "http://"+freeAddress(t), "http://"+freeAddress(t), freeAddress(t)
	cert, key := selfSigned(t)
	serve(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", peer)
	serve(t, "kube-apiserver", "--etcd-servers", etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--secure-port", strings.TrimPrefix(api, "127.0.0.1:"), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file", cert, "--tls-private-key-file", key, "--token-auth-file", write(t, dir, "tokens", "secret,test,1,system:masters\n"),
		"--service-account-issuer=test", "--service-account-key-file", key, "--service-account-signing-key-file", key)
	config := write(t, dir, "config", "")
	kubectl := func(stdin string, args ...string) error {
		_, err := try(stdin, append([]string{"kubectl", "--kubeconfig", config, "--cache-dir", dir, "--server", "https://" + api,
			"--certificate-authority", cert, "--token=secret", "--namespace=restricted"}, args...)...)
		return err
	}
	eventually(t, func() error { return kubectl("", "get", "--raw", "/readyz") })
	must(t, kubectl("", "create", "namespace", "restricted"))
	must(t, kubectl("", "label", "namespace", "restricted", "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted"))

	var operator struct{ Dir string }
	download := run(t, "go", "-C", dir, "mod", "download", "-json", "github.com/prometheus-operator/prometheus-operator@v0.92.1")
	must(t, json.Unmarshal([]byte(download), &operator))
	for _, kind := range []string{"podmonitors", "servicemonitors", "prometheusrules"} {
		must(t, kubectl("", "create", "-f", filepath.Join(operator.Dir, "example/prometheus-operator-crd/monitoring.coreos.com_"+kind+".yaml")))
		eventually(t, func() error { return kubectl("", "get", kind) })
	}
	return kubectl
}

func TestAnAPIServerAcceptsEveryManifest(t *testing.T) {
	t.Parallel()
	kubectl := startAPIServer(t)
	// Pod Security only warns about a workload's template.
	dryRun := func(manifests string) error {
		return kubectl(manifests, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-")
	}
	all := rendered(t)
	for name, manifests := range all {
		if err := dryRun(manifests); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	// A change of the Service's type must be possible on a release that is running.
	must(t, kubectl(all["chart-defaults"], "apply", "-f", "-"))
	must(t, dryRun(all["chart-everything"]))

	for want, edit := range map[string]*strings.Replacer{
		"PodSecurity":   strings.NewReplacer("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true"),
		"unknown field": strings.NewReplacer("jobLabel", "jobName"),
	} {
		if err := dryRun(edit.Replace(all["chart-everything"])); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a spoiled manifest got %v, want %q", err, want)
		}
	}
}
