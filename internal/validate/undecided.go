package validate

import (
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// describeUndecided words TIE and NO_QUORUM.
func (j *Judgement) describeUndecided() (string, []string) {
	c, name, pending := &j.count, nameOf(j.Node.ID), j.Node.Pending()
	seats := counted(j.replicas, "seat")
	var message string
	switch {
	case c.support == 0:
		message = fmt.Sprintf("No value has a vote among the %s of %s; the quorum is %d.", seats, name, c.quorum)
	case c.support == c.runnerUp:
		message = fmt.Sprintf("The leading values at %s are tied, each with %d of %s; the quorum is %d.", name, c.support, seats, c.quorum)
	case c.support < c.quorum:
		message = fmt.Sprintf("The leading value at %s has %d of %s; the quorum is %d.", name, c.support, seats, c.quorum)
	case leadOf(j.Node) > 1:
		message = fmt.Sprintf("The leading value at %s has %d of %s and the runner-up %d; it has to be %d ahead.", name, c.support, seats, c.runnerUp, leadOf(j.Node))
	default:
		message = fmt.Sprintf("The leading value at %s has %d of %s, and the runner-up, with %d, could still catch up.", name, c.support, seats, c.runnerUp)
	}
	if pending > 0 {
		return fmt.Sprintf("%s Wait for the %s.", message, counted(pending, "pending branch")), nil
	}
	return message + " " + j.whyUndecided(), nil
}

func (j *Judgement) whyUndecided() string {
	voters := j.roll.voters
	largest, values := camps(voters, j.Node.Match)
	for _, looser := range [...]struct {
		match  pb.ValueMatch
		advice string
	}{
		{pb.ValueMatch_VALUE_MATCH_JSON, "Under JSON matching %d voters would agree: set value_match to JSON if key order and spacing do not matter."},
		{pb.ValueMatch_VALUE_MATCH_TEXT, "Under TEXT matching %d voters would agree: set value_match to TEXT if letter case and spacing do not matter."},
		{pb.ValueMatch_VALUE_MATCH_ANSWER, "Under ANSWER matching %d voters would agree: set value_match to ANSWER if these are short answers, however they are dressed."},
	} {
		if looser.match != j.Node.Match && values > 1 {
			if joined, _ := camps(voters, looser.match); joined > largest {
				return fmt.Sprintf(looser.advice, joined)
			}
		}
	}
	if silent := len(j.roll.spoiled) + len(j.count.duplicates); silent > 0 {
		return fmt.Sprintf("Replace the %s without a vote.", counted(silent, "branch"))
	}
	if values > 2 && largest == 1 {
		return fmt.Sprintf("All %d answers differ, and more samples may not help: vote on a label or a key taken from the answer, or declare the step given if it is free prose.", values)
	}
	return "Add replicas."
}

// camps returns the size of the largest group of voters that agree under rule, and the number of groups.
func camps(voters []*evidence.Branch, rule pb.ValueMatch) (largest, groups int) {
	sizes := map[string]int{}
	for _, voter := range voters {
		value := voter.Value
		if rule != voter.Node.Match {
			value = match.Of(voter.Msg.Value, rule)
		}
		sizes[value.Key]++
		largest = max(largest, sizes[value.Key])
	}
	return largest, len(sizes)
}
