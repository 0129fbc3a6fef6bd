package validate

import (
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const noValue = -1

// count is the outcome of step 4.
type count struct {
	supports   []int // by ValueID
	support    int   // the leader's
	runnerUp   int
	quorum     int
	won        bool
	duplicates []*evidence.Branch
	// These two are set only if the leader won.
	endorsers []*evidence.Branch
	spelling  string
}

// countVotes is step 4.
func countVotes(node *evidence.Node, voters []*evidence.Branch, replicas int, found *findings) count {
	var c count
	if summary := node.Msg.GetSummary(); summary != nil {
		c = count{support: int(summary.Support), runnerUp: int(summary.GetRunnerUp()), spelling: summary.Value}
	} else {
		c = tally(node, voters)
	}
	c.quorum = quorum(node, replicas)
	c.won = c.support >= c.quorum && c.support >= c.rival(node, replicas)+node.Pending()+leadOf(node)

	if len(c.duplicates) > 0 {
		found.add(pb.FindingCode_FINDING_CODE_CORRELATED_VOTES, c.duplicates, (*Judgement).describeDuplicates)
	}
	if c.won {
		if node.Stated == nil {
			c.spelling = commonestSpelling(c.endorsers)
		}
		return c
	}
	code := pb.FindingCode_FINDING_CODE_NO_QUORUM
	if c.support > 0 && c.support == c.runnerUp {
		code = pb.FindingCode_FINDING_CODE_TIE
	}
	found.add(code, nil, (*Judgement).describeUndecided)
	c.endorsers, c.spelling = nil, ""
	return c
}

// rival returns the support that the leader has to be ahead of.
func (c *count) rival(node *evidence.Node, replicas int) int {
	if hidesItsRunnerUp(node) {
		return replicas - c.support
	}
	return c.runnerUp
}

// hidesItsRunnerUp reports whether the node is a summary whose dissenters, for all it says, agree among themselves.
func hidesItsRunnerUp(node *evidence.Node) bool {
	summary := node.Msg.GetSummary()
	return summary != nil && summary.RunnerUp == nil
}

func needsMajority(node *evidence.Node) bool { return node.Quorum.Majority || hidesItsRunnerUp(node) }

func leadOf(node *evidence.Node) int { return max(1, int(node.Quorum.Lead)) }

// leastSeats returns the part of the quorum that does not grow with the replicas.
func leastSeats(node *evidence.Node) int {
	if node.Quorum.Majority {
		return int(node.Quorum.Seats)
	}
	return max(int(node.Quorum.Seats), node.MaxFaults+1)
}

func quorum(node *evidence.Node, replicas int) int {
	seats := leastSeats(node)
	if q := node.Quorum; q.Of != 0 {
		seats = max(seats, divideUp(replicas*int(q.Share), int(q.Of)))
	}
	if needsMajority(node) {
		seats = max(seats, replicas/2+1)
	}
	return seats
}

func divideUp(a, b int) int { return (a + b - 1) / b }

// tally counts the seats behind each value. Its endorsers are the leader's.
func tally(node *evidence.Node, voters []*evidence.Branch) count {
	c := count{supports: make([]int, node.Values.Len())}
	var ballots []*evidence.Branch
	ballots, c.duplicates = splitDuplicates(voters)
	sharedSeats := false
	for _, voter := range ballots {
		if voter.Msg.FaultDomain == "" {
			c.supports[voter.ValueID]++
		} else {
			sharedSeats = true
		}
	}
	var seats map[string]seat
	if sharedSeats {
		seats = voteWithinSeats(ballots)
		for _, seat := range seats {
			if seat.valueID != noValue {
				c.supports[seat.valueID]++
			}
		}
	}

	leader := noValue
	for valueID, support := range c.supports {
		if support > c.support {
			leader, c.support, c.runnerUp = valueID, support, c.support
		} else {
			c.runnerUp = max(c.runnerUp, support)
		}
	}
	c.endorsers = ballots[:0]
	for _, voter := range ballots {
		if domain := voter.Msg.FaultDomain; voter.ValueID == leader && (domain == "" || seats[domain].valueID == leader) {
			c.endorsers = append(c.endorsers, voter)
		}
	}
	return c
}

// seat is the vote of one fault domain: the value that more of its voters hold than any other.
type seat struct{ valueID, holders int }

func voteWithinSeats(ballots []*evidence.Branch) map[string]seat {
	type holding struct {
		domain  string
		valueID int
	}
	holders, seats := map[holding]int{}, map[string]seat{}
	for _, voter := range ballots {
		held := holding{voter.Msg.FaultDomain, voter.ValueID}
		if held.domain == "" {
			continue
		}
		holders[held]++
		if n, lead := holders[held], seats[held.domain].holders; n > lead {
			seats[held.domain] = seat{held.valueID, n}
		} else if n == lead {
			seats[held.domain] = seat{noValue, n}
		}
	}
	return seats
}

func commonestSpelling(endorsers []*evidence.Branch) string {
	best := endorsers[0].Msg.Value
	if endorsers[0].Node.Match == pb.ValueMatch_VALUE_MATCH_EXACT {
		return best
	}
	uses := map[string]int{}
	for _, b := range endorsers {
		spelling := b.Msg.Value
		if uses[spelling]++; uses[spelling] > uses[best] || uses[spelling] == uses[best] && spelling < best {
			best = spelling
		}
	}
	return best
}
