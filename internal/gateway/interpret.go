package gateway

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// interpret turns the arbiter's last decision into what the agent is to get.
func (v *vote) interpret(decision *pb.Decision) result {
	if decision.Verdict == pb.Verdict_VERDICT_COMMIT {
		return v.choose(decision)
	}
	if slices.ContainsFunc(decision.Findings, func(finding *pb.Finding) bool {
		return finding.Code == pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET && finding.Effect == pb.Effect_EFFECT_ESCALATE
	}) {
		return v.held(metrics.UnvouchedTarget, decision)
	}

	var answered, voted uint32
	var failed *sample
	values := map[string]bool{}
	for _, s := range v.samples {
		if s.failure != nil {
			failed = s
			continue
		}
		if answered++; s.ballot != nil {
			voted++
			values[s.ballot.Key] = true
		}
	}
	switch {
	// Samples that all agree were not held for what they said, however many they were.
	case failed != nil && (answered < v.seats || voted == answered && len(values) == 1 && decision.Count.GetSupport() == voted):
		p := newProblem(http.StatusServiceUnavailable, codeUnanswered,
			"only %d of %d samples answered, too few for a vote; try again. The last failure: %v", answered, len(v.samples), failed.failure.err)
		p.retryAfter = cmp.Or(failed.header.Get("Retry-After"), "1")
		return result{outcome: metrics.Unanswered, problem: p}
	case len(values) > 1:
		return v.held(metrics.NoAgreement, decision)
	case decision.Count.GetSupport() < voted:
		return v.held(metrics.CopiedSamples, decision)
	case v.flaw != "":
		return v.held(metrics.UnusableReplies, decision)
	}
	return v.held(metrics.Unsettled, decision)
}

// choose picks the endorser whose reply the agent gets.
func (v *vote) choose(decision *pb.Decision) result {
	first, endorsers := v.samples[0], v.endorsers(decision)
	if slices.Contains(endorsers, first) {
		return result{outcome: metrics.Committed, winner: first}
	}
	if first.spoke {
		return v.held(metrics.TextAlreadySent, decision)
	}
	// A stream may have begun, to keep the connection alive. Only a stream can follow that.
	endorsers = slices.DeleteFunc(endorsers, func(s *sample) bool { return first.stream != nil && s.stream == nil })
	for _, fits := range []func(*sample) bool{v.isOwnModel, v.isPortable} {
		if i := slices.IndexFunc(endorsers, fits); i >= 0 {
			return result{outcome: metrics.Committed, winner: endorsers[i]}
		}
	}
	return v.held(metrics.ForeignState, decision)
}

// isOwnModel is false under another key, since a provider keeps one account's state from another.
func (v *vote) isOwnModel(s *sample) bool {
	var model string
	_ = v.body.Read("model", &model) // If it is no string, no witness has it.
	return !s.witness.IsKeyedApart() && (s.witness.Model == "" || s.witness.Model == model)
}

// isPortable reports whether the agent's own model could carry on from another model's reply.
func (v *vote) isPortable(s *sample) bool {
	return !s.reply.HasState && (!v.asked.Chained || !s.witness.IsKeyedApart())
}
