package world

import (
	"hash/fnv"
	"maps"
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
	// Inputs holds the value consumed from each of the node's Deps, and Drafts the branch's id where that is a draft.
	Inputs, Drafts []string
	Read, Write    *Access
	Latency        time.Duration
	Crashed        bool
	// Straggles means that it reports well after the rest of its wave.
	Straggles bool

	faulty bool
	texts  []*Branch // the drafts that it consumed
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
	// scratch holds, by key, the writes that left a wrong note in the store.
	scratch map[string]*Access
	clock   uint64
}

type nodeState struct {
	launched, waves int
	seated          []*Branch
	// lanes has the seated branches that kept to their lanes. A restart forgets them, and the first wave.
	lanes     map[int]*Branch
	firstWave []*Branch
}

// New starts a playing of the task.
func New(task *Task) *World {
	return &World{task: task, nodes: make([]nodeState, len(task.Nodes)), right: map[string]bool{}, scratch: map[string]*Access{}}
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

// Restore undoes the wrong note at a key, and reports whether that could be done.
func (w *World) Restore(key string) bool {
	if note := w.scratch[key]; note != nil && note.Irreversible {
		return false
	}
	delete(w.scratch, key)
	return true
}

// Discard frees the seats of some of a node's branches, so that new faulty ones may take them.
func (w *World) Discard(node int, ids []string) {
	state := &w.nodes[node]
	state.seated = slices.DeleteFunc(state.seated, func(b *Branch) bool { return slices.Contains(ids, b.ID) })
	maps.DeleteFunc(state.lanes, func(_ int, b *Branch) bool { return slices.Contains(ids, b.ID) })
}

// Restart frees every seat and empties the store. Branches after it get new draws.
func (w *World) Restart() {
	clear(w.scratch)
	for i := range w.nodes {
		w.nodes[i] = nodeState{launched: w.nodes[i].launched, waves: w.nodes[i].waves}
	}
}

// Launch runs a wave of branches at a node. Values holds the value to consume for each voted node upstream.
func (w *World) Launch(node, size int, values []string) []*Branch {
	return w.LaunchIn(node, w.FreeLanes(node, size), values)
}

// LaunchIn runs one branch in each of the lanes.
func (w *World) LaunchIn(node int, lanes []int, values []string) []*Branch {
	state, n := &w.nodes[node], &w.task.Nodes[node]
	const waveStream = 1 << 31
	fates := n.incident.fates(w.dice(node, waveStream+state.waves), state.waves, len(lanes), w.task.MaxFaults)
	state.waves++

	wave := make([]*Branch, len(lanes))
	if state.firstWave == nil {
		state.firstWave, state.lanes = wave, map[int]*Branch{}
	}
	for i, fate := range fates {
		id := n.ID + "." + strconv.Itoa(state.launched)
		b := &Branch{ID: id, Sample: id, Crashed: fate.crashes, Straggles: fate.straggles}
		ownLane := w.consume(b, node, lanes[i], values)
		if ownLane {
			state.lanes[lanes[i]] = b
		}
		mayFail := w.roomForFault(node)
		if w.task.faultyLanes != nil {
			mayFail = ownLane && slices.Contains(w.task.faultyLanes, lanes[i])
		}
		w.play(b, node, fate, mayFail, w.dice(node, state.launched))
		if fate.replays {
			b.Value, b.Sample, b.faulty = wave[0].Value, wave[0].Sample, wave[0].faulty
		}
		wave[i], state.seated = b, append(state.seated, b)
		state.launched++
	}
	return wave
}

func (w *World) dice(node, stream int) dice {
	return newDice(w.task.seed, uint64(node)<<32|uint64(stream))
}

func (w *World) play(b *Branch, node int, fate fate, mayFail bool, d dice) {
	n := &w.task.Nodes[node]
	tempted := d.chance(n.faultRate) || fate.faulty || fate.scribbles
	b.faulty = tempted && mayFail
	// A wrong note's writer holds it as its answer, so where the bound has no room for that, it must not vote.
	b.Crashed = b.Crashed || fate.scribbles && !b.faulty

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
	sawScratch := n.SharesStore && w.useStore(b, "notes/"+n.ID, fate)

	b.Latency = time.Duration(float64(time.Second) * math.Exp(0.25*d.NormFloat64()))
	if b.Straggles {
		b.Latency *= 10
	} else if b.faulty && fate.hurries {
		b.Latency /= 2
	}

	rightInputs := !slices.ContainsFunc(b.Inputs, func(input string) bool { return !w.right[input] })
	misread := slices.ContainsFunc(b.texts, func(text *Branch) bool { return !w.right[text.Value] })
	switch {
	case b.Crashed:
	case n.Draft:
		b.Value = hashOf(b.ID, "text")
		w.right[b.Value] = !b.faulty && rightInputs
	case b.faulty || misread || fate.stale || fate.misled || sawScratch:
		// Whatever misleads them, wrong branches agree: that is the worst case for a vote.
		b.Value = hashOf(b.Parent, "wrong")
	default:
		answer := "usual"
		if d.chance(n.dissentRate) {
			answer = "other" + strconv.Itoa(d.IntN(2))
		}
		b.Value = hashOf(b.Parent, answer)
		w.right[b.Value] = rightInputs
	}
}

func (w *World) roomForFault(node int) bool {
	samples := map[string]bool{}
	for _, b := range w.nodes[node].seated {
		if b.faulty {
			samples[b.Sample] = true
		}
	}
	return w.task.unbounded || len(samples) < w.task.MaxFaults
}

// useStore reads the node's notes, then writes a wrong one over them or to a key of the branch's own.
func (w *World) useStore(b *Branch, notes string, fate fate) (sawScratch bool) {
	b.Read, sawScratch = &Access{Key: notes, Sequence: w.Tick()}, w.scratch[notes] != nil
	b.Write = &Access{Key: b.ID, Sequence: w.Tick(), Irreversible: fate.irreversibly}
	if fate.scribbles {
		b.Write.Key, w.scratch[notes] = notes, b.Write
	}
	return sawScratch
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
