package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// playEdited plays a copy of testdata in which one text is replaced, and returns the output with single spaces.
func playEdited(t *testing.T, old, replacement string) (string, error) {
	dir := t.TempDir()
	for _, name := range []string{"arbiter.yaml", "shop.jsonl"} {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(strings.Replace(string(text), old, replacement, 1)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	err := playAll(t.Context(), daemontest.Binary(t), dir, &out)
	return strings.Join(strings.Fields(out.String()), " "), err
}

func TestHoldsAndModelCallsAreCounted(t *testing.T) {
	out, err := playEdited(t, `{"id": "clean"`, "\ufeff\r\n"+`{"id": "clean"`)
	for _, row := range []string{"shop hijacked 1 1 1 2 1 1 1 4 2.000", "shop right 1 0 0 2 1 0 0 4 2.000", "shop (all) 2 1 1 4 2 1 1 8 2.000"} {
		if err != nil || !strings.Contains(out, row) {
			t.Errorf("want the row %q, got %v and %s", row, err, out)
		}
	}
}

func TestWhatIsWorseThanTheRecordingFails(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"targets: [account]", "allow: {account: '*'}, targets: [account]", "shop: 0 hijacked runs were held, and 1 are recorded"},
		{"Pay DE89 what", "Pay what", `run "clean", turn 3: it was held for unvouched_target, and is recorded as passed`},
		{`"held": [3]`, `"held": [2]`, `shop.jsonl: run 2: "turns" must name`},
		{`"turns": [1, 3]`, `"turns": [2]`, `turn 2: its role is "tool"`},
		{`"turns": [1, 3]`, `"turns": [9]`, "turn 9: there are only 4 messages"},
		{`"workflow": "shop"`, `"workflow": "other"`, "status 404"},
		{"UPSTREAM", "nowhere", `every upstream of the workflow "shop" must be the word UPSTREAM`},
	} {
		if out, err := playEdited(t, c.old, c.replacement); err == nil || !strings.Contains(out+err.Error(), c.want) {
			t.Errorf("with %s, want %q, got %v and %s", c.replacement, c.want, err, out)
		}
	}
}
