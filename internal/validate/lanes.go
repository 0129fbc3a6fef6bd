package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// effortOfAMark weighs a step of a walk, which looks into a map, against other effort.
const effortOfAMark = 4

// findLanes groups the branches whose walks up through the drafts meet. A draft's own walks start at its branches.
//
// Walking all the way up from every node would cost the square of a chain's length, so it takes three shortcuts,
// none of which changes the result.
func findLanes(node *evidence.Node, seated []*evidence.Branch, g *Graph) groups {
	if len(seated) < 2 || !node.BelowDraft && !node.JoinsLanes() {
		return groups{}
	}
	var lanes groups
	join := func(m meeting) { lanes.join(m.first, m.second) }
	switch {
	case bottleneckAbove(node, g) != nil:
		for _, b := range seated {
			lanes.join(seated[0].Place, b.Place)
		}
	case draftsConsumed(node) < 2 && !node.SharesSamples:
		// The seats of the one draft already sum up all that is above it.
		g.walk(seated, join, func(at *evidence.Branch) bool { return at.Node == node })
	default:
		// Once all the branches of each family are in one lane, no further step can join any more.
		most := g.familyJoins(seated)
		g.walk(seated, join, func(*evidence.Branch) bool { return lanes.joins < most })
	}
	return lanes
}

func draftsConsumed(node *evidence.Node) (drafts int) {
	for _, dep := range node.Deps {
		if dep.NearestDraft != nil {
			drafts++
		}
	}
	return drafts
}

// bottleneckAbove returns a node that lanes run through and that hands all consumers the same thing: a draft with
// one branch, or a given node. It prefers a given node, which no remedy can widen.
func bottleneckAbove(node *evidence.Node, g *Graph) (found *evidence.Node) {
	for _, dep := range node.Deps {
		if above := g.Judged(dep).Output.bottleneck; above != nil && (found == nil || above.Given()) {
			found = above
		}
	}
	return found
}

// givenBottleneck returns the given node that keeps the node's branches in one lane, if there is one.
func givenBottleneck(node *evidence.Node, g *Graph) *evidence.Node {
	if above := bottleneckAbove(node, g); above != nil && above.Given() && node.Stated == nil {
		return above
	}
	return nil
}

// walker keeps the marks of one walk after another. Numbering the walks saves clearing the map between them.
type walker struct {
	marks map[mark]visit
	queue []step
	walks int
}

// mark is what two walks can meet in: a branch, a seat or a sample id.
type mark struct {
	branch, seat *evidence.Branch
	sample       string
}

type visit struct{ walk, from int }

// step is a branch that was reached from the seated branch with the place `from`.
type step struct {
	at   *evidence.Branch
	from int
}

// meeting is where the walks from two seated branches, known by their places, met.
type meeting struct {
	first, second int
	at            *evidence.Branch
	bySeat        bool
}

// leave leaves a mark, unless one is there already. It reports whether it did, and tells meet of another's mark.
func (g *Graph) leave(m mark, s step, meet func(meeting)) bool {
	w := &g.walker
	g.Effort += effortOfAMark
	if earlier := w.marks[m]; earlier.walk == w.walks {
		if earlier.from != s.from {
			meet(meeting{earlier.from, s.from, s.at, m.seat != nil})
		}
		return false
	}
	w.marks[m] = visit{w.walks, s.from}
	return true
}

func (w *walker) begin() {
	if w.walks++; w.marks == nil {
		w.marks = map[mark]visit{}
	}
	w.queue = w.queue[:0]
}

// walk follows the inputs of one node's branches up through the drafts, nearest first, from each branch that
// goOn allows. It ends at a discarded branch, whose consumers have no vote.
func (g *Graph) walk(seated []*evidence.Branch, meet func(meeting), goOn func(*evidence.Branch) bool) {
	w := &g.walker
	w.begin()
	for _, b := range seated {
		w.queue = append(w.queue, step{b, b.Place})
	}
	for next := 0; next < len(w.queue); next++ {
		s := w.queue[next]
		if next >= len(seated) {
			if !g.leave(mark{branch: s.at}, s, meet) || s.at.Discarded {
				continue
			}
			if seating := &g.Judged(s.at.Node).Seating; seating.shared != nil {
				g.leave(mark{seat: seating.SeatOf(s.at)}, s, meet)
			}
		}
		if !goOn(s.at) {
			continue
		}
		if s.at.Node.JoinsLanes() {
			for id := range s.at.SampleIDs {
				g.leave(mark{sample: id}, s, meet)
			}
		}
		g.Effort += len(s.at.Inputs)
		for _, in := range s.at.Inputs {
			if in.Branch != nil && in.Dep.NearestDraft != nil {
				w.queue = append(w.queue, step{in.Branch, s.from})
			}
		}
	}
}

// familyJoins returns how many joins put all branches that touch one family into one lane.
func (g *Graph) familyJoins(seated []*evidence.Branch) int {
	var related groups
	join := func(m meeting) { related.join(m.first, m.second) }
	g.walker.begin()
	for _, b := range seated {
		if b.Node.NearestDraft != nil {
			g.leave(mark{branch: b.Family()}, step{b, b.Place}, join) // its inputs are of its family
			continue
		}
		for _, in := range b.Inputs {
			if in.Branch != nil && in.Dep.NearestDraft != nil {
				g.leave(mark{branch: in.Branch.Family()}, step{b, b.Place}, join)
			}
		}
	}
	return related.joins
}

// meetingPoints returns the ids of the drafts in which the walks of the node's branches meet.
func meetingPoints(node *evidence.Node, g *Graph) []string {
	var ids, bySeatAlone []string
	g.walk(seatedAt(node), func(m meeting) {
		// A seat mostly stands for a meeting further up, which is the better one to name.
		if id := m.at.Node.NearestDraft.ID; m.bySeat && m.at.Msg.FaultDomain == "" {
			bySeatAlone = append(bySeatAlone, id)
		} else {
			ids = append(ids, id)
		}
	}, func(*evidence.Branch) bool { return true })
	for _, dep := range node.Deps {
		if bottleneck := g.Judged(dep).Output.bottleneck; bottleneck != nil {
			ids = append(ids, bottleneck.NearestDraft.ID)
		}
	}
	if len(ids) == 0 {
		ids = bySeatAlone
	}
	return distinct(ids)
}

// draftsAbove returns the ids of the drafts that the node's lanes run through, upstream first.
func draftsAbove(node *evidence.Node, g *Graph) (ids []string) {
	if !node.BelowDraft {
		return nil
	}
	nodes, reached := []*evidence.Node{node}, map[*evidence.Node]bool{}
	for next := 0; next < len(nodes); next++ {
		for _, dep := range nodes[next].Deps {
			if g.Effort += effortOfAMark; dep.NearestDraft != nil && !reached[dep] {
				nodes, reached[dep] = append(nodes, dep), true
			}
		}
	}
	for _, above := range slices.SortedFunc(slices.Values(nodes[1:]), evidence.UpstreamFirst) {
		if g.Effort += effortOfAMark; above.Draft() {
			ids = append(ids, above.ID)
		}
	}
	return ids
}
