package evidence

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// order gives the new nodes their depths, and returns a cycle if they close one.
func (s *Store) order(added []*Node) []*Node {
	if cycle := s.deepen(added); cycle != nil {
		return cycle
	}
	// A new checker is the only edge that can lead into an older node, so only it can push that node down.
	var pushed []*Node
	var reached map[*Node]bool
	reach := func(node *Node) {
		if reached == nil {
			reached = map[*Node]bool{}
		}
		if !reached[node] {
			reached[node] = true
			pushed = append(pushed, node)
		}
	}
	for _, node := range added {
		if node.Checked != nil && node.Checked.Depth <= node.Depth {
			reach(node.Checked)
		}
	}
	for i := 0; i < len(pushed); i++ {
		for next := range pushed[i].Downstream {
			reach(next)
		}
	}
	return s.deepen(pushed)
}

// deepen is Kahn's algorithm within the set. Depths outside it are taken as they are.
func (s *Store) deepen(set []*Node) []*Node {
	// A member counts one more than its unplaced neighbours, which leaves zero to mean "not a member".
	for _, node := range set {
		node.unordered = 1
	}
	for _, node := range set {
		for next := range node.Downstream {
			if next.unordered > 0 {
				next.unordered++
			}
		}
	}
	ready := make([]*Node, 0, len(set))
	for _, node := range set {
		if node.unordered == 1 {
			ready = append(ready, node)
		}
	}
	for i := 0; i < len(ready); i++ {
		node := ready[i]
		node.unordered = 0
		node.findDrafts()
		for above := range node.Upstream {
			if above.Depth >= node.Depth {
				node.Depth = above.Depth + 1
				s.touch(node)
			}
		}
		for next := range node.Downstream {
			if next.unordered > 1 {
				if next.unordered--; next.unordered == 1 {
					ready = append(ready, next)
				}
			}
		}
	}
	if len(ready) == len(set) {
		return nil
	}
	return findCycle(set[slices.IndexFunc(set, func(node *Node) bool { return node.unordered > 0 })])
}

// findCycle walks upstream through nodes that could not be placed. Each has another such above it.
func findCycle(node *Node) []*Node {
	var walk []*Node
	steps := map[*Node]int{}
	for {
		if step, seen := steps[node]; seen {
			return walk[step:]
		}
		steps[node] = len(walk)
		walk = append(walk, node)
		for above := range node.Upstream {
			if above.unordered > 0 {
				node = above
				break
			}
		}
	}
}

// cycleError blames the cycle's newest node. In cycle, each node is judged after the next.
func cycleError(cycle []*Node, msgs []*pb.Node) *Error {
	newest := slices.MaxFunc(cycle, func(a, b *Node) int { return a.Index - b.Index })
	at := slices.Index(cycle, newest)
	cycle = slices.Concat(cycle[at:], cycle[:at+1])

	field := "depends_on"
	if newest.Checked == cycle[len(cycle)-2] {
		field = "cross_check_of"
	}
	const shown = 8
	var names []string
	for _, node := range cycle[:min(len(cycle), shown)] {
		names = append(names, fmt.Sprintf("%q", node.ID))
	}
	if len(cycle) > shown {
		names = append(names, fmt.Sprintf("%d more", len(cycle)-shown))
	}
	position := slices.IndexFunc(msgs, func(msg *pb.Node) bool { return msg.Id == newest.ID })
	return Invalid(field, "closes a cycle: %s; each turn of a loop needs a node of its own",
		strings.Join(names, " waits for ")).at("nodes", position)
}
