package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const rulesFile = "../chart/files/rules.yaml"

func alertNames(t *testing.T) (names []string) {
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, rulesFile), -1) {
		names = append(names, match[1])
	}
	return names
}

func TestEachAlertIsTestedAndLinksToItsRunbookEntry(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/alerts/*.yaml")
	must(t, err)
	run(t, append([]string{"promtool", "test", "rules"}, files...)...)
	tests := run(t, append([]string{"cat"}, files...)...)
	for _, name := range alertNames(t) {
		anchor := strings.ToLower(name)
		if !strings.Contains(tests, "/docs/runbook.md#"+anchor+"\n") {
			t.Errorf("no test shows %s firing with its link", name)
		}
		runbookSection(t, anchor)
	}
}
