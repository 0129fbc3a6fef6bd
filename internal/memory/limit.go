package memory

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	// MinBudget is the least budget that leaves room for ordinary work.
	MinBudget = 1 << 20

	budgetWithoutLimit = 2 << 30
	// idleBytes covers the program, the runtime and the queues of an idle daemon.
	idleBytes = 32 << 20
	// noLimit is below the huge figure by which cgroup v1 says that there is no limit.
	noLimit = 1 << 60
)

// DefaultBudget derives the budget from the process's cgroup. root is the file system's root.
func DefaultBudget(root fs.FS) int64 {
	if limit := cgroupLimit(root); limit < noLimit {
		return BudgetWithin(limit)
	}
	return budgetWithoutLimit
}

// BudgetWithin returns the budget for a process that is killed past limit.
// Half is left for garbage that awaits collection and for errors in the estimates.
func BudgetWithin(limit int64) int64 { return max((limit-idleBytes)/2, 4*MinBudget) }

// cgroupLimit returns the least memory limit of the process's cgroup and its parents, under v1 or v2.
func cgroupLimit(root fs.FS) int64 {
	least := int64(noLimit)
	membership, _ := fs.ReadFile(root, "proc/self/cgroup") // Absent outside Linux.
	for line := range strings.Lines(string(membership)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		// A container may see its own group at the mount's top, whatever its path is said to be.
		for group = path.Join("/", group); ; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				least = min(least, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return least
}
