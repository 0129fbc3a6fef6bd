package client

import (
	"cmp"
	"fmt"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// ForkedFrom reports the state that the branch started from, such as the hash of a checkpoint, and the state that
// this one came from, or "". Branches that started from different states do not vote together. Call it
// for older states first, if no earlier branch has named them: the last call is the fork point.
func (b *Branch) ForkedFrom(state, parent string) {
	err := cmp.Or(checkText("the state of a fork", state, maxIDBytes), checkText("its parent", cmp.Or(parent, state), maxIDBytes))
	_ = b.record(func() {
		if err = cmp.Or(err, b.node.run.parents.add(state, parent)); err == nil {
			b.node.hearsAll = true // the fast branches may be the stale ones
			if b.forkPoint = state; parent != "" {
				b.checkpoints = append(b.checkpoints, &pb.Checkpoint{Hash: state, ParentHash: parent})
			}
		}
	})
	_ = b.spoil(err)
}

// FromState returns the state that a repair must start from, which is the latest that the earlier branches had
// in common. It is "" for a step's first branches, and if [Branch.ForkedFrom] has shown no such state.
func (b *Branch) FromState() string { return b.fromState }

// stateTree has the parent of each state that a run's branches have named, or "".
type stateTree map[string]string

// add refuses what would make it no tree, because the daemon would end the stream of the whole run.
func (t stateTree) add(state, parent string) error {
	if known := t[state]; parent == "" || parent == known {
		t[state] = known
		return nil
	} else if known != "" {
		return fmt.Errorf("the state %q cannot come from both %q and %q", state, known, parent)
	}
	for above := parent; above != ""; above = t[above] {
		if above == state {
			return fmt.Errorf("the state %q cannot come from %q, which comes from it", state, parent)
		}
	}
	t[state] = parent
	return t.add(parent, "")
}
