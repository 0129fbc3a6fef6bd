package test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

func helm(values string) (string, error) {
	return try(values, "helm", "template", "test", "../chart", "--namespace", "restricted", "--values", "-")
}

// rendered returns every set of manifests, by name.
func rendered(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{
		"sidecar-deployment": run(t, "kustomize", "build", "../examples/deployment"),
		"sidecar-job":        run(t, "kustomize", "build", "../examples/job"),
	}
	for name, values := range map[string]string{
		"chart-defaults": `{}`,
		"chart-everything": `{tls: {clientCASecretName: ca}, autoscaling: {enabled: true}, extraArgs: [--max-faults=0],
			serviceMonitor: {enabled: true, labels: {release: a}}, rules: {enabled: true}, dashboard: {enabled: true},
			image: {tag: "1.0", pullSecrets: [{name: pull}]}, podAnnotations: {a: b}, nodeSelector: {a: b}, tolerations: [{operator: Exists}],
			podDisruptionBudget: {maxUnavailable: 25%}}`,
		"chart-mutual-tls": `{tls: {clientCASecretName: ca}, tokens: {secretName: ""}, networkPolicy: {clients: [], scrapers: []}}`,
		"chart-mesh": `{allowInsecure: true, tls: {secretName: ""}, tokens: {secretName: ""}, service: {headless: false},
			networkPolicy: {denyEgress: false}}`,
	} {
		var err error
		all[name], err = helm(values)
		must(t, err)
	}
	return all
}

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
	for want, edit := range map[string]*strings.Replacer{
		"PodSecurity":   strings.NewReplacer("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true"),
		"unknown field": strings.NewReplacer("jobLabel", "jobName"),
	} {
		if err := dryRun(edit.Replace(all["chart-everything"])); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a spoiled manifest got %v, want %q", err, want)
		}
	}
}

func TestTheChartFailsClosed(t *testing.T) {
	t.Parallel()
	run(t, "helm", "lint", "--strict", "../chart")
	for values, want := range map[string]string{
		`{tls: {secretName: ""}}`:    "or set allowInsecure",
		`{tokens: {secretName: ""}}`: "or set allowInsecure",
		`{allowInsecure: true, tls: {secretName: "", clientCASecretName: ca}}`: "needs tls.secretName",
		`{replica: 2}`:             "replica",
		`{allowInsecure: "false"}`: "allowInsecure",
	} {
		if _, err := helm(values); err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), values), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
	manifests, err := helm(`{networkPolicy: {clients: []}}`)
	must(t, err)
	if strings.Contains(manifests, "[{port: grpc}]") {
		t.Errorf("with no clients, no rule may open the API:\n%s", manifests)
	}
}

func TestAWorkloadCanDeclineTheSidecar(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, "cp", "-r", "../sidecar", "../examples/deployment/deployment.yaml", dir)
	write(t, dir, "kustomization.yaml", "resources: [deployment.yaml]\ncomponents: [sidecar]\n")
	write(t, dir, "deployment.yaml", strings.Replace(read(t, dir+"/deployment.yaml"), "  name: agent\n", "  name: agent\n  labels: {arbiterd/sidecar: \"false\"}\n", 1))
	if manifests := run(t, "kustomize", "build", dir); strings.Contains(manifests, "initContainers") {
		t.Errorf("it has a sidecar:\n%s", manifests)
	}
}
