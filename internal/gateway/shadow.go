package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// voteBehind starts a vote that outlives its request, unless that would take what others need.
func (t *turn) voteBehind() {
	hasWitness := slices.ContainsFunc(t.witnesses(), func(witness *config.Witness) bool { return !t.isRateLimited(witness) })
	if !hasWitness || !t.shadowShares.take(t.workflow, 0, 1, t.MaxShadowVotes) {
		t.conclude(vote.Outcome{Kind: metrics.ShadowSkipped})
		return
	}
	behind := *t
	behind.agent, t.memory = &answer{isMirrored: true}, nil
	t.shadowVotes.Go(behind.voteAlone)
}

func (t *turn) voteAlone() {
	defer t.shadowShares.giveBack(t.workflow, 1)
	defer t.memory.release()
	defer func() {
		if cause := recover(); cause != nil {
			_ = t.daemon.Recovered(cause)
		}
	}()
	ctx, cancel := t.untilInterrupted(context.WithoutCancel(t.ctx))
	defer cancel()
	t.ctx, t.span = t.daemon.StartSpan(ctx, "gateway.shadow_vote", t.name, t.runID)
	defer t.span.End()
	t.conclude(t.vote())
}

// countedAs returns the name of an outcome in the metrics and the logs.
func (t *turn) countedAs(outcome vote.Outcome) metrics.Outcome {
	switch kind := outcome.Kind; {
	case !t.agent.isMirrored || kind == metrics.Passed || kind == metrics.Abandoned:
		return kind
	case kind == metrics.UpstreamFailed && (t.first == nil || !t.first.IsAnswer()):
		return kind
	case kind == metrics.Held:
		return metrics.ShadowHeld
	case outcome.Replaced:
		return metrics.ShadowReplaced
	case kind == metrics.Committed:
		return metrics.ShadowCommitted
	}
	return metrics.ShadowSkipped
}

func (t *turn) isRateLimited(witness *config.Witness) bool {
	return t.rateLimits.isNear(cmp.Or(witness.Upstream, t.workflow.Upstream).Host)
}

// shadowPause is the least time for which a provider that is at or near its rate limit gets no call of a shadow vote.
// It is longer than the usual Retry-After, so that the allowance refills for the agents' own calls.
const shadowPause = 10 * time.Second

// rateLimits has, for each host in the operator's file, until when shadow votes must leave it alone.
type rateLimits struct{ until sync.Map }

func (l *rateLimits) pause(response *http.Response) {
	l.until.Store(response.Request.URL.Host, time.Now().Add(min(max(protocol.RetryAfter(response.Header), shadowPause), time.Hour)))
}

func (l *rateLimits) isNear(host string) bool {
	until, ok := l.until.Load(host)
	return ok && time.Now().Before(until.(time.Time))
}
