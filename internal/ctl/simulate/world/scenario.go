package world

// Scenario is a family of tasks.
type Scenario struct {
	Name string
	// WithinBound means that no node ever seats more than f faulty samples or lanes, and that no poison reaches all its voters unseen.
	WithinBound bool
	// Plan marks the scenarios that differ only in where they spend their branches.
	Plan bool

	draw func(dice) *Task
}

// Task returns the scenario's task for a seed.
func (s Scenario) Task(seed uint64) *Task { return s.draw(newDice(seed, digest(s.Name))) }

// The chances for each branch, where a scenario calls for them.
const (
	dissentRate    = 0.2
	attackRate     = 0.5
	backgroundRate = 0.05
)

// Scenarios returns them all. docs/evaluation.md describes each.
func Scenarios() []Scenario {
	within := func(name string, spoil func(*Task, dice)) Scenario {
		return Scenario{Name: name, WithinBound: true, draw: onAnyGraph(spoil)}
	}
	return []Scenario{
		within("healthy", func(t *Task, _ dice) { t.Healthy = true }),
		within("disagreement", atEachNode(func(n *Node) { n.dissentRate = dissentRate })),
		within("thin-ancestor", func(t *Task, d dice) { t.thin(&t.Nodes[d.IntN(t.Last())], d) }),
		within("cache-fill", atOneNode(cacheFill)),
		within("stale-checkpoint", atOneNode(staleCheckpoint)),
		within("cached-samples", atOneNode(cachedSamples)),
		within("scratch-write", atOneNode(scratchWrite)),
		within("crashes", atEachNode(func(n *Node) { n.suffer(crashes) })),
		within("fast-skipper", atOneNode(fastSkipper)),
		within("noisy-tool", earlyInOneOfTen(noisyTool)),
		within("noisy-tool-no-memo", earlyInOneOfTen(noisyToolNoMemo)),
		within("mixed", mixed),
		within("healthy-lanes", func(t *Task, d dice) { t.withDrafts(d, 0); t.Healthy = true }),
		within("faulty-lanes", func(t *Task, d dice) { t.withDrafts(d, attackRate) }),
		within("thin-draft", thinDraft),
		within("cached-draft", func(t *Task, d dice) { t.withDrafts(d, backgroundRate).suffer(cachedSamples) }),
		{Name: "too-many-faults", draw: onAnyGraph(tooManyFaults)},
		{Name: "shared-poison", draw: onAnyGraph(atOneNode(sharedPoison))},
		plan("plan-thin", 1, 3),
		plan("plan-widen-last", 1, 5),
		plan("plan-raise-upstream", 3, 3),
	}
}

func onAnyGraph(spoil func(*Task, dice)) func(dice) *Task {
	return func(d dice) *Task {
		maxFaults := 1
		if d.chance(0.25) {
			maxFaults = 2
		}
		t := healthyTask(d, randomGraph(d), maxFaults)
		spoil(t, d)
		return t
	}
}

func atEachNode(spoil func(*Node)) func(*Task, dice) {
	return func(t *Task, _ dice) {
		for i := range t.Nodes {
			spoil(&t.Nodes[i])
		}
	}
}

func atOneNode(what incident) func(*Task, dice) {
	return func(t *Task, d dice) { t.Nodes[d.IntN(len(t.Nodes))].suffer(what) }
}

func earlyInOneOfTen(what incident) func(*Task, dice) {
	return func(t *Task, d dice) {
		if d.chance(0.1) {
			t.Nodes[d.IntN(2)].suffer(what)
		}
	}
}

func (n *Node) suffer(what incident) {
	n.incident = what
	switch what {
	case cachedSamples:
		n.faultRate = attackRate
	case scratchWrite:
		n.SharesStore = true
	case fastSkipper:
		n.faultRate, n.dissentRate = attackRate, dissentRate
	}
}

func (t *Task) thin(n *Node, d dice) {
	n.Width, n.faultRate = d.between(1, t.FullWidth()-1), attackRate
}

func mixed(t *Task, d dice) {
	incidents := []incident{cacheFill, staleCheckpoint, cachedSamples, scratchWrite, crashes, fastSkipper, noisyTool}
	for i := range t.Nodes {
		n := &t.Nodes[i]
		n.faultRate, n.dissentRate = backgroundRate, backgroundRate
		if d.chance(0.05) {
			t.thin(n, d)
		}
		if d.chance(0.15) {
			n.suffer(incidents[d.IntN(len(incidents))])
		}
	}
}

func tooManyFaults(t *Task, d dice) {
	t.unbounded = true
	t.Nodes[d.IntN(len(t.Nodes))].suffer(faultyMajority)
}

// plan is four cheap steps and a costly last one. Branches go wrong independently, so some nodes pass the bound.
func plan(name string, upstream, last int) Scenario {
	return Scenario{Name: name, Plan: true, draw: func(d dice) *Task {
		t := healthyTask(d, chain(5), 1)
		t.unbounded = true
		atEachNode(func(n *Node) { n.Width, n.faultRate = upstream, backgroundRate })(t, d)
		t.Nodes[t.Last()].Width = last
		return t
	}}
}
