// Package world is the simulation's ground truth. It draws tasks, plays their branches, and knows which
// values are wrong. It imports nothing of the project, so that a mistake in the rules cannot hide itself here.
package world

import (
	"math/rand/v2"
	"strconv"
)

// Task is a graph, and what will go wrong in it.
type Task struct {
	// Nodes are upstream first. The last one's value is the task's result.
	Nodes     []Node
	MaxFaults int
	// Exploring branches call their tools in any order.
	Exploring bool
	// AskAtEachNode is false if the orchestrator runs the whole graph before it asks about the last node.
	AskAtEachNode bool
	// Healthy means that nothing goes wrong, so that any refusal is a false alarm.
	Healthy bool

	// unbounded lifts the limit of MaxFaults faulty samples among a node's seats.
	unbounded bool
	// faultyLanes takes the place of that limit in a task with drafts. Only these lanes may have faults.
	faultyLanes []int
	seed        uint64
}

// Node is one step of a task.
type Node struct {
	ID   string
	Deps []int
	// Width is the number of branches planned.
	Width int
	// Cost is the price of one branch.
	Cost int
	// SharesStore is false if the branches touch only private state.
	SharesStore bool
	// Draft means that no two branches give the same text, and that each consumer gets one of them.
	Draft bool

	incident incident
	// These are chances, for each branch.
	faultRate, dissentRate float64
}

const lastStepCost = 10

// dice is a stream of draws that depends on its two keys alone.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) chance(p float64) bool { return d.Float64() < p }

// between includes both ends.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

// graph lists each node's dependencies.
type graph [][]int

func randomGraph(d dice) graph {
	switch d.IntN(4) {
	case 0:
		return chain(d.between(3, 12))
	case 1:
		return diamonds(d.between(1, 4))
	case 2:
		return fanIn(d.between(4, 16))
	default:
		return searchTree(d, 8, 5)
	}
}

func chain(length int) graph {
	g := graph{nil}
	for above := range length - 1 {
		g = append(g, []int{above})
	}
	return g
}

func diamonds(count int) graph {
	g := graph{nil}
	for range count {
		top := len(g) - 1
		g = append(g, []int{top}, []int{top}, []int{top + 1, top + 2})
	}
	return g
}

func fanIn(width int) graph {
	g := make(graph, width+1)
	for source := range width {
		g[width] = append(g[width], source)
	}
	return g
}

// searchTree is a beam search: each node expands one of the level above, and a last node chooses among the leaves.
func searchTree(d dice, width, depth int) graph {
	g, above := graph{nil}, []int{0}
	for range depth {
		level := make([]int, width)
		for i := range level {
			level[i] = len(g)
			g = append(g, []int{above[d.IntN(len(above))]})
		}
		above = level
	}
	return append(g, above)
}

// healthyTask has 2f+1 branches at each node, and nothing wrong.
func healthyTask(d dice, g graph, maxFaults int) *Task {
	t := &Task{MaxFaults: maxFaults, Exploring: d.chance(0.5), AskAtEachNode: d.chance(0.5), seed: d.Uint64()}
	t.Nodes = make([]Node, len(g))
	for i, deps := range g {
		t.Nodes[i] = Node{ID: "n" + strconv.Itoa(i), Deps: deps, Width: t.FullWidth(), Cost: 1, SharesStore: d.chance(0.5)}
	}
	t.Nodes[t.Last()].Cost = lastStepCost
	return t
}

// FullWidth returns 2f+1.
func (t *Task) FullWidth() int { return 2*t.MaxFaults + 1 }

// Last returns the index of the last node.
func (t *Task) Last() int { return len(t.Nodes) - 1 }
