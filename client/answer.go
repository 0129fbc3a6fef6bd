package client

import (
	"fmt"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/sample"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Answer is one sample of a prompt.
type Answer struct {
	// Value is what is voted on. Leave it empty for a call that failed: it keeps its seat and has no vote.
	Value string
	// SampleID is the id of the model's response. Without it the verdict is PROVISIONAL at
	// best. Never make one up: it is how a cached answer is told from a fresh one.
	SampleID string
	// FaultDomain, if set, makes answers that fail together, such as one model's, share a seat.
	FaultDomain string

	// These are as in a [Sample]. Set Text if Value was picked out of a longer reply.
	Text       string
	StopReason string
	Cached     bool
	Tokens     int

	sampleIDs []string
	targets   []Target
}

// WithSampleIDs returns the answer with the ids of further responses that it rests on, beside its SampleID.
func (a Answer) WithSampleIDs(ids ...string) Answer {
	a.sampleIDs = slices.Concat(a.sampleIDs, ids)
	return a
}

// WithTargets returns the answer with whom or what it would act on.
func (a Answer) WithTargets(targets ...Target) Answer {
	a.targets = slices.Concat(a.targets, targets)
	return a
}

func (a Answer) sample() Sample {
	return Sample{ID: a.SampleID, Text: a.Text, StopReason: a.StopReason, Cached: a.Cached, Tokens: a.Tokens}
}

func (a Answer) samples() []Sample {
	samples := []Sample{a.sample()}
	for _, id := range a.sampleIDs {
		if id != "" {
			samples = append(samples, Sample{ID: id})
		}
	}
	return samples
}

func answerBranches(answers []Answer, match pb.ValueMatch, copies *sample.Copies) (branches []*pb.Branch, err error) {
	for i, answer := range answers {
		for _, target := range answer.targets {
			if err := target.check(); err != nil {
				return nil, fmt.Errorf("answer %d: %w", i, err)
			}
		}
		branch := &pb.Branch{
			Id: fmt.Sprintf("%s/%d", voteNode, i), NodeId: voteNode, Value: ballot(answer.Value, "", match),
			FaultDomain: fit(answer.FaultDomain, maxIDBytes), Targets: targetMessages(answer.targets),
			Tokens: uint64(max(answer.Tokens, 0)), ModelCalls: uint32(min(len(answer.samples()), maxCount)),
		}
		vote := branch.GetValue()
		if answer.sample().failure() != nil {
			branch.Status, vote = pb.BranchStatus_BRANCH_STATUS_FAILED, ""
		}
		branch.SampleId, branch.SampleIds = splitIDs(copies.IDs(branch.GetId(), vote, repliesOf(answer.samples(), answer.Value)...))
		branches = append(branches, branch)
	}
	return branches, nil
}

func answersDifferInProse(answers []Answer) bool {
	var voters []*outcome
	for _, answer := range answers {
		if strings.TrimSpace(answer.Value) != "" {
			voters = append(voters, &outcome{product: product{answer: answer.Value}})
		}
	}
	return differInProse(voters)
}
