package client

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Sample is one response of a model. Fill in what your provider gives.
type Sample struct {
	// ID is the response's id. Never make one up: it is how a cached answer is told from a fresh one.
	ID string
	// Text is all that the model said. Caches hand out hits under new ids, so samples count as
	// one if the part of their text that is not voted on is the same and 200 characters or longer.
	Text string
	// StopReason is the provider's finish or stop reason. A reply that was cut off, filtered, refused
	// or blocked has no vote, and neither has one whose reason the client does not know.
	StopReason string
	// Cached marks a hit in a cache of whole responses, which a header or a usage of zero tokens may show.
	// A cached prompt is not such a hit.
	Cached bool
	// Tokens is what the call used, input and output together.
	Tokens int
}

// Usage is what a step or a run has cost, as far as its branches reported it to [Branch.Record].
type Usage struct {
	Branches   int
	ModelCalls int
	Tokens     int
}

// Sampled records the id of a model response. It is short for [Branch.Record] with that id alone.
func (b *Branch) Sampled(responseID string) {
	if responseID != "" {
		_ = b.Record(Sample{ID: responseID})
	}
}

// Record notes a model response that the branch's answer rests on. Call it for each. Branches that share
// an id count as one. A branch with no sample, or with one that has no id, needs a cross-check to be committed.
//
// If the stop reason says that the reply is not whole, the branch loses its vote. Record then returns
// [ErrFailedReply], so that the function can stop early. In shadow mode the first branch gets no such error.
func (b *Branch) Record(sample Sample) error {
	n := b.node
	n.run.mu.Lock()
	// A straggler's call costs as much as any other, though its report has gone.
	for _, usage := range []*Usage{&n.usage, &n.run.usage} {
		usage.ModelCalls++
		usage.Tokens += max(sample.Tokens, 0)
	}
	n.run.mu.Unlock()
	_ = b.record(func() { b.samples = append(b.samples, sample) })
	return b.disqualify(sample.failure())
}

// The reasons with which providers end a reply that is whole, in lower case and without underscores.
var wholeReplies = []string{
	"stop", "stopsequence", "stopcriteriamet", "endturn", "end", "eos", "eostoken", "endoftext",
	"complete", "completed", "finish", "finished", "normal", "toolcall", "toolcalls", "tooluse", "functioncall",
	"", "null", "unspecified", // no reason was given
}

func (s Sample) failure() error {
	reason := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(s.StopReason)), "_", "")
	if slices.Contains(wholeReplies, strings.TrimPrefix(reason, "finishreason")) {
		return nil
	}
	return fmt.Errorf("%w: its stop reason is %q", ErrFailedReply, s.StopReason)
}

func (s Sample) isHit() bool { return s.Cached || strings.HasPrefix(s.ID, "chatcmpl-cache-") }

// Ollama draws its ids from 999, so fresh samples share them by chance.
var tooShortToBeUnique = regexp.MustCompile(`^(chat)?cmpl-\d{1,4}$`)

// sampleIDs returns the ids that a branch shares with any branch that replays one of its samples.
// texts is what else the branch produced, and voted the parts of all this that its ballot stands for.
func sampleIDs(branchID string, samples []Sample, texts, voted []string) (ids []string) {
	for _, sample := range samples {
		switch {
		case sample.ID == "":
			return nil // it may be a replay, which the ids of the other samples would hide
		case tooShortToBeUnique.MatchString(sample.ID):
			ids = append(ids, fit(sample.ID+"@"+branchID, maxIDBytes))
		default:
			ids = append(ids, fit(sample.ID, maxIDBytes))
		}
	}
	if len(ids) == 0 {
		return nil // a text can show that a sample is a replay, but not that it is fresh
	}
	ids = append(ids, unvotedTextIDs(texts, voted)...)
	for _, sample := range samples {
		ids = append(ids, unvotedTextIDs([]string{sample.Text}, voted)...)
	}
	return ids
}

// originals holds the ballots for which a sample that is no cache hit has been seen. A hit does not say what it
// replays. So the first such sample of each ballot is taken for the original, and shares an id with every hit.
type originals map[string]bool

func (o originals) link(nodeID, ballot string, samples []Sample) []string {
	if !slices.ContainsFunc(samples, Sample.isHit) {
		if o[ballot] {
			return nil
		}
		o[ballot] = true
	}
	return []string{originalID(nodeID, ballot)}
}

func originalID(nodeID, ballot string) string { return "original-" + digest(nodeID, ballot) }

// splitIDs fits ids to the contract, whose first id has a field of its own.
func splitIDs(ids []string) (first string, rest []string) {
	if len(ids) == 0 {
		return "", nil
	}
	return ids[0], slices.Compact(slices.Sorted(slices.Values(ids[1:])))
}
