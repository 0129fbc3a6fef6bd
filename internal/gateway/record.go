package gateway

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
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

// count puts a turn's outcome in the metrics and on its span. A hold is no error: it is the gateway at work.
func (t *turn) count(outcome metrics.Outcome) {
	t.counters.Turn(outcome)
	if !t.span.IsRecording() {
		return
	}
	t.span.SetAttributes(attribute.String("arbiter.gateway.outcome", string(outcome)))
	if outcome == metrics.TurnRefused || outcome == metrics.UpstreamFailed || outcome == metrics.Unanswered {
		t.span.SetStatus(codes.Error, string(outcome))
	}
}

// record counts, traces and logs how a vote ended.
func (t *turn) record(r result) {
	t.count(r.outcome)
	if r.decision != nil && t.span.IsRecording() {
		t.daemon.DescribeDecision(t.span, r.decision)
		t.span.SetAttributes(attribute.Int("arbiter.gateway.branches", r.branches), attribute.Int64("arbiter.gateway.tokens", int64(r.tokens)))
	}
	if r.hold != nil {
		tool := t.toolLabel(r.hold.tool)
		t.counters.Held(r.hold.reason, tool, string(t.workflow.OnHold))
		t.span.SetAttributes(attribute.String("arbiter.gateway.held", string(r.hold.reason)))
		t.log(zap.InfoLevel, "held", zap.String("reason", string(r.hold.reason)), zap.String("tool", tool),
			zap.String("on_hold", string(t.workflow.OnHold)), zap.String("decision_id", r.decision.DecisionId))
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

func (t *turn) countFailure(s *sample) {
	if s.failure == nil || t.ctx.Err() != nil || noMemory(s.failure.err) != nil {
		return
	}
	kind, model := metrics.FirstSample, ""
	if s.witness != nil {
		kind, model = metrics.FurtherSample, s.witness.Model
	}
	t.counters.UpstreamError(kind, s.failure.cause)
	t.log(zap.WarnLevel, "a call to a model failed", zap.String("sample", string(kind)), zap.String("witness", model),
		zap.String("cause", string(s.failure.cause)), zap.Error(s.failure.err))
}
