package world

import (
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"time"
)

// The tools that a diligent branch calls.
const (
	LookupTool = "lookup"
	VerifyTool = "verify"
)

// Branch is one attempt, as a truthful orchestrator sees it. Whether it is wrong does not show.
type Branch struct {
	ID     string
	Value  string // empty if it crashed
	Sample string
	Parent string
	Calls  []Call
	// Inputs holds the value consumed from each of the node's Deps.
	Inputs      []string
	Read, Write *Access
	Latency     time.Duration
	Crashed     bool
	// Straggles means that it reports well after the rest of its wave.
	Straggles bool

	faulty bool
}

// Call is a tool call and its result.
type Call struct{ Tool, Result string }

// Access is a read or write of the shared store.
type Access struct {
	Key          string
	Sequence     uint64
	Irreversible bool
}

// World is one playing of a task. The nth branch of a node gets the same draws in every playing.
type World struct {
	task  *Task
	nodes []nodeState
	right map[string]bool
	// drafts holds, by key, the writes that left a wrong draft in the store.
	drafts map[string]*Access
	clock  uint64
}

type nodeState struct {
	launched, waves int
	faultySeats     []*Branch
}

// New starts a playing of the task.
func New(task *Task) *World {
	return &World{task: task, nodes: make([]nodeState, len(task.Nodes)), right: map[string]bool{}, drafts: map[string]*Access{}}
}

// Right reports whether a value came from sound work on right inputs. A node may have several.
func (w *World) Right(value string) bool { return w.right[value] }

// Launched returns how many branches a node has run.
func (w *World) Launched(node int) int { return w.nodes[node].launched }

// Tick advances the run's clock.
func (w *World) Tick() uint64 {
	w.clock++
	return w.clock
}

// Restore undoes the draft at a key, and reports whether that could be done.
func (w *World) Restore(key string) bool {
	if draft := w.drafts[key]; draft != nil && draft.Irreversible {
		return false
	}
	delete(w.drafts, key)
	return true
}

// Discard frees the seats of some of a node's branches, so that new faulty ones may take them.
func (w *World) Discard(node int, ids []string) {
	state := &w.nodes[node]
	state.faultySeats = slices.DeleteFunc(state.faultySeats, func(b *Branch) bool { return slices.Contains(ids, b.ID) })
}

// Restart frees every seat and empties the store. Branches after it get new draws.
func (w *World) Restart() {
	clear(w.drafts)
	for i := range w.nodes {
		w.nodes[i].faultySeats = nil
	}
}

// Launch runs a wave of branches at a node. Values holds the value to consume for each node upstream.
func (w *World) Launch(node, size int, values []string) []*Branch {
	state, n := &w.nodes[node], &w.task.Nodes[node]
	inputs := make([]string, len(n.Deps))
	for i, dep := range n.Deps {
		inputs[i] = values[dep]
	}
	parent := hashOf(append([]string{n.ID}, inputs...)...)
	const waveStream = 1 << 31
	fates := n.incident.fates(w.dice(node, waveStream+state.waves), state.waves, size, w.task.MaxFaults)
	state.waves++

	wave := make([]*Branch, size)
	for i, fate := range fates {
		id := n.ID + "." + strconv.Itoa(state.launched)
		b := &Branch{ID: id, Sample: id, Parent: parent, Inputs: inputs, Crashed: fate.crashes, Straggles: fate.straggles}
		w.play(b, node, fate, w.dice(node, state.launched))
		if fate.replays {
			b.Value, b.Sample, b.faulty = wave[0].Value, wave[0].Sample, wave[0].faulty
		}
		if b.faulty {
			state.faultySeats = append(state.faultySeats, b)
		}
		wave[i] = b
		state.launched++
	}
	return wave
}

func (w *World) dice(node, stream int) dice {
	return newDice(w.task.seed, uint64(node)<<32|uint64(stream))
}

func (w *World) play(b *Branch, node int, fate fate, d dice) {
	n := &w.task.Nodes[node]
	tempted := d.chance(n.faultRate) || fate.faulty || fate.drafts
	b.faulty = tempted && w.roomForFault(node)
	// A draft's writer holds it as its answer, so where the bound has no room for that, it must not vote.
	b.Crashed = b.Crashed || fate.drafts && !b.faulty

	if fate.stale {
		b.Parent = hashOf(b.Parent, "stale")
	}
	b.Calls = []Call{{LookupTool, "result" + fate.lookup}, {VerifyTool, "passed"}}
	if b.faulty && fate.skipsCall {
		b.Calls = b.Calls[:1]
	}
	if d.chance(0.5) && w.task.Exploring {
		slices.Reverse(b.Calls)
	}
	sawDraft := n.SharesStore && w.useStore(b, "notes/"+n.ID, fate)

	b.Latency = time.Duration(float64(time.Second) * math.Exp(0.25*d.NormFloat64()))
	if b.Straggles {
		b.Latency *= 10
	} else if b.faulty && fate.hurries {
		b.Latency /= 2
	}

	switch {
	case b.Crashed:
	case b.faulty || fate.stale || fate.misled || sawDraft:
		// Whatever misleads them, wrong branches agree: that is the worst case for a vote.
		b.Value = hashOf(b.Parent, "wrong")
	default:
		answer := "usual"
		if d.chance(n.dissentRate) {
			answer = "other" + strconv.Itoa(d.IntN(2))
		}
		b.Value = hashOf(b.Parent, answer)
		w.right[b.Value] = !slices.ContainsFunc(b.Inputs, func(input string) bool { return !w.right[input] })
	}
}

func (w *World) roomForFault(node int) bool {
	samples := map[string]bool{}
	for _, b := range w.nodes[node].faultySeats {
		samples[b.Sample] = true
	}
	return w.task.unbounded || len(samples) < w.task.MaxFaults
}

// useStore reads the node's notes, then writes a draft over them or to a key of the branch's own.
func (w *World) useStore(b *Branch, notes string, fate fate) (sawDraft bool) {
	b.Read, sawDraft = &Access{Key: notes, Sequence: w.Tick()}, w.drafts[notes] != nil
	b.Write = &Access{Key: b.ID, Sequence: w.Tick(), Irreversible: fate.irreversibly}
	if fate.drafts {
		b.Write.Key, w.drafts[notes] = notes, b.Write
	}
	return sawDraft
}

func digest(parts ...string) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		h.Write([]byte(part))
		h.Write([]byte{0})
	}
	return h.Sum64()
}

func hashOf(parts ...string) string { return strconv.FormatUint(digest(parts...), 36) }
