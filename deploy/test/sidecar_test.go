package test

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
)

// kinds gives each kind's API version, and its spec around a pod's template.
var kinds = map[string][2]string{
	"Deployment":  {"apps/v1", "{template: %s}"},
	"StatefulSet": {"apps/v1", "{template: %s}"},
	"Job":         {"batch/v1", "{template: %s}"},
	"CronJob":     {"batch/v1", "{jobTemplate: {spec: {template: %s}}}"},
	"DaemonSet":   {"apps/v1", "{template: %s}"},
}

func TestEachKindGetsTheSameSidecarUnlessItDeclines(t *testing.T) {
	t.Parallel()
	const (
		spec     = `spec: {initContainers: [{name: setup}], containers: [{name: app}], volumes: [{name: own}]}`
		declines = `{arbiterd/sidecar: "false", team: a}`
	)
	var workloads strings.Builder
	for kind, shape := range kinds {
		for name, given := range map[string]struct{ own, pod string }{
			"bare":         {},
			"labelled":     {"labels: {team: a}", "metadata: {labels: {app: b}},"},
			"declines":     {"labels: " + declines, ""},
			"declines-pod": {"labels: {team: b}", "metadata: {labels: " + declines + "},"},
		} {
			fmt.Fprintf(&workloads, "---\napiVersion: %s\nkind: %s\nmetadata: {name: %s.%s, %s}\nspec: "+shape[1]+"\n",
				shape[0], kind, name, strings.ToLower(kind), given.own, "{"+given.pod+spec+"}")
		}
	}
	dir := t.TempDir()
	run(t, "cp", "-r", "../sidecar", "../decision-log", "../gateway", "../review", dir)
	write(t, dir, "workloads.yaml", workloads.String())
	write(t, dir, "kustomization.yaml", "resources: [workloads.yaml]\ncomponents: [sidecar, decision-log, gateway, review]\n")
	built := run(t, "kustomize", "build", dir)

	before, after := byName(t, workloads.String()), byName(t, built)
	for name, was := range before {
		is := after[name]
		if !maps.Equal(was.Metadata.Labels, is.Metadata.Labels) {
			t.Errorf("%s: its labels became %v", name, is.Metadata.Labels)
		}
		if strings.HasPrefix(name, "declines") || strings.HasSuffix(name, ".daemonset") {
			if !reflect.DeepEqual(was.template(), is.template()) {
				t.Errorf("%s: its pod became %+v", name, is.template())
			}
			continue
		}
		labels := map[string]string{"arbiterd/sidecar": "true"}
		maps.Copy(labels, was.template().Metadata.Labels)
		pod := is.template()
		if containers := pod.Spec.InitContainers; len(containers) != 2 || containers[0].Name != "arbiterd" ||
			len(pod.Spec.Volumes) != 4 || !maps.Equal(pod.Metadata.Labels, labels) {
			t.Errorf("%s: its pod became %+v", name, pod)
		}
	}
	if cron, plain := field(t, built, "CronJob bare.cronjob spec jobTemplate spec template"), field(t, built, "Job bare.job spec template"); cron != plain {
		t.Errorf("a cronjob.yaml differs from its pod.yaml:\n%s\n%s", cron, plain)
	}
}

func byName(t *testing.T, manifests string) map[string]object {
	objects := map[string]object{}
	for _, o := range documents[object](t, manifests) {
		objects[o.Metadata.Name] = o
	}
	return objects
}
