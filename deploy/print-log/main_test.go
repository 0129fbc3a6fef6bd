package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFilesComeOldestFirstAndEachStartsALine(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	for _, file := range []struct {
		name, text string
		age        time.Duration
	}{
		{"a.jsonl", "fourth\n", 0},
		{"a.jsonl.1", "third\n", 0},
		{"a.jsonl.2", "torn", time.Minute},
		{"a.jsonl.10", "first\n", time.Hour},
	} {
		path, written := filepath.Join(dir, file.name), now.Add(-file.age)
		if err := errors.Join(os.WriteFile(path, []byte(file.text), 0o600), os.Chtimes(path, written, written)); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "lost+found"), 0o700), printLog(&out, dir)); err != nil {
		t.Fatal(err)
	}
	if want := "first\n\ntorn\nthird\n\nfourth\n\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestADirectoryWithNoLogIsAnError(t *testing.T) {
	const want = "the decision log is off"
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		if err := printLog(&strings.Builder{}, dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
