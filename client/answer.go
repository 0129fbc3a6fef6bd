package client

import (
	"fmt"
	"slices"
	"strings"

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

	// A pointer keeps answers comparable.
	lists *answerLists
}

type answerLists struct {
	sampleIDs []string
	targets   []Target
}

// WithSampleIDs returns the answer with the ids of further responses that it rests on, beside its SampleID.
func (a Answer) WithSampleIDs(ids ...string) Answer {
	a.lists = &answerLists{slices.Concat(a.listed().sampleIDs, ids), a.listed().targets}
	return a
}

// WithTargets returns the answer with whom or what it would act on.
func (a Answer) WithTargets(targets ...Target) Answer {
	a.lists = &answerLists{a.listed().sampleIDs, slices.Concat(a.listed().targets, targets)}
	return a
}

func (a Answer) listed() answerLists {
	if a.lists == nil {
		return answerLists{}
	}
	return *a.lists
}

func (a Answer) sample() Sample {
	return Sample{ID: a.SampleID, Text: a.Text, StopReason: a.StopReason, Cached: a.Cached, Tokens: a.Tokens}
}

func (a Answer) samples() []Sample {
	samples := []Sample{a.sample()}
	for _, id := range a.listed().sampleIDs {
		if id != "" {
			samples = append(samples, Sample{ID: id})
		}
	}
	return samples
}

// answerBranches sets no field that the answers do not need, so that a plain vote suits an older daemon too.
func answerBranches(answers []Answer, match pb.ValueMatch) (branches []*pb.Branch, err error) {
	hasHits := slices.ContainsFunc(answers, func(a Answer) bool { return slices.ContainsFunc(a.samples(), Sample.isHit) })
	firsts := originals{}
	for i, answer := range answers {
		for _, target := range answer.listed().targets {
			if err := target.check(); err != nil {
				return nil, fmt.Errorf("answer %d: %w", i, err)
			}
		}
		branch := &pb.Branch{
			Id: fmt.Sprintf("%s/%d", voteNode, i), NodeId: voteNode, Value: ballot(answer.Value, "", match),
			FaultDomain: fit(answer.FaultDomain, maxIDBytes), Targets: targetMessages(answer.listed().targets),
		}
		if answer.Tokens > 0 {
			branch.Tokens, branch.ModelCalls = uint64(answer.Tokens), uint32(min(len(answer.samples()), maxCount))
		}
		ids := sampleIDs(branch.GetId(), answer.samples(), nil, []string{answer.Value})
		if answer.sample().failure() != nil {
			branch.Status = pb.BranchStatus_BRANCH_STATUS_FAILED
		} else if hasHits && len(ids) > 0 {
			ids = append(ids, firsts.link(voteNode, branch.GetValue(), answer.samples())...)
		}
		branch.SampleId, branch.SampleIds = splitIDs(ids)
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
