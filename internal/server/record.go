package server

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/policyflag"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// newDecisionID returns 128 random bits in hexadecimal. An id is unique, not secret.
func newDecisionID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}

// record puts a decision in the metrics and the daemon's log. Values and findings' messages stay out.
func (s *server) record(ctx context.Context, workflow string, decision *pb.Decision, took time.Duration, repeat bool) {
	s.metrics.Timed(took)
	if !repeat {
		s.metrics.Count(workflow, decision)
	}
	level := zap.InfoLevel
	if decision.Verdict == pb.Verdict_VERDICT_COMMIT {
		level = zap.DebugLevel
	}
	if line := s.log.Check(level, "decision"); line != nil {
		line.Write(
			zap.String("decision_id", decision.DecisionId),
			traceID(ctx),
			optional("workflow", workflow),
			zap.String("node", decision.NodeId),
			zap.String("verdict", shortName(decision.Verdict)),
			names("findings", decision.Findings, (*pb.Finding).GetCode),
			names("contamination", decision.Contamination, func(kind pb.Contamination) pb.Contamination { return kind }),
			names("remedies", decision.Remedies, (*pb.Remedy).GetAction),
		)
	}
}

func shortName(value protoreflect.Enum) string {
	return policyflag.ShortName(value.Descriptor().Values().ByNumber(value.Number()))
}

func names[T any, E protoreflect.Enum](key string, items []T, enum func(T) E) zap.Field {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = shortName(enum(item))
	}
	return zap.Strings(key, list)
}

func optional(key, value string) zap.Field {
	if value == "" {
		return zap.Skip()
	}
	return zap.String(key, value)
}

// traceParent is W3C Trace Context's header: version, trace id, parent id, flags, and in later versions more.
var traceParent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(?:-|$)`)

func traceID(ctx context.Context) zap.Field {
	for _, header := range metadata.ValueFromIncomingContext(ctx, "traceparent") {
		if match := traceParent.FindStringSubmatch(header); match != nil && strings.Trim(match[1], "0") != "" {
			return zap.String("trace_id", match[1])
		}
	}
	return zap.Skip()
}
