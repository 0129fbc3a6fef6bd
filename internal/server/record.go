package server

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/input/enum"
	"github.com/merge-arbiter/arbiterd/internal/server/counts"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Sampled thins out a log that is above the debug level. In each second, the first hundred lines with one message
// are all written, and after them one in a hundred.
func Sampled(log *zap.Logger) *zap.Logger {
	if log.Core().Enabled(zap.DebugLevel) {
		return log
	}
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, 100, 100)
	}))
}

// newDecisionID returns 128 random bits in hexadecimal. An id is unique, not secret.
func newDecisionID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}

// origin is what an operator finds a decision by.
type origin struct{ workflow, runID, caller, traceID string }

func originOf(ctx context.Context, workflow, runID string) origin {
	return origin{workflow: workflow, runID: runID, caller: grantOf(ctx).Name, traceID: traceID(ctx)}
}

func (o origin) header() decisionlog.Header {
	return decisionlog.Header{Workflow: o.workflow, RunID: o.runID, Caller: o.caller, TraceID: o.traceID}
}

// record puts the answer to one call or message in the decision log, and then in the metrics, the daemon's log and
// the span. Values and findings' messages stay out of the last three.
func (ss *session) record(ctx context.Context, msg *pb.ArbitrateStreamRequest, decisions []*pb.Decision) error {
	from := originOf(ctx, ss.rules.Workflow(), ss.rules.RunID())
	if err := ss.writeDecisionLog(ctx, from, msg, decisions); err != nil {
		return err
	}
	if ss.counts == nil {
		ss.counts = counts.New(ss.server.metrics.Decisions, from.workflow)
	}
	var overturning map[*pb.Decision]bool
	if ss.call != nil {
		ss.counts.Call(ss.call, onlyDecision(decisions))
	} else {
		overturning = ss.counts.Message(msg, decisions)
	}
	for _, decision := range decisions {
		ss.server.logDecision(from, decision, overturning[decision])
	}
	describeSpan(trace.SpanFromContext(ctx), from, decisions)
	return nil
}

func (ss *session) writeDecisionLog(ctx context.Context, from origin, msg *pb.ArbitrateStreamRequest, decisions []*pb.Decision) error {
	writer := ss.server.decisionLog
	if writer == nil {
		return nil
	}
	record := &decisionlog.Record{Header: from.header(), Request: ss.call, Policy: ss.rules.Policy(), Floor: ss.floor, Decisions: decisions}
	if ss.call != nil {
		return writer.Call(ctx, record)
	}
	if ss.log == nil {
		ss.log = writer.NewStream()
	}
	if record.Message = msg; ss.isTurn {
		ss.unlogged = append(ss.unlogged, record)
		return nil
	}
	return ss.log.Message(ctx, record)
}

func (s *server) logDecision(from origin, decision *pb.Decision, overturns bool) {
	log, level, overturned := s.log, zap.InfoLevel, zap.Skip()
	switch {
	case overturns:
		log, overturned = s.unsampled, zap.Bool("overturned", true)
	case decision.Verdict == pb.Verdict_VERDICT_ESCALATE:
		log = s.unsampled
	case decision.Verdict == pb.Verdict_VERDICT_COMMIT:
		level = zap.DebugLevel
	}
	line := log.Check(level, "decision")
	if line == nil {
		return
	}
	raised := zap.Skip()
	if len(decision.Raised) > 0 {
		raised = zap.Strings("raised", decision.Raised)
	}
	line.Write(
		zap.String("decision_id", decision.DecisionId),
		optional("trace_id", from.traceID),
		optional("run_id", from.runID),
		optional("caller", from.caller),
		optional("workflow", from.workflow),
		zap.String("node", decision.NodeId),
		zap.String("verdict", enum.Name(decision.Verdict)),
		overturned,
		zap.Strings("findings", findingNames(decision)),
		zap.Strings("contamination", contaminationNames(decision)),
		zap.Strings("remedies", names(decision.Remedies, (*pb.Remedy).GetAction)),
		raised,
	)
}

// findingNames lists each code once, as a long path can bring thousands of findings.
func findingNames(decision *pb.Decision) []string {
	var list []string
	for _, name := range names(decision.Findings, (*pb.Finding).GetCode) {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

func contaminationNames(decision *pb.Decision) []string {
	return names(decision.Contamination, func(kind pb.Contamination) pb.Contamination { return kind })
}

func names[T any, E protoreflect.Enum](items []T, value func(T) E) []string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = enum.Name(value(item))
	}
	return list
}

func optional(key, value string) zap.Field {
	if value == "" {
		return zap.Skip()
	}
	return zap.String(key, value)
}
