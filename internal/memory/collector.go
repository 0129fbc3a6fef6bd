package memory

import (
	"os"
	"runtime/debug"
)

// Go lets garbage grow to a percentage of the live heap. Typical calls leave so little alive that collecting would take
// a fifth of their time, and large ones so much that a high percentage would break their allowance. So the percentage
// is low, and a ballast adds a fixed amount. The ballast is never touched, and so is never resident.
const (
	garbagePercent = 33
	ballastBytes   = 40 << 20
)

var ballast []byte

// TuneCollector makes the garbage collector keep the heap near the budget. GOGC and GOMEMLIMIT take precedence.
func TuneCollector(budget int64) {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, ballastBytes)
		debug.SetGCPercent(garbagePercent)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget + budget/2 + idleBytes/2 + int64(len(ballast)))
	}
}
