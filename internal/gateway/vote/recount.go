package vote

import (
	"context"
	"fmt"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// recountSharedStart counts the samples again at a new node, where each also supports any other sample whose effects
// are the first of its own. So [backup, delete] supports [backup], and never [delete].
// It returns nil if that would give no reply that the agent can get any more support.
func (v *vote) recountSharedStart(ctx context.Context) (*node, error) {
	seated := slices.DeleteFunc(slices.Clone(v.samples), func(s *Sample) bool { return s.discarded })
	recast, favourite := map[*Sample]*tools.Ballot{}, ""
	for _, s := range seated {
		recast[s] = v.shortestSupported(s, seated)
	}
	if v.first.Spoke && len(v.first.effects) > 0 && v.first.ballot != nil {
		// Only the first reply can be handed on now, so those who support it count for it, and for no shorter one.
		favourite = v.first.ballot.Key
		for _, s := range seated {
			if start := v.startLike(s, v.first); start != nil {
				recast[s] = start
			}
		}
	}
	gains := func(s *Sample) bool {
		return s.ballot != nil && recast[s].Key != s.ballot.Key && (!v.first.Spoke || recast[s].Key == favourite)
	}
	if !slices.ContainsFunc(seated, gains) {
		return nil, nil
	}
	v.recounts++
	n := newNode(v.Node, fmt.Sprint("#", v.recounts+1))
	message := &pb.ArbitrateStreamRequest{Nodes: v.describe(n, len(seated))}
	for _, s := range seated {
		message.Branches = append(message.Branches, v.branchOf(n, s, recast[s]))
	}
	if err := v.ask(ctx, n, message, true); err != nil {
		return nil, err
	}
	// What was doubtful as the samples stood is still doubtful.
	if v.main.isInDoubt() {
		return nil, nil
	}
	return n, nil
}

// shortestSupported returns the ballot of the shortest sample that s supports, which has all the support of the longer ones.
func (v *vote) shortestSupported(s *Sample, others []*Sample) *tools.Ballot {
	shortest, length := s.ballot, len(s.effects)
	for _, other := range others {
		if len(other.effects) < length && other.Fits {
			if start := v.startLike(s, other); start != nil {
				shortest, length = start, len(other.effects)
			}
		}
	}
	return shortest
}

// startLike returns the ballot of the first effects of s, if they are all the effects of another sample.
func (v *vote) startLike(s, other *Sample) *tools.Ballot {
	count := len(other.effects)
	if s.ballot == nil || other.ballot == nil || count == 0 || count > len(s.effects) {
		return nil
	}
	if start, err := v.ballot(s.effects[:count]); err == nil && start.Key == other.ballot.Key {
		return start
	}
	return nil
}
