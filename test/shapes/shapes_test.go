package shapes

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

var (
	only = flag.String("shape", "", "the shape that TestOneShape applies")
	size = flag.Int("size", 0, "its size")
)

// Work is counted as the statements that the rules execute, by a build with coverage counters. That takes in every
// loop, with no clock and nothing added to the rules. What libraries do for them shows in the bytes allocated.
const (
	// A statement takes a nanosecond or two, so this is well inside a second, and a second for each megabyte.
	statementsPerAllowance = 150e6
	// Most of it is garbage at once, so this bounds the collector's work. What stays is bounded by heldPerAllowance.
	allocatedPerAllowance = 256 << 20
	heldPerAllowance      = 48 << 20
)

func TestWorkIsBoundedByTheSizeOfTheEvidence(t *testing.T) {
	counting := filepath.Join(t.TempDir(), "counting.test")
	rules := "../../internal/arbiter,../../internal/validate,../../internal/evidence/...,../../internal/match,../../internal/bitset"
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-covermode=atomic", "-coverpkg", rules, "-o", counting).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, shape := range All {
		t.Run(shape.Name, func(t *testing.T) {
			t.Parallel()
			c := measure(t, counting, shape)
			t.Logf("%+v", c)
			allowance := 1 + c.sent/1e6
			if c.statements > statementsPerAllowance*allowance || c.allocated > allocatedPerAllowance*allowance || c.held > heldPerAllowance*allowance {
				t.Errorf("it costs more than its allowance of %.1f: %+v", allowance, c)
			}
			if c.held > c.footprint {
				t.Errorf("the session holds more memory than it reports to the budget: %+v", c)
			}
		})
	}
}

type cost struct{ sent, statements, allocated, held, footprint float64 }

func measure(t *testing.T, counting string, shape Shape) (c cost) {
	profile := filepath.Join(t.TempDir(), "profile")
	out, err := exec.Command(counting, "-test.run=TestOneShape", "-test.coverprofile", profile, "-shape", shape.Name, "-size", strconv.Itoa(shape.Size)).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := fmt.Fscan(bytes.NewReader(out), &c.sent, &c.allocated, &c.held, &c.footprint); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	blocks, err := os.ReadFile(profile)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(blocks)), "\n")[1:] {
		var place string
		var statements, times float64
		if _, err := fmt.Sscan(line, &place, &statements, &times); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		c.statements += statements * times
	}
	if c.statements < float64(shape.Size) {
		t.Fatalf("the counters missed the work: %+v", c)
	}
	return c
}

// TestOneShape is what the counting build runs.
func TestOneShape(t *testing.T) {
	i := slices.IndexFunc(All, func(shape Shape) bool { return shape.Name == *only })
	if i < 0 {
		t.Skip("it needs -shape and -size")
	}
	rules, err := arbiter.New(nil, evidence.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := proto.Marshal(All[i].Build(*size))
	if err != nil {
		t.Fatal(err)
	}
	before := memory()
	session, msg := rules.NewSession(), &Message{}
	if err := proto.Unmarshal(encoded, msg); err != nil {
		t.Fatal(err)
	}
	decisions, err := session.Apply(t.Context(), msg)
	if err != nil || len(decisions) == 0 || len(decisions) < len(msg.Decide) {
		t.Fatalf("%d decisions: %v", len(decisions), err)
	}
	after := memory()
	fmt.Println(len(encoded), after.TotalAlloc-before.TotalAlloc, int64(after.HeapAlloc-before.HeapAlloc), session.Footprint())
	runtime.KeepAlive(encoded)
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}
