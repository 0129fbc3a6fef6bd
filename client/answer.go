package client

import "slices"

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

// cast makes an answer a branch that has ended. It takes the run's mutex, as a branch does.
func (n *node) cast(a Answer) error {
	for _, target := range a.targets {
		if err := target.check(); err != nil {
			return err
		}
	}
	b := n.addBranch(len(n.branches))
	n.domains, b.targets = append(n.domains, a.FaultDomain), a.targets
	n.running++
	_ = b.Record(Sample{ID: a.SampleID, Text: a.Text, StopReason: a.StopReason, Cached: a.Cached, Tokens: a.Tokens}) // a failure spoils b
	for _, id := range a.sampleIDs {
		b.Sampled(id)
	}
	b.finish(product{value: []byte(a.Value), answer: a.Value}, nil)
	return nil
}
