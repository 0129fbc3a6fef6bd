package gateway

import (
	"slices"
	"sync"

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

// noteOffers reports, once for each tool, where the settings and the tools that the agent offers do not fit.
func (t *turn) noteOffers() {
	for _, offer := range t.asked.Offers {
		if !t.noteTool(offer.Name) {
			continue
		}
		if missing := t.workflow.Tools.MissingTargets(offer); len(missing) > 0 {
			t.log(zap.WarnLevel, "a tool has no argument that its targets name, so that target is not checked",
				zap.String("tool", printable.Clip(offer.Name, nameWidth)), zap.Strings("targets", missing))
		}
	}
}

// noteTool reports whether a tool is new to these settings, and logs it if they do not list it.
func (t *turn) noteTool(name string) bool {
	name = printable.Clip(name, 4*nameWidth)
	if !t.notices.first(t.workflow.Tools, name) {
		return false
	}
	if _, entry := t.workflow.Tools.Lookup(name); entry == "" {
		t.log(zap.WarnLevel, "a tool is not listed, so it is an effect and all its arguments are voted on",
			zap.String("tool", printable.Clip(name, nameWidth)))
	}
	return true
}

// maxNotices bounds what callers can make the gateway remember. Past it, it forgets them all.
const maxNotices = 10_000

// notices remembers the tools that the log has spoken of. A reload brings new settings, and so a new start.
type notices struct {
	mu   sync.Mutex
	seen map[notice]bool
}

type notice struct {
	settings *tools.Settings
	tool     string
}

func (n *notices) first(settings *tools.Settings, tool string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.seen[notice{settings, tool}] {
		return false
	}
	if n.seen == nil || len(n.seen) == maxNotices {
		n.seen = map[notice]bool{}
	}
	n.seen[notice{settings, tool}] = true
	return true
}
