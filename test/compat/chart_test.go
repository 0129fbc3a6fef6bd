//go:build compat

package compat

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// chartBreaks renders both charts from values that were written for the release.
// Each value must have the effect that it had, and each object must keep its name and selector.
func chartBreaks(t *testing.T, candidate *tree) (breaks []string) {
	defaults := release.path("deploy/chart/values.yaml")
	files, err := filepath.Glob(workingTree.path("test/compat/testdata/values-*.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	byDefault := manifests(t, release, defaults)
	for _, values := range append(files, defaults) {
		released, kept := manifests(t, release, values), manifests(t, candidate, values)
		for _, fact := range byDefault {
			if !slices.Contains(released, fact) && slices.Contains(kept, fact) {
				breaks = append(breaks, filepath.Base(values)+" no longer takes away "+fact)
			}
		}
		promised := slices.DeleteFunc(released, func(fact string) bool {
			isIdentity := strings.Contains(fact, ".metadata.name = ") || strings.Contains(fact, ".spec.selector.")
			return slices.Contains(byDefault, fact) && !isIdentity
		})
		breaks = append(breaks, lost(t, promised, kept)...)
	}
	return breaks
}

func manifests(t *testing.T, v *tree, values string) (facts []string) {
	decoder := yaml.NewDecoder(strings.NewReader(v.tool("helm", "template", "prod", "deploy/chart", "--values", values).output(t)))
	for {
		var object map[string]any
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return facts
		} else if err != nil {
			t.Fatal(err)
		}
		// The dashboard and the alerts are free to change.
		if delete(object, "data"); object["kind"] == "PrometheusRule" {
			delete(object, "spec")
		}
		facts = append(facts, leaves(fmt.Sprint(object["kind"]), object)...)
	}
}
