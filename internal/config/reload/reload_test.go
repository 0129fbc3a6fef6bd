package reload_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config/reload"
)

func TestAFileIsTakenUpOnlyOnceItHasStoppedChanging(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("old")
	file, err := reload.LoadOne(path, func(text []byte) (*string, error) { return new(string(text)), nil })
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	watch := func(period time.Duration, want string) {
		t.Helper()
		for end := now.Add(period); now.Before(end); now = now.Add(reload.Quiet / 8) {
			if _, err := file.Reload(now); err != nil || file.Failing() {
				t.Fatalf("a change in progress was reported as a failure: %v", err)
			}
		}
		if got := *file.Current(); got != want {
			t.Fatalf("%q is in use; want %q", got, want)
		}
	}

	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	watch(reload.Quiet, "old")
	// The same half comes back, and the writing as a whole takes many times as long as any pause in it.
	for _, part := range []string{"", "ne", "", "ne", "new, and", "new, and whole"} {
		write(part)
		watch(reload.Quiet, "old")
	}
	watch(reload.Quiet/8, "new, and whole")
}
