package validate

import (
	"fmt"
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

// LineageReach is 0 unless the node's timed branches consumed different things. Only such a node can tell a lineage
// that began above it from the branches beside it, so LatencyNote is worth asking only for so many nodes from it on.
func (j *Judgement) LineageReach() uint8 {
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

// LatencyNote returns LATENCY_ANOMALY, if the node is owed it, and how many branches, inputs and edges the search looked at.
func (j *Judgement) LatencyNote(judged Judgements) (_ []*pb.Finding, effort int) {
	if len(j.count.endorsers) == 0 {
		return nil, 0
	}
	var space [8]*evidence.Node
	trace := lineage{judged: judged}
	window := trace.upstream(space[:0], j.Node)
	size := 0
	for _, node := range window {
		size += 1 + len(node.Deps) + len(node.Branches)
		for _, b := range node.Branches {
			size += len(b.Inputs)
		}
	}
	var found findings
	followed := checkLatency(j.count.endorsers, &trace, window, min(mostLineages, 1+mostTraced/size), &found)
	return j.messages(found), size * (1 + followed)
}

// checkLatency looks for a lineage that reaches an endorser and is faster than the branches beside it.
// It follows at most so many lineages through the window, and returns how many it did.
func checkLatency(endorsers []*evidence.Branch, trace *lineage, window []*evidence.Node, most int, found *findings) (followed int) {
	var startSpace [8]start
	starts, candidates := startSpace[:0], 0
	for _, node := range window[1:] {
		if voters := trace.judged(node).roll.voters; disagree(voters) {
			var values int
			starts, values = fastStarts(starts, node)
			candidates += values
		}
	}
	if len(starts) == 0 {
		return 0
	}
	slices.SortFunc(window, evidence.UpstreamFirst)

	starts = starts[:min(len(starts), most)]
	var best start
	bestScore := math.Sqrt2 * math.Erfinv(1-2*falseAlarms/float64(candidates))
	for _, from := range starts {
		trace.follow(from, window)
		if score := trace.score(); score > bestScore && trace.includesAny(endorsers) {
			best, bestScore = from, score
		}
	}
	if best.node == nil {
		return len(starts)
	}
	trace.follow(best, window)
	members := slices.SortedFunc(slices.Values(trace.members), evidence.BranchesByID)
	speedup, depths := math.Exp(trace.pool.gain/trace.pool.weight), trace.depths
	found.add(pb.FindingCode_FINDING_CODE_LATENCY_ANOMALY, members, func(*Judgement) (string, []string) {
		return fmt.Sprintf("%s follow from one answer at %s, and ran %.1f times as fast as the branches beside them over %d depths. Check whether that answer skipped work.",
			branchNames(members), nameOf(best.node.ID), speedup, depths), []string{best.node.ID}
	})
	return len(starts)
}

func disagree(voters []*evidence.Branch) bool {
	return slices.ContainsFunc(voters, func(b *evidence.Branch) bool { return b.ValueID != voters[0].ValueID })
}

// answered leaves out the branches whose latency is that of a crash, a timeout or a cancellation.
func answered(b *evidence.Branch) bool {
	return !b.Discarded && b.Msg.Status != pb.BranchStatus_BRANCH_STATUS_FAILED && b.Value.Flaw == match.NoFlaw
}

// start is where a lineage begins: the branches of a node that hold one value.
type start struct {
	node    *evidence.Node
	valueID int
}

// fastStarts appends the node's lineages that are not already slower than the rest there, and counts them all.
func fastStarts(starts []start, node *evidence.Node) (_ []start, values int) {
	var space [4]sample
	byValue := append(space[:0], make([]sample, node.Values.Len())...)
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
