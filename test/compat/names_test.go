//go:build compat

package compat

import (
	"path/filepath"
	"testing"
)

const griffe = "griffe==2.4.1"

func contractBreaks(_ *testing.T, candidate *tree) []string {
	if err := candidate.tool("buf", "breaking", "--against", release.dir).failure(); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func goNameBreaks(t *testing.T, candidate *tree) (breaks []string) {
	for _, pkg := range []string{"./client", "./proto/arbiter/v1"} {
		released := filepath.Join(t.TempDir(), "released")
		release.tool("apidiff", "-w", released, pkg).output(t)
		breaks = append(breaks, lines(candidate.tool("apidiff", "-incompatible", released, pkg).output(t))...)
	}
	return breaks
}

func pythonNameBreaks(t *testing.T, candidate *tree) []string {
	return lines(workingTree.run(
		pythonProgram(t, "tools", "uv"), "run", "--quiet", "--no-project", "--with", griffe,
		"test/compat/python_names.py", release.path("python/src"), candidate.path("python/src"),
	).output(t))
}
