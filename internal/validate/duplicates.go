package validate

import (
	"fmt"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// splitDuplicates sorts voters into those that cast a ballot and those that only repeat a sample.
// Voters that hold one value and are linked by shared ids, directly or through each other, are one sample.
func splitDuplicates(voters []*evidence.Branch) (ballots, duplicates []*evidence.Branch) {
	type sample struct {
		id      string
		valueID int
	}
	var samples evidence.Interner[sample]
	samples.Expect(len(voters))
	var spaces [2][8]int
	// holders gives each sample's first voter. earlier is a union-find forest, whose roots are the voters with the least ids.
	holders, earlier := spaces[0][:0], spaces[1][:0]
	root := func(i int) int {
		for earlier[i] != i {
			earlier[i] = earlier[earlier[i]]
			i = earlier[i]
		}
		return i
	}
	for i, voter := range voters {
		earlier = append(earlier, i)
		for id := range voter.SampleIDs {
			if number, fresh := samples.Add(sample{id, voter.ValueID}); fresh {
				holders = append(holders, i)
			} else {
				a, b := root(holders[number]), root(i)
				earlier[max(a, b)] = min(a, b)
			}
		}
	}
	ballots = make([]*evidence.Branch, 0, len(voters))
	for i, voter := range voters {
		if earlier[i] == i {
			ballots = append(ballots, voter)
		} else {
			duplicates = append(duplicates, voter)
		}
	}
	return ballots, duplicates
}

func (j *Judgement) describeDuplicates() (string, []string) {
	duplicates, voters := j.count.duplicates, len(j.roll.voters)
	return fmt.Sprintf("%s %s another voter's sample_id and value, so %d voters cast only %s. "+
		"A response cache or a replay is the usual cause: bypass it, so that each branch is sampled afresh.",
		branchNames(duplicates), agreeing(len(duplicates), "repeats", "repeat"), voters, counted(voters-len(duplicates), "vote")), nil
}
