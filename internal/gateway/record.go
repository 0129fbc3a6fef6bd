package gateway

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/printable"
)

// nameWidth is the most of a name from a request or a reply that goes into a log line or a label.
const nameWidth = 64

// log writes a line about the turn. No field may quote a conversation, an argument or a header.
func (t *turn) log(level zapcore.Level, message string, fields ...zap.Field) {
	if line := t.daemon.Log.Check(level, message); line != nil {
		fields = append(fields, zap.String("workflow", printable.Clip(t.name, nameWidth)))
		if t.runID != "" {
			fields = append(fields, zap.String("run_id", printable.Clip(t.runID, t.daemon.IDBytes)))
		}
		line.Write(append(fields, t.daemon.CallerFields(t.ctx)...)...)
	}
}

// record puts a turn's outcome in the metrics, on its span and in the daemon's log.
func (t *turn) record(outcome vote.Outcome) {
	kind := t.countedAs(outcome)
	if t.counters == nil {
		t.counters = t.daemon.Metrics.Workflow("none")
	}
	if t.isTurn || kind == metrics.TurnRefused {
		t.counters.Turn(kind)
	}
	if t.span.IsRecording() {
		t.trace(kind, outcome)
	}
	switch hold := outcome.Hold; {
	case hold != nil:
		t.counters.Held(hold.Reason, hold.Tool, string(t.workflow.OnHold))
		t.log(zap.InfoLevel, "held", zap.String("reason", string(hold.Reason)), zap.String("tool", hold.Tool),
			zap.String("on_hold", string(t.workflow.OnHold)), zap.String("decision_id", hold.DecisionID), zap.String("hold_id", hold.ID))
	case kind == metrics.TurnRefused && outcome.Problem.Code != codeUnauthorized: // Admit has logged that.
		t.log(zap.InfoLevel, "refused", zap.String("method", "gateway"), zap.String("reason", outcome.Problem.Code))
	}
}

// trace takes a hold for no error: it is the gateway at work.
func (t *turn) trace(kind metrics.Outcome, outcome vote.Outcome) {
	t.span.SetAttributes(attribute.String("arbiter.gateway.outcome", string(kind)))
	if kind == metrics.TurnRefused || kind == metrics.UpstreamFailed || kind == metrics.Unanswered {
		t.span.SetStatus(codes.Error, string(kind))
	}
	if outcome.Decision != nil {
		t.daemon.DescribeDecision(t.span, outcome.Decision)
	}
	if outcome.Branches > 0 {
		t.span.SetAttributes(attribute.Int("arbiter.gateway.branches", outcome.Branches), attribute.Int64("arbiter.gateway.tokens", int64(outcome.Tokens)))
	}
	if outcome.Hold != nil {
		t.span.SetAttributes(attribute.String("arbiter.gateway.held", string(outcome.Hold.Reason)))
	}
}

// toolLabel keeps a name that the model made up out of labels and logs.
func (t *turn) toolLabel(name string) string {
	_, entry := t.workflow.Tools.Lookup(name)
	switch {
	case name == "":
		return "none"
	case entry == name || slices.ContainsFunc(t.asked.Offers, func(offer tools.Offer) bool { return offer.Name == name }):
		return printable.Clip(name, nameWidth-4) // which keeps it within an id's limit, in bytes
	}
	return "other"
}

// countFailure counts and logs a call that failed. The witness is nil for the agent's own call.
func (t *turn) countFailure(witness *config.Witness, failure *vote.Failure) {
	if failure == nil || noMemory(failure.Err) != nil {
		return
	}
	kind, model := metrics.FirstSample, ""
	if witness != nil {
		kind, model = metrics.FurtherSample, witness.Model
	}
	t.counters.UpstreamError(kind, failure.Cause)
	t.log(zap.WarnLevel, "a call to a model failed", zap.String("sample", string(kind)), zap.String("witness", model),
		zap.String("cause", string(failure.Cause)), zap.Error(failure.Err))
}
