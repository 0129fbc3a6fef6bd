package test

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTheChartFailsClosed(t *testing.T) {
	t.Parallel()
	run(t, "helm", "lint", "--strict", "../chart")
	for values, want := range map[string]string{
		`{tls: {secretName: ""}}`:    "or set allowInsecure",
		`{tokens: {secretName: ""}}`: "or set allowInsecure",
		`{allowInsecure: true, tls: {secretName: "", clientCASecretName: ca}}`: "needs tls.secretName",
		`{replica: 2}`:                                                             "replica",
		`{allowInsecure: "false"}`:                                                 "allowInsecure",
		`{gateway: {enabled: true}}`:                                               "needs config or configMapName",
		`{config: {workflows: {}}, configMapName: mine}`:                           "set only one",
		`{config: {refunds: {}}}`:                                                  "refunds",
		`{config: arbiter.yaml}`:                                                   "config",
		`{decisionLog: {stdout: true, volume: {emptyDir: {}}}}`:                    "set only one",
		`{http: {enabled: true, port: 7471}}`:                                      "must differ",
		`{podLabels: {app.kubernetes.io/name: mine}}`:                              "podLabels cannot set",
		`{review: {enabled: true}}`:                                                "needs gateway.enabled",
		`{review: {enabled: true}, gateway: {enabled: true}, configMapName: mine}`: "or else one replica",
		`{review: {enabled: true, tokensSecretName: arbiterd-tokens}, gateway: {enabled: true}, configMapName: mine, replicas: 1}`: "must differ from tokens",
		`{image: {digest: latest}}`: "digest",
	} {
		if _, err := helm(values); err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), values), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}

// field returns a field of a rendered object as JSON, or "null". The path begins with the object's kind and name.
func field(t *testing.T, manifests, path string) string {
	t.Helper()
	keys := strings.Fields(path)
	var found any
	for _, object := range documents[map[string]any](t, manifests) {
		if object["kind"] == keys[0] && object["metadata"].(map[string]any)["name"] == keys[1] {
			found = object
		}
	}
	for _, key := range keys[2:] {
		if list, isList := found.([]any); isList {
			found = list[0]
		}
		object, _ := found.(map[string]any)
		found = object[key]
	}
	text, err := json.Marshal(found)
	must(t, err)
	return string(text)
}

func TestEachValueHasItsEffect(t *testing.T) {
	t.Parallel()
	const (
		pod       = "Deployment test-arbiterd spec template spec "
		container = pod + "containers "
		policy    = "NetworkPolicy test-arbiterd spec "
		service   = "Service test-arbiterd "
		external  = "Service test-arbiterd-external "
		gateway   = "Service test-arbiterd-gateway "
		dns       = `{"ports":[{"port":53,"protocol":"UDP"},{"port":53,"protocol":"TCP"}]}`
	)
	for name, wants := range map[string][][2]string{
		"chart-everything": {
			{container + "image", `"arbiterd@sha256:1f2e`},
			{container + "ports", `{"containerPort":7473,"name":"gateway"},{"containerPort":7470,"name":"grpc"},{"containerPort":8443,"name":"http"}`},
			{container + "args", `"--http-listen=:8443","--gateway-listen=:7473","--review-listen=:7474"`},
			{container + "args", `"--review-url=https://review.example","--shutdown-delay=5s","--shutdown-grace=175s"`},
			{container + "env", `"valueFrom":{"secretKeyRef":{"key":"url","name":"store"}}`},
			{gateway + "spec sessionAffinity", "null"},
			{service + "spec ports", `"name":"review"`},
			{policy + "ingress", `{"from":[{"podSelector":{"matchLabels":{"app":"ingress"}}}],"ports":[{"port":"review"}]}`},
			{"ConfigMap test-arbiterd data arbiterd-gateway.json", "What waits for a person"},
			{container + "args", `"--decision-log-rotate-bytes=16KiB","--decision-log-keep=1000","--decision-log-overflow=block"`},
			{container + "env", "WITNESS_KEY"},
			{container + "envFrom", `"more"`},
			{container + "volumeMounts", `"/scratch"`},
			{pod + "volumes", `{"name":"decision-log","persistentVolumeClaim":{"claimName":"decisions"}},{"emptyDir":{},"name":"scratch"}`},
			{pod + "affinity", `"pool"`},
			{pod + "topologySpreadConstraints topologyKey", `"zone"`},
			{pod + "priorityClassName", `"high"`},
			{pod + "serviceAccountName", `"test-arbiterd"`},
			{pod + "automountServiceAccountToken", "false"},
			{pod + "terminationGracePeriodSeconds", "180"},
			{"Deployment test-arbiterd spec template metadata labels team", `"platform"`},
			{"Deployment test-arbiterd spec selector matchLabels team", "null"},
			{"ServiceAccount test-arbiterd metadata annotations role", `"arbiter"`},
			{service + "spec clusterIP", `"None"`},
			{service + "metadata annotations", "null"},
			{external + "metadata annotations scheme", `"internal"`},
			{external + "spec type", `"LoadBalancer"`},
			// The list ends there, without the review and the admin port.
			{external + "spec ports", `{"appProtocol":"tls","name":"http","port":8443,"targetPort":"http"}]`},
			{policy + "ingress ports", `[{"port":"gateway"},{"port":"grpc"},{"port":"http"}]`},
			{policy + "egress", `[` + dns + `,{"ports":[{"port":443}]},{"ports":[{"port":6379}]},{"ports":[{"port":4318}]}]`},
			{"PrometheusRule test-arbiterd spec", `"runbook_url":"https://wiki.example/runbook#arbiterabsent"`},
		},
		"chart-defaults": {
			{container + "image", `"arbiterd:dev"`},
			{container + "args", `"--decision-log-overflow=drop"`},
			{pod + "serviceAccountName", "null"},
			{policy + "ingress ports", `[{"port":"grpc"}]`},
			{policy + "policyTypes", "Egress"},
			{policy + "egress", "null"},
			{external, "null"},
			{gateway, "null"},
		},
		"chart-no-store": {
			{gateway + "spec sessionAffinity", `"ClientIP"`},
			{gateway + "spec clusterIP", "null"},
			{gateway + "spec ports name", `"gateway"`},
			{external + "spec sessionAffinity", `"ClientIP"`},
			// The headless Service cannot keep a client on one replica, so the gateway is not among its ports.
			{service + "spec ports name", `"grpc"`},
		},
		// A rule with no peers would admit everybody.
		"chart-mutual-tls":    {{policy + "ingress", "null"}, {container + "args", `"--decision-log=-"`}},
		"chart-mesh":          {{service + "spec ports", `{"appProtocol":"http","name":"http","port":7472`}, {pod + "volumes", "null"}},
		"chart-reused-values": {{policy + "egress", `{"port":443}`}, {container + "args", "--gateway-listen=:7473"}},
	} {
		for _, want := range wants {
			got := field(t, rendered(t)[name], want[0])
			if !strings.Contains(got, want[1]) || want[1] == "null" && got != "null" {
				t.Errorf("%s: %s is %s, want %s", name, want[0], got, want[1])
			}
		}
	}
}

func TestTheChartUsesWhatExistsAlready(t *testing.T) {
	t.Parallel()
	manifests, err := helm(`{configMapName: mine, serviceAccount: {name: mine}, extraArgs: [--decision-log=/logs/mine.jsonl]}`)
	must(t, err)
	for _, want := range []string{`serviceAccountName: "mine"`, `configMap: {name: "mine"`, "--config="} {
		if !strings.Contains(manifests, want) {
			t.Errorf("it lacks %s", want)
		}
	}
	for _, unwanted := range []string{"kind: ServiceAccount", "kind: ConfigMap", "--decision-log-rotate-bytes"} {
		if strings.Contains(manifests, unwanted) {
			t.Errorf("it has %s", unwanted)
		}
	}
}
