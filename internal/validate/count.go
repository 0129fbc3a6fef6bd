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
func countVotes(node *evidence.Node, called roll, replicas int, found *findings) count {
	var c count
	if summary := node.Msg.GetSummary(); summary != nil {
		// With a majority needed, the dissenters lose whether or not they agree among themselves.
		c = count{support: int(summary.Support), spelling: summary.Value}
	} else {
		c = tally(node, called.voters)
	}
	c.quorum = quorum(node, replicas)
	c.won = c.support >= c.quorum && c.support > c.runnerUp+node.Pending()

	if duplicates, voters := c.duplicates, len(called.voters); len(duplicates) > 0 {
		found.add(pb.FindingCode_FINDING_CODE_CORRELATED_VOTES, duplicates, func() (string, []string) { return describeDuplicates(duplicates, voters), nil })
	}
	switch {
	case !c.won:
		c.endorsers, c.spelling = nil, ""
		reportUndecided(node, called, replicas, c, found)
	case node.Stated == nil:
		c.spelling = commonestSpelling(c.endorsers)
	}
	return c
}

func quorum(node *evidence.Node, replicas int) int {
	majority := replicas/2 + 1
	q := node.Msg.Quorum
	if q == nil {
		return majority
	}
	seats := max(int(q.Seats), node.MaxFaults+1)
	if q.Of != 0 {
		seats = max(seats, divideUp(replicas*int(q.Seats), int(q.Of)))
	}
	if node.Stated != nil {
		seats = max(seats, majority)
	}
	return seats
}

func divideUp(a, b int) int { return (a + b - 1) / b }

// tally counts the seats behind each value. Its endorsers are the leader's.
func tally(node *evidence.Node, voters []*evidence.Branch) count {
	c := count{supports: make([]int, node.Values.Len())}
	ballots := make([]*evidence.Branch, 0, len(voters))
	type sample struct {
		id      string
		valueID int
	}
	var samples evidence.Interner[sample]
	samples.Expect(len(voters))
	sharedSeats := false
	for _, voter := range voters {
		if id := voter.Msg.SampleId; id != "" {
			if _, fresh := samples.Add(sample{id, voter.ValueID}); !fresh {
				c.duplicates = append(c.duplicates, voter)
				continue
			}
		}
		ballots = append(ballots, voter)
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
