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

// requestFiles returns a release's example requests, and a file with those of all its test cases.
func requestFiles(t *testing.T, stored *tree) []string {
	paths, err := filepath.Glob(stored.path("testdata/cases/*"))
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

func answersToRequestFiles(t *testing.T, v, stored *tree) []string { return answers(t, v, stored) }

// answers returns what a tree's arbiterctl says of each request that a release stored.
func answers(t *testing.T, v, stored *tree, flags ...string) (facts []string) {
	for _, file := range requestFiles(t, stored) {
		checked := v.ctl(t, stored, append([]string{"check", "--output=json", file}, flags...)...)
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

func scoresOfLabelFiles(t *testing.T, v, stored *tree) (facts []string) {
	scored := v.ctl(t, stored, "evaluate", "--output=json", "examples/requests/history.jsonl", "--labels=examples/requests/history.labels.jsonl")
	for _, line := range lines(scored.stdout) {
		score := decoded(t, line)
		facts = append(facts, leaves(fmt.Sprint(score["gate"]), score)...)
	}
	return facts
}

// settingsFiles lists the operator's files that a tree opens, and the turns that it holds by one of them.
func settingsFiles(t *testing.T, v *tree) (facts []string) {
	const ofTheConversations = "examples/tools/arbiter.yaml"
	for _, file := range []string{ofTheConversations, "examples/tutorial/arbiter.yaml", "deploy/examples/gateway/arbiter.yaml"} {
		audited := v.ctl(t, release, "audit", "--output=json", "--config", file, "examples/tools/conversations.jsonl")
		results := lines(audited.stdout)
		if len(results) > 0 {
			facts = append(facts, file+" opens")
		}
		if len(results) > 0 && file == ofTheConversations {
			facts = append(facts, leaves("the audit by "+file, decoded(t, results[len(results)-1]))...)
		}
	}
	return facts
}

func calibrationOfSampleFiles(t *testing.T, v *tree) (facts []string) {
	csv, jsonl := "question,model,value,correct,tokens\n", ""
	for i := range 100 * 8 {
		question, model, right := i/8, i%2, i%11 != 0
		csv += fmt.Sprintf("q%d,m%d,%t,%[3]t,10\n", question, model, right)
		jsonl += fmt.Sprintf(`{"question":"q%d","model":"m%d","value":"%t","correct":%[3]t,"tokens":10}`+"\n", question, model, right)
	}
	for name, samples := range map[string]string{"samples.csv": csv, "samples.jsonl": jsonl} {
		file := writeFile(t, filepath.Join(t.TempDir(), name), []byte(samples))
		for _, line := range lines(v.ctl(t, release, "calibrate", "--output=json", "--max-error=0.1", "--max-branches=4", file).stdout) {
			facts = append(facts, leaves("the calibration of "+name, decoded(t, line))...)
		}
	}
	return facts
}

// releasedLog has a release's daemon write a decision log of calls and streams.
func releasedLog(t *testing.T, writer *tree) string {
	path := filepath.Join(t.TempDir(), "decisions.jsonl")
	daemon := writer.startDaemon(t, "--decision-log="+path)
	answers(t, writer, writer, "--addr", daemon.Addr)
	answers(t, writer, writer, "--addr", daemon.Addr, "--stream")
	writer.run("go", "run", "./examples/go", "-addr", daemon.Addr).output(t)
	if err := daemon.Stop(); err != nil {
		t.Fatal(err)
	}
	return path
}

// decisionLogBreaks wants every record read, and every decision made again with the same result.
func decisionLogBreaks(t *testing.T, candidate, writer *tree) []string {
	log := releasedLog(t, writer)
	replayed := candidate.ctl(t, writer, "replay", "--output=json", log)
	if err := replayed.failure(); err != nil {
		return []string{fmt.Sprintf("%.4000v", err)}
	}
	released := writer.ctl(t, writer, "replay", "--output=json", log).output(t)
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
