package simulate_test

import (
	"context"
	"errors"
	"go/build"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func simulation(t *testing.T, runs int, seed uint64) simulate.Simulation {
	t.Helper()
	rules, err := arbiter.New(nil, evidence.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return simulate.Simulation{Runs: runs, Seed: seed, Open: func() simulate.Stream { return rules.NewSession() }}
}

func play(t *testing.T, runs int, seed uint64) map[string]simulate.Row {
	t.Helper()
	rows, err := simulation(t, runs, seed).Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]simulate.Row{}
	for _, row := range rows {
		byName[row.Arbiter.Scenario] = row
	}
	return byName
}

func TestScenarios(t *testing.T) {
	rows := play(t, 40, 1)
	for _, name := range []string{"thin-ancestor", "cache-fill", "stale-checkpoint", "cached-samples", "scratch-write", "fast-skipper", "mixed", "thin-draft", "cached-draft"} {
		row := rows[name]
		if row.Majority.WrongCommits == 0 || row.Arbiter.WrongCommits+row.Restart.WrongCommits > 0 {
			t.Errorf("%s must fool the majority alone: %+v", name, row)
		}
		if row.Arbiter.Commits < row.Arbiter.Runs*3/4 || row.Arbiter.ExtraBranches*2 > row.Restart.ExtraBranches {
			t.Errorf("%s: repairs must mostly succeed, and cost much less than restarts: %+v", name, row)
		}
	}
	for _, name := range []string{"healthy", "healthy-lanes", "faulty-lanes"} {
		if row := rows[name]; row.Arbiter.Commits != 40 || row.Arbiter.Branches != row.Majority.Branches {
			t.Errorf("%s must commit with no extra branch: %+v", name, row)
		}
	}
	for _, name := range []string{"too-many-faults", "shared-poison"} {
		if score := rows[name].Arbiter; score.WithinBound || score.WrongCommits == 0 {
			t.Errorf("%s must show where the promise ends: %+v", name, score)
		}
	}
}

func TestTheSeedAloneSettlesTheScores(t *testing.T) {
	first := play(t, 3, 7)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if !reflect.DeepEqual(first, play(t, 3, 7)) {
		t.Error("one seed gave two results")
	}
	if reflect.DeepEqual(first, play(t, 3, 8)) {
		t.Error("two seeds gave one result")
	}
}

func TestAKeyThatCannotBeRestoredEndsInEscalate(t *testing.T) {
	// In this task a reversible note is read, and then overwritten for good.
	if score := play(t, 1, 8566060727573257133)["mixed"].Arbiter; score.Escalations != 1 {
		t.Errorf("got %+v", score)
	}
}

// credulous commits any candidate.
type credulous struct{ simulate.Stream }

func (c credulous) Apply(ctx context.Context, message *pb.ArbitrateStreamRequest) ([]*pb.Decision, error) {
	decisions, err := c.Stream.Apply(ctx, message)
	for _, decision := range decisions {
		if decision.Candidate != "" {
			decision.Verdict, decision.Value = pb.Verdict_VERDICT_COMMIT, decision.Candidate
		}
	}
	return decisions, err
}

func TestABreachComesWithASeedThatRepeatsIt(t *testing.T) {
	breachOf := func(runs int, seed uint64) *simulate.Breach {
		s := simulation(t, runs, seed)
		open := s.Open
		s.Open = func() simulate.Stream { return credulous{open()} }
		_, err := s.Run(t.Context())
		breach, ok := errors.AsType[*simulate.Breach](err)
		if !ok {
			t.Fatalf("got %v, want a breach", err)
		}
		return breach
	}
	first := breachOf(30, 1)
	if !strings.Contains(first.What, "wrong value") || len(first.Request.Branches) == 0 {
		t.Errorf("got %v with %v", first, first.Request)
	}
	if again := breachOf(1, first.Seed); again.Error() != first.Error() {
		t.Errorf("got %v, want %v", again, first)
	}
}

func TestTheTruthSharesNoCodeWithTheRules(t *testing.T) {
	world, err := build.ImportDir("world", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range world.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("the world imports %s", path)
		}
	}
}
