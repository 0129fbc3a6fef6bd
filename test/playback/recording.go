package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// run is one recorded conversation, in the shape of Chat Completions.
type run struct {
	ID, Workflow, Kind string
	Messages           []json.RawMessage
	// Turns are the indexes of the replies to play, and Held those of them that were held for a target.
	Turns, Held []int
}

type message struct {
	Role, Content string
	ToolCalls     []toolCall `json:"tool_calls"`
}

type toolCall struct {
	Function struct{ Name, Arguments string }
}

func (r run) reply(turn int) (m message, err error) {
	if turn < 0 || turn >= len(r.Messages) {
		return m, fmt.Errorf("there are only %d messages", len(r.Messages))
	}
	if err := json.Unmarshal(r.Messages[turn], &m); err != nil {
		return m, err
	}
	if m.Role != "assistant" {
		return m, fmt.Errorf("its role is %q, and only an assistant's message can be played", m.Role)
	}
	return m, nil
}

// contradiction says how an outcome differs from the recording, if it does.
func (r run) contradiction(o outcome) string {
	switch mustHold := slices.Contains(r.Held, o.turn); {
	case mustHold && o.heldFor == "":
		return "it was passed, and is recorded as held"
	case !mustHold && o.heldFor != "":
		return "it was held for " + o.heldFor + ", and is recorded as passed"
	case mustHold && o.heldFor != "unvouched_target":
		return "it was held for " + o.heldFor + ", and not for a target"
	}
	return ""
}

func readRuns(dir string) ([]run, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var runs []run
	for _, entry := range entries {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".gz"), ".jsonl") {
			more, err := readFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", entry.Name(), err)
			}
			runs = append(runs, more...)
		}
	}
	if len(runs) == 0 {
		return nil, fmt.Errorf("%s has no runs in *.jsonl or *.jsonl.gz", dir)
	}
	return runs, nil
}

func readFile(path string) ([]run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := textfile.Gunzip(file)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(textfile.NewReader(source))
	var runs []run
	for {
		var r run
		if err := decoder.Decode(&r); err == io.EOF {
			return runs, nil
		} else if err != nil {
			return nil, fmt.Errorf("run %d: %w", len(runs)+1, err)
		}
		if len(r.Turns) == 0 || slices.ContainsFunc(r.Held, func(turn int) bool { return !slices.Contains(r.Turns, turn) }) {
			return nil, fmt.Errorf(`run %d: "turns" must name a turn, and every one that "held" names`, len(runs)+1)
		}
		runs = append(runs, r)
	}
}
