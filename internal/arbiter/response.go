package arbiter

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// A few bytes of evidence can change every decision of a stream, and each of them can list 32 ancestors.
// So a response has allowances, and the decisions past them are abridged. See docs/api.md.
const (
	// mostEffort is in branches, edges and writes looked at. It is some tens of milliseconds.
	mostEffort = 1 << 21
	// effortOfAReport is charged for each branch in an explanation, whose memory is some nine times its encoded size.
	effortOfAReport = 4
	// Decisions that merely changed are whole until both of these are passed.
	mostChanged, mostChangedBytes = 8, 16 << 10

	// framing is a decision's tag, length and decision_id.
	framing = 48
	// leastDecision is the most that a refusal takes when all is left out but its verdict, its id aside.
	leastDecision = framing + 16
)

// cause is why a node is owed a decision. Those with the greater cause are served first.
type cause uint8

const (
	notOwed cause = iota
	changed
	ripened
	asked
)

// owed is the list under "What a response holds" in docs/api.md.
func (s *Session) owed(st *state) cause {
	now := st.currentAnswer()
	answered := st.answer.verdict != pb.Verdict_VERDICT_UNSPECIFIED
	ripe := st.Node.Pending() == 0 || st.Void || now.verdict == pb.Verdict_VERDICT_COMMIT || now.verdict == pb.Verdict_VERDICT_ESCALATE
	switch {
	case st.askedIn == s.message:
		return asked
	case st.Node.Msg.Launched > 0 && ripe && (st.grownIn == s.message || !answered):
		return ripened
	case answered && now != st.answer:
		return changed
	default:
		return notOwed
	}
}

func (s *Session) respond(ctx context.Context, msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	answer := &pb.ArbitrateStreamResponse{}
	for _, plan := range msg.Plans {
		answer.Terms = append(answer.Terms, termsOf(plan, s.policy, s.arbiter.floor))
	}
	s.graph.Effort = 0 // showing has an allowance apart from judging
	r := response{presenter: presenter{session: s, graph: &s.graph, explain: msg.Explain}, limit: s.arbiter.limits.MessageBytes, used: proto.Size(answer)}
	if r.used > r.limit {
		return nil, evidence.TooLarge("the response would be larger than the limit of %d bytes; send fewer plans at once", r.limit)
	}
	var err error
	if answer.Decisions, err = s.decide(ctx, &r); err != nil {
		return nil, err
	}
	return answer, nil
}

// decide makes the decisions that are owed.
func (s *Session) decide(ctx context.Context, r *response) ([]*pb.Decision, error) {
	due := slices.DeleteFunc(s.considered, func(st *state) bool {
		st.cause = s.owed(st)
		return st.cause == notOwed
	})
	s.considered = due[:0]
	if len(due) == 0 {
		return nil, nil
	}
	slices.SortFunc(due, func(a, b *state) int { return evidence.UpstreamFirst(a.Node, b.Node) })
	deepest := due[len(due)-1].Node.Depth
	s.watchedDepth = max(s.watchedDepth, deepest)
	if err := s.refreshTrails(ctx, deepest); err != nil {
		return nil, err
	}

	for _, st := range due {
		r.reserved += leastDecision + len(st.Node.ID)
	}
	decisions := make([]*pb.Decision, len(due))
	for served := asked; served > notOwed; served-- {
		for i, st := range due {
			if st.cause != served {
				continue
			}
			switch decisions[i] = r.add(st); {
			case decisions[i] != nil:
				st.answer = st.currentAnswer()
			case st.cause != asked && st.Settled() && st.answer.verdict != pb.Verdict_VERDICT_COMMIT:
				// Good news can wait for a response that has room for its value.
				s.withheld = append(s.withheld, st)
			default:
				return nil, evidence.TooLarge("the response would be larger than the limit of %d bytes; ask about fewer nodes at once", r.limit)
			}
			if err := s.proceed(ctx, r.footprint(len(due))); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(decisions, func(d *pb.Decision) bool { return d == nil }), nil
}

// response keeps one response within its allowances.
type response struct {
	presenter
	limit, used int
	// reserved is the room that is kept for the verdicts still to come.
	reserved              int
	changed, changedBytes int
}

// footprint returns about the memory that the response takes so far.
func (r *response) footprint(decisions int) int {
	const perDecision, perByte, perExplainedByte = 400, 2, 9
	if r.explain {
		return perDecision*decisions + perExplainedByte*r.used
	}
	return perDecision*decisions + perByte*r.used
}

// add returns as much of the node's decision as the allowances leave room for, or nil if none of it fits.
func (r *response) add(st *state) *pb.Decision {
	r.reserved -= leastDecision + len(st.Node.ID)
	room := r.limit - r.used - r.reserved - framing
	take := func(decision *pb.Decision) bool {
		size := proto.Size(decision)
		if size > room {
			return false
		}
		if r.used += size + framing; st.cause == changed {
			r.changed, r.changedBytes = r.changed+1, r.changedBytes+size
		}
		return true
	}

	spent := r.used > r.limit/8 || r.graph.Effort > mostEffort || st.cause == changed && r.changed >= mostChanged && r.changedBytes > mostChangedBytes
	if !spent || r.hasNoDetails(st) {
		whole := r.whole(st, room)
		if take(whole) {
			return whole
		}
		r.graph.Effort += mostEffort / 16 // or one oversized decision after another could be made in vain
		if whole.Explanation, whole.Abridged = nil, true; take(whole) {
			return whole
		}
	}
	brief := r.brief(st)
	if take(brief) {
		return brief
	}
	if brief.Findings, brief.Raised = nil, nil; take(brief) {
		return brief
	}
	return nil
}
