//go:build compat

package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
)

// requestFiles returns the release's example requests, and a file with those of all its test cases.
func requestFiles(t *testing.T) []string {
	paths, err := filepath.Glob(release.path("testdata/cases/*"))
	if err != nil {
		t.Fatal(err)
	}
	var requests bytes.Buffer
	for _, path := range paths {
		for cases := json.NewDecoder(bytes.NewReader(readFile(t, path))); cases.More(); {
			var c struct{ Request json.RawMessage }
			if err := errors.Join(cases.Decode(&c), json.NewEncoder(&requests).Encode(c.Request)); err != nil {
				t.Fatal(path, err)
			}
		}
	}
	return []string{
		"examples/requests/diverged.yaml", "examples/requests/entangled.json", "examples/requests/history.jsonl",
		"examples/requests/smallest.yaml", "examples/requests/weak-ancestor.yaml", "testdata/typical.json",
		writeFile(t, filepath.Join(t.TempDir(), "cases.jsonl"), requests.Bytes()),
	}
}

func answersToRequestFiles(t *testing.T, v *tree) []string { return answers(t, v, requestFiles(t)) }

// answers returns what a tree's arbiterctl says of each request.
func answers(t *testing.T, v *tree, files []string, flags ...string) (facts []string) {
	for _, file := range files {
		checked := v.ctl(t, append([]string{"check", "--output=json", file}, flags...)...)
		for i, response := range lines(checked.stdout) {
			facts = append(facts, fmt.Sprintf("request %d of %s gets %s", i+1, filepath.Base(file), verdictIn(t, response)))
		}
	}
	return facts
}

func verdictIn(t *testing.T, response string) string {
	decision, _ := decoded(t, response)["decision"].(map[string]any)
	return fmt.Sprint(decision["verdict"], " with the value ", decision["value"])
}

func scoresOfLabelFiles(t *testing.T, v *tree) (facts []string) {
	scored := v.ctl(t, "evaluate", "--output=json", "examples/requests/history.jsonl", "--labels=examples/requests/history.labels.jsonl")
	for _, line := range lines(scored.stdout) {
		score := decoded(t, line)
		facts = append(facts, leaves(fmt.Sprint(score["gate"]), score)...)
	}
	return facts
}

// releasedLog has the release's daemon write a decision log of calls and streams.
func releasedLog(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "decisions.jsonl")
	daemon, files := release.startDaemon(t, "--decision-log="+path), requestFiles(t)
	answers(t, release, files, "--addr", daemon.Addr)
	answers(t, release, files, "--addr", daemon.Addr, "--stream")
	goExample(t, release, daemon.Addr).output(t)
	if err := daemon.Stop(); err != nil {
		t.Fatal(err)
	}
	return path
}

// decisionLogBreaks wants every record read, and every decision made again with the same result.
func decisionLogBreaks(t *testing.T, candidate *tree) []string {
	log := releasedLog(t)
	replayed := candidate.ctl(t, "replay", "--output=json", log)
	if err := replayed.failure(); err != nil {
		return []string{fmt.Sprintf("%.4000v", err)}
	}
	released := release.ctl(t, "replay", "--output=json", log).output(t)
	return lost(t, leaves("replay", decoded(t, released)), leaves("replay", decoded(t, replayed.stdout)))
}

func decoded(t *testing.T, line string) (object map[string]any) {
	if err := json.Unmarshal([]byte(line), &object); err != nil {
		t.Fatal(line, err)
	}
	return object
}

// leaves flattens decoded JSON or YAML into lines such as "a.b = 1". An item's place in a list is left out.
func leaves(path string, tree any) (found []string) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, child := range tree {
			found = append(found, leaves(path+"."+key, child)...)
		}
	case []any:
		for _, child := range tree {
			found = append(found, leaves(path, child)...)
		}
	default:
		found = []string{fmt.Sprint(path, " = ", tree)}
	}
	return found
}
