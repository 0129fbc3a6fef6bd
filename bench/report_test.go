package main

import (
	"strings"
	"testing"
)

func TestAMissedGoalFailsTheRun(t *testing.T) {
	var b bench
	b.report("fast enough", "", 0.8, atLeast(0.8))
	b.report("small enough", "", 12, atMost(12))
	if err := b.verdict(); err != nil {
		t.Fatal(err)
	}
	b.report("too slow", "", 0.79, atLeast(0.8))
	b.report("too large", "", 12.1, atMost(12))
	if err := b.verdict(); err == nil || !strings.HasSuffix(err.Error(), ":\n- too slow\n- too large") {
		t.Errorf("got %v", err)
	}
}
