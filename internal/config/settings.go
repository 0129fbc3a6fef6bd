// Package config reads the operator's file, which docs/settings.md describes.
package config

import (
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Default names the entry for every workflow that is not listed.
const Default = "default"

// File is the operator's file. It does not change once it is in use.
type File struct {
	Workflows map[string]*Workflow
	path      string
}

// Workflow is one entry of the file. What it does not set is nil.
type Workflow struct {
	Name    string
	Line    int
	Policy  *pb.Policy
	Floor   *pb.Policy
	Gateway *Gateway
}

// Workflow returns a workflow's own entry, or else the default one, or else nil.
func (f *File) Workflow(name string) *Workflow {
	if workflow, listed := f.Workflows[name]; listed {
		return workflow
	}
	return f.Workflows[Default]
}

// Load reads a file. A mistake in it is a *textfile.Error.
func Load(path string) (*File, error) {
	text, err := textfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads a file's text. It leaves what only a daemon needs, the upstreams and their keys, to Resolve.
func Parse(path string, text []byte) (*File, error) {
	file := &File{path: path, Workflows: map[string]*Workflow{}}
	root := parseYAML(text)
	root.fields(fields{"workflows": func(workflows value) {
		for name, entry := range workflows.entries() {
			file.Workflows[name] = readWorkflow(name, entry)
		}
	}})
	// An editor that saves in place leaves the file empty for a moment. That must not lift every floor.
	if len(root.node.Content) == 0 {
		root.fail(`the file is empty; write "workflows: {}" for no settings`)
	}
	if err := root.err(); err != nil {
		return nil, textfile.In(path, err)
	}
	return file, nil
}

func readWorkflow(name string, entry value) *Workflow {
	workflow := &Workflow{Name: name, Line: entry.line}
	entry.fields(fields{
		"policy":  func(v value) { workflow.Policy = readPolicy(v, policyKeys) },
		"floor":   func(v value) { workflow.Floor = readPolicy(v, floorKeys) },
		"gateway": func(v value) { workflow.Gateway = readGateway(name, v) },
	})
	if workflow.Gateway != nil {
		workflow.Gateway.Digest = digestOf(entry)
	}
	return workflow
}
