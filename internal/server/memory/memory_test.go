package memory_test

import (
	"errors"
	"testing"
	"testing/fstest"

	"github.com/merge-arbiter/arbiterd/internal/server/memory"
)

func TestTheLastQuarterIsForWorkInProgress(t *testing.T) {
	budget := memory.NewBudget(100)
	stream, call := budget.Lease(), budget.Lease()
	want := func(got, want error, reserved int64) {
		t.Helper()
		if !errors.Is(got, want) || budget.Reserved() != reserved {
			t.Fatalf("got %v with %d reserved; want %v with %d", got, budget.Reserved(), want, reserved)
		}
	}
	want(stream.Grow(76), memory.ErrNeverFits, 0)
	want(stream.Grow(75), nil, 75)
	want(call.Grow(1), memory.ErrBusy, 75)
	stream.Promote()
	want(stream.Grow(25), nil, 100)
	want(stream.Grow(1), memory.ErrNeverFits, 100)
	stream.Shrink(30)
	want(call.Grow(5), nil, 75)
	stream.Set(200)
	want(call.Grow(1), memory.ErrBusy, 205)
	stream.Release()
	want(call.Grow(1), nil, 6)
}

func TestTheDefaultBudgetFollowsTheCgroup(t *testing.T) {
	const limit, derived, unlimited = "268435456\n", 112 << 20, 2 << 30
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no cgroups":      {nil, unlimited},
		"v2 container":    {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": limit}, derived},
		"v2 unlimited":    {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, unlimited},
		"v2 parent":       {map[string]string{"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "999999999\n", "sys/fs/cgroup/a/memory.max": limit}, derived},
		"v1 container":    {map[string]string{"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/1\n0::/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": limit}, derived},
		"v1 unlimited":    {map[string]string{"proc/self/cgroup": "4:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n"}, unlimited},
		"a tiny v2 limit": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "33554432\n"}, 4 << 20},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := memory.DefaultBudget(root); got != c.want {
			t.Errorf("%s: got %d; want %d", name, got, c.want)
		}
	}
}
