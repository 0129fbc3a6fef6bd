package memory_test

import (
	"errors"
	"testing"
	"testing/fstest"

	"github.com/merge-arbiter/arbiterd/internal/memory"
)

func TestHeavyWorkLeavesRoomForLightWorkAndForWorkInProgress(t *testing.T) {
	const mib = 1 << 20
	budget := memory.NewBudget(16 * mib)
	stream, heavy, light := budget.Lease(), budget.Lease(), budget.Lease()
	want := func(got, want error, reserved int64) {
		t.Helper()
		if !errors.Is(got, want) || budget.Reserved() != reserved {
			t.Fatalf("got %v with %d reserved; want %v with %d", got, budget.Reserved(), want, reserved)
		}
	}
	want(stream.Grow(12*mib+1), memory.ErrNeverFits, 0)
	want(stream.Grow(12*mib), nil, 12*mib)
	want(heavy.Grow(mib), memory.ErrBusy, 12*mib)
	want(light.Grow(mib/2), nil, 12*mib+mib/2)
	want(budget.Lease().Grow(mib/2), nil, 13*mib)
	want(budget.Lease().Grow(1), memory.ErrBusy, 13*mib)
	stream.Promote()
	want(stream.Grow(3*mib), nil, 16*mib)
	want(stream.Grow(1), memory.ErrBusy, 16*mib)
	stream.Shrink(5 * mib)
	want(heavy.Grow(mib), nil, 12*mib)
	stream.Set(20 * mib)
	want(budget.Lease().Grow(1), memory.ErrBusy, 22*mib)
	stream.Release()
	want(heavy.Grow(mib), nil, 3*mib)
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
