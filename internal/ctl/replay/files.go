package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/server/decisionlog"
)

// File is an open log file.
type File struct {
	Name  string
	Input io.Reader
	start time.Time
}

// InOrder returns the files oldest first, as a shell lists rotated logs newest first.
func InOrder(files []File) ([]File, error) {
	for i := range files {
		if err := files[i].findStart(); err != nil {
			return nil, fmt.Errorf("%s: %w", files[i].Name, err)
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return a.start.Compare(b.start) })
	return files, nil
}

// findStart puts back what it reads, since the input may be a pipe.
func (f *File) findStart() error {
	var head bytes.Buffer
	reader := decisionlog.NewReader(io.TeeReader(f.Input, &head))
	f.Input = io.MultiReader(&head, f.Input)
	// A file can begin with a torn line, but not with many.
	for range 10 {
		record, err := reader.Next()
		if _, bad := errors.AsType[*decisionlog.LineError](err); bad {
			continue
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		f.start = record.Time
		break
	}
	return nil
}
