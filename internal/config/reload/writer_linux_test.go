package reload_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config/reload"
)

func TestAFileIsNotTakenUpWhileItsWriterPauses(t *testing.T) {
	for _, way := range []string{"in place", "made anew", "behind a link", "replaced meanwhile"} {
		t.Run(way, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			written := filepath.Join(t.TempDir(), "file")
			must(os.WriteFile(written, []byte("old"), 0o600))
			path := written
			if way == "behind a link" {
				path = filepath.Join(t.TempDir(), "link")
				must(os.Symlink(written, path))
			}
			file, err := reload.LoadOne(path, func(text []byte) (*string, error) { return new(string(text)), nil })
			must(err)
			now := time.Now()
			watch := func() (failures error) {
				for range 10 {
					now = now.Add(time.Minute)
					_, err := file.Reload(now)
					failures = errors.Join(failures, err)
				}
				return failures
			}

			if way == "made anew" {
				must(os.Remove(written))
			}
			writer, err := os.Create(written)
			must(err)
			defer writer.Close()
			_, err = writer.WriteString("new")
			must(errors.Join(err, os.WriteFile(written+".log", nil, 0o600)))
			if err := watch(); *file.Current() != "old" || !file.Failing() || err == nil || strings.Count(err.Error(), "still open") != 1 {
				t.Fatalf("%q is in use, and the errors are %v", *file.Current(), err)
			}

			if way == "replaced meanwhile" {
				must(errors.Join(os.WriteFile(written+".new", []byte("new and whole"), 0o600), os.Rename(written+".new", written)))
			} else {
				_, err = writer.WriteString(" and whole")
				must(errors.Join(err, writer.Close()))
			}
			if must(watch()); *file.Current() != "new and whole" || file.Failing() {
				t.Errorf("%q is in use", *file.Current())
			}
		})
	}
}
