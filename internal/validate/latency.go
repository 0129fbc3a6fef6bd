package validate

import (
	"math"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The statistic is the difference in mean log latency between a lineage and the other branches
// of each node, pooled over nodes with the usual inverse-variance weights. It only ever makes a note.
const (
	lineageSteps = 8
	// leastSpread is the σ that is assumed when a few latencies happen to show less.
	leastSpread = 0.25
	// falseAlarms is the share of clean decisions that may be flagged, split among all lineages.
	falseAlarms = 0.01
	// leastSpeedup is what counts as materially faster.
	leastSpeedup = 1.3
	// These three bound the cost of one decision. The nearest ancestors are taken first.
	mostAncestors = 1024
	mostLineages  = 64
	mostTraced    = 1 << 20 // branches, inputs and edges, over all lineages
)

// LineageReach returns how many nodes, counting down from this one, may be owed a LatencyNote on its account. That is
// none unless its timed branches consumed different things, since only there does a lineage part from other branches.
func LineageReach(j *Judgement) uint8 {
	var first *evidence.Branch
	for _, b := range j.Node.Branches {
		if b.Msg.Latency == nil || !answered(b) {
			continue
		}
		if first == nil {
			first = b
		} else if !slices.Equal(b.Inputs, first.Inputs) {
			return lineageSteps + 1
		}
	}
	return 0
}

// LatencyNote returns LATENCY_ANOMALY if a lineage reaches an endorser and is faster than the branches beside it.
func LatencyNote(j *Judgement, g *Graph) *pb.Finding {
	if len(j.Count.Endorsers) == 0 {
		return nil
	}
	trace := lineage{graph: g}
	window := trace.upstream(j.Node)
	var starts []start
	size, candidates := 0, 0
	for _, node := range window {
		size += 1 + len(node.Deps) + len(node.Branches)
		for _, b := range node.Branches {
			size += len(b.Inputs)
		}
		// A draft's branches differ by design, so that says nothing of skipped work.
		if node != j.Node && !node.Draft() && disagree(g.Judged(node).Voters) {
			fast, values := fastStarts(node)
			starts, candidates = append(starts, fast...), candidates+values
		}
	}
	starts = starts[:min(len(starts), mostLineages, 1+mostTraced/size)]
	if g.Effort += size * (1 + len(starts)); len(starts) == 0 {
		return nil
	}

	slices.SortFunc(window, evidence.UpstreamFirst)
	var best start
	bestScore := math.Sqrt2 * math.Erfinv(1-2*falseAlarms/float64(candidates))
	for _, from := range starts {
		trace.follow(from, window)
		if score := trace.score(); score > bestScore && trace.includesAny(j.Count.Endorsers) {
			best, bestScore = from, score
		}
	}
	if best.node == nil {
		return nil
	}
	trace.follow(best, window)
	return latencyAnomaly(j.Node, best.node, &trace)
}

func disagree(voters []*evidence.Branch) bool {
	return slices.ContainsFunc(voters, func(b *evidence.Branch) bool { return b.ValueID != voters[0].ValueID })
}

// answered leaves out the branches whose latency is that of a crash, a timeout or a cancellation.
func answered(b *evidence.Branch) bool {
	return !b.Discarded && !b.Failed() && b.Value.Flaw == match.NoFlaw
}

// start is where a lineage begins: the branches of a node that hold one value.
type start struct {
	node    *evidence.Node
	valueID int
}

// fastStarts returns the node's lineages that are not already slower than the rest there, and counts them all.
func fastStarts(node *evidence.Node) (starts []start, values int) {
	byValue := make([]sample, node.Values())
	var all sample
	for _, b := range node.Branches {
		if answered(b) {
			all.add(b)
			byValue[b.ValueID].add(b)
		}
	}
	for _, b := range node.Branches {
		if own := &byValue[b.ValueID]; answered(b) && own.branches > 0 {
			own.branches = 0 // each value once, in an order that arrival has no part in
			values++
			if own.timed == 0 || own.timed == all.timed || own.mean() < all.mean() {
				starts = append(starts, start{node, b.ValueID})
			}
		}
	}
	return starts, values
}

// sample is the log latencies of some branches.
type sample struct {
	branches     int
	timed        float64
	sum, squares float64
}

func (s *sample) add(b *evidence.Branch) {
	s.branches++
	if seconds := float64(b.Msg.Latency.GetSeconds()) + float64(b.Msg.Latency.GetNanos())/1e9; seconds > 0 {
		log := math.Log(seconds)
		s.timed++
		s.sum += log
		s.squares += log * log
	}
}

func (s *sample) mean() float64 { return s.sum / s.timed }

// pool adds up the comparisons at several nodes.
type pool struct {
	gain, weight      float64 // gain/weight is how much lower the lineage's log latency is
	residual, freedom float64
}

func (p *pool) compare(inside, outside *sample) {
	if inside.timed == 0 || outside.timed == 0 {
		return
	}
	weight := inside.timed * outside.timed / (inside.timed + outside.timed)
	p.weight += weight
	p.gain += weight * (outside.mean() - inside.mean())
	p.residual += inside.squares - inside.sum*inside.mean() + outside.squares - outside.sum*outside.mean()
	p.freedom += inside.timed + outside.timed - 2
}

// score returns how many standard errors faster the lineage is, or 0 if it is not so consistently and materially.
func (l *lineage) score() float64 {
	p := l.pool
	if l.depths < 2 || l.slowerSomewhere || p.gain/p.weight < math.Log(leastSpeedup) {
		return 0
	}
	spread := leastSpread
	if p.freedom > 0 {
		spread = math.Sqrt(max(leastSpread*leastSpread, p.residual/p.freedom))
	}
	return p.gain / math.Sqrt(p.weight) / spread
}
