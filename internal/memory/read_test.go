package memory_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/merge-arbiter/arbiterd/internal/memory"
)

func TestReadAllPaysForWhatItHolds(t *testing.T) {
	const limit = 1 << 20
	text := func(n int) io.Reader { return strings.NewReader(strings.Repeat("x", n)) }
	for name, c := range map[string]struct {
		source       io.Reader
		size, budget int64
		read, most   int
		err          error
	}{
		"a known size":          {text(1000), 1000, 4 * limit, 1000, 1001, nil},
		"an empty body":         {text(0), 0, 4 * limit, 0, 1, nil},
		"exactly the limit":     {text(limit), -1, 4 * limit, limit, limit + 1, nil},
		"one byte more":         {text(limit + 1), -1, 4 * limit, limit + 1, limit + 1, memory.ErrTooLong},
		"announced as too long": {text(0), limit + 1, 4 * limit, 0, 0, memory.ErrTooLong},
		"announced, never sent": {iotest.ErrReader(io.ErrUnexpectedEOF), limit, 4 * limit, 0, 128 << 10, io.ErrUnexpectedEOF},
		"beyond the budget":     {text(limit), limit, limit / 2, 128 << 10, 128 << 10, memory.ErrNeverFits},
	} {
		budget := memory.NewBudget(c.budget)
		data, err := memory.ReadAll(budget.Lease(), c.source, c.size, limit)
		if !errors.Is(err, c.err) || len(data) != c.read || cap(data) > c.most || budget.Reserved() != int64(cap(data)) {
			t.Errorf("%s: read %d bytes into %d and reserved %d: %v", name, len(data), cap(data), budget.Reserved(), err)
		}
	}
}
