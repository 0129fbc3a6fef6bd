package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const noValue = -1

// Count is the outcome of step 4.
type Count struct {
	Supports []int // by ValueID
	Support  int   // the leader's
	RunnerUp int
	Quorum   int
	// Endorsers is set only if the leader won.
	Endorsers []*evidence.Branch
}

// countVotes is step 4.
func countVotes(j *Judgement) {
	node, c := j.Node, &j.Count
	summary := node.Msg.GetSummary()
	if summary != nil {
		*c = Count{Support: int(summary.Support), RunnerUp: int(summary.GetRunnerUp())}
	} else {
		ballots, duplicates := splitDuplicates(j.Voters)
		*c = tally(node, ballots, &j.Seating)
		j.Findings.addAbout(pb.FindingCode_FINDING_CODE_CORRELATED_VOTES, duplicates)
	}
	c.Quorum = quorum(node, j.Replicas)
	j.Won = c.Support >= c.Quorum && c.Support >= rival(j)+node.Pending()+leadOf(node)

	switch {
	case j.Won && summary != nil:
		j.Value = summary.Value
	case j.Won:
		j.Value = commonestSpelling(c.Endorsers)
	case c.Support > 0 && c.Support == c.RunnerUp:
		c.Endorsers = nil
		j.Findings.add(pb.FindingCode_FINDING_CODE_TIE, nil)
	default:
		c.Endorsers = nil
		j.Findings.add(pb.FindingCode_FINDING_CODE_NO_QUORUM, nil)
	}
}

func winningKey(j *Judgement) string {
	if j.Node.Stated != nil {
		return j.Node.Stated.Value.Key
	}
	return j.Count.Endorsers[0].Value.Key
}

// rival returns the support that the leader has to be ahead of.
func rival(j *Judgement) int {
	if hidesItsRunnerUp(j.Node) {
		return j.Replicas - j.Count.Support
	}
	return j.Count.RunnerUp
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

// tally counts the seats behind each value. Its endorsers are the leader's, and take the ballots' memory.
func tally(node *evidence.Node, ballots []*evidence.Branch, seating *Seating) Count {
	c := Count{Supports: make([]int, node.Values())}
	seatVotes := voteWithinSeats(ballots, seating)
	for _, vote := range seatVotes {
		if vote.valueID != noValue {
			c.Supports[vote.valueID]++
		}
	}
	leader := noValue
	for valueID, support := range c.Supports {
		if support > c.Support {
			leader, c.Support, c.RunnerUp = valueID, support, c.Support
		} else {
			c.RunnerUp = max(c.RunnerUp, support)
		}
	}
	c.Endorsers = slices.DeleteFunc(ballots, func(b *evidence.Branch) bool {
		return b.ValueID != leader || seatVotes[seating.SeatOf(b).Place].valueID != leader
	})
	return c
}

// seatVote is the value that more of a seat's voters hold than any other.
type seatVote struct{ valueID, holders int }

// voteWithinSeats returns each seat's vote, at the place of its first branch.
func voteWithinSeats(ballots []*evidence.Branch, seating *Seating) []seatVote {
	if len(ballots) == 0 {
		return nil
	}
	type holding struct{ seat, valueID int }
	holders, votes := map[holding]int{}, slices.Repeat([]seatVote{{valueID: noValue}}, len(ballots[0].Node.Branches))
	for _, voter := range ballots {
		held := holding{seating.SeatOf(voter).Place, voter.ValueID}
		holders[held]++
		if n, lead := holders[held], votes[held.seat].holders; n > lead {
			votes[held.seat] = seatVote{held.valueID, n}
		} else if n == lead {
			votes[held.seat] = seatVote{noValue, n}
		}
	}
	return votes
}

// splitDuplicates sorts voters into those that cast a ballot and those that only repeat a sample.
// Voters that hold one value and are linked by shared ids, directly or through each other, are one sample.
func splitDuplicates(voters []*evidence.Branch) (ballots, duplicates []*evidence.Branch) {
	type sample struct {
		id      string
		valueID int
	}
	firstWith := map[sample]int{}
	var samples groups
	for i, voter := range voters {
		for id := range voter.SampleIDs {
			if first, met := firstWith[sample{id, voter.ValueID}]; met {
				samples.join(first, i)
			} else {
				firstWith[sample{id, voter.ValueID}] = i
			}
		}
	}
	ballots = make([]*evidence.Branch, 0, len(voters))
	for i, voter := range voters {
		if samples.first(i) == i {
			ballots = append(ballots, voter)
		} else {
			duplicates = append(duplicates, voter)
		}
	}
	return ballots, duplicates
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

func unvouched(target *pb.Target) bool { return !target.Vouched }

func hasUnvouched(b *evidence.Branch) bool { return slices.ContainsFunc(b.Msg.Targets, unvouched) }

// checkTargets asks whether a voter would act on something that no trusted source names.
func checkTargets(j *Judgement) {
	if named := filter(j.Voters, hasUnvouched); len(named) > 0 {
		j.Findings.addGraveIf(slices.ContainsFunc(j.Count.Endorsers, hasUnvouched), pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET, named)
	}
}
