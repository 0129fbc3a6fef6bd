// Package simulate plays task graphs with a known truth through three gates, and counts what each commits and spends.
// docs/evaluation.md gives the method.
package simulate

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate/world"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Stream is one session with the rules.
type Stream interface {
	Apply(context.Context, *pb.ArbitrateStreamRequest) ([]*pb.Decision, error)
}

// Simulation says what to play. Its scores depend on Runs and Seed alone.
type Simulation struct {
	// Runs is the number of tasks in each scenario.
	Runs int
	Seed uint64
	// Open starts a stream, and is called concurrently.
	Open func() Stream
	// Progress, if set, hears how many tasks have been played.
	Progress func(done, total int)
}

// Breach is a promise that the arbiter broke.
type Breach struct {
	Scenario string
	// Seed plays the task as a simulation's first.
	Seed uint64
	What string
	// Request holds the evidence at that moment.
	Request *pb.ArbitrateRequest
}

func (b *Breach) Error() string {
	return fmt.Sprintf("scenario %s, seed %d: %s", b.Scenario, b.Seed, b.What)
}

// Run returns a row for each scenario. It stops at the first task with a *Breach.
func (s Simulation) Run(ctx context.Context) ([]Row, error) {
	const batchSize = 1000
	scenarios := world.Scenarios()
	rows := make([]Row, len(scenarios))
	for i, scenario := range scenarios {
		rows[i] = newRow(scenario)
		for done := 0; done < s.Runs; {
			batch := s.playBatch(ctx, scenario, done, min(batchSize, s.Runs-done))
			for _, result := range batch {
				if result.err != nil {
					return nil, result.err
				}
				rows[i].add(result.task, result.outcomes)
			}
			if done += len(batch); s.Progress != nil {
				s.Progress(i*s.Runs+done, len(scenarios)*s.Runs)
			}
		}
	}
	return rows, nil
}

type result struct {
	task     *world.Task
	outcomes [len(gates)]outcome
	err      error
}

func (s Simulation) playBatch(ctx context.Context, scenario world.Scenario, first, size int) []result {
	// A large odd stride keeps the tasks of neighbouring seeds apart, and leaves the first task its seed.
	const stride = 0x9e3779b97f4a7c15
	results := make([]result, size)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < size; i = int(taken.Add(1)) - 1 {
				results[i] = s.play(ctx, scenario, s.Seed+uint64(first+i)*stride)
			}
		})
	}
	workers.Wait()
	return results
}

func (s Simulation) play(ctx context.Context, scenario world.Scenario, seed uint64) result {
	r := result{task: scenario.Task(seed)}
	for i, gate := range gates {
		p := &playing{
			task: r.task, world: world.New(r.task), values: make([]string, len(r.task.Nodes)),
			open: s.Open, withinBound: scenario.WithinBound,
		}
		value, err := gate.play(p, ctx)
		if breach, ok := errors.AsType[*Breach](err); ok {
			breach.Scenario, breach.Seed = scenario.Name, seed
			return result{err: breach}
		} else if err != nil {
			return result{err: fmt.Errorf("scenario %s, seed %d: %w", scenario.Name, seed, err)}
		}
		r.outcomes[i] = p.outcome(value)
	}
	return r
}
