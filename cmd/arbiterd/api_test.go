package main_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestEveryWayInGivesTheRulesAnswer(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP)
	c, ctx := client(t, d), deadline(t)
	rules := must(arbiter.New(nil, evidence.DefaultLimits()))
	ids := map[string]bool{}
	for _, req := range []*pb.ArbitrateRequest{workedCase("weak-ancestor"), workedCase("entangled"), unanimous(), bulky(300_000)} {
		fromJSON := func(r reply) *pb.Decision {
			resp := &pb.ArbitrateResponse{}
			return must(resp, protojson.Unmarshal(r.body, resp)).Decision
		}
		fromStream := func(opts ...grpc.CallOption) *pb.Decision {
			s := must(c.ArbitrateStream(ctx, opts...))
			decisions := must(exchange(s, arbiter.AsMessage(req))).Decisions
			check(t, s.CloseSend())
			if _, err := s.Recv(); !errors.Is(err, io.EOF) {
				t.Errorf("the stream ended with %v; want OK", err)
			}
			return decisions[len(decisions)-1]
		}
		want := must(rules.Arbitrate(ctx, req))
		for way, got := range map[string]*pb.Decision{
			"call":        must(c.Arbitrate(ctx, req)).Decision,
			"gzip call":   must(c.Arbitrate(ctx, req, grpc.UseCompressor(gzip.Name))).Decision,
			"stream":      fromStream(),
			"gzip stream": fromStream(grpc.UseCompressor(gzip.Name)),
			"JSON":        fromJSON(post(t, d, asJSON(req), "Content-Type", "Application/JSON; charset=UTF-8")),
			"gzip JSON":   fromJSON(post(t, d, gzipped(asJSON(req)), "Content-Encoding", "gzip")),
		} {
			if got.DecisionId == "" || ids[got.DecisionId] {
				t.Errorf("%s: decision id %q is not new", way, got.DecisionId)
			}
			ids[got.DecisionId], got.DecisionId = true, ""
			if !proto.Equal(got, want) {
				t.Errorf("%s: got %.300v; want %.300v", way, got, want)
			}
		}
	}
	wantMetric(t, d, "arbiter_memory_reserved_bytes", 0)
}

func TestInvalidEvidenceNamesItsField(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t, withHTTP)
	c, req := client(t, d), unanimous()
	req.Branches[2].NodeId = "elsewhere"

	_, err := c.Arbitrate(deadline(t), req)
	wantInvalid(t, err, "branches[2].node_id")
	_, err = exchange(must(c.ArbitrateStream(deadline(t))), arbiter.AsMessage(req))
	wantInvalid(t, err, "branches[2].node_id")
	r := post(t, d, asJSON(req))
	wantInvalid(t, r.err(), "branches[2].node_id")
	if r.code != http.StatusBadRequest {
		t.Errorf("HTTP status %d", r.code)
	}
	wantInvalid(t, post(t, d, []byte(`{"nodes": [{"id": "q", "lunched": 3}]}`)).err(), "nodes[0].lunched")
	wantMetric(t, d, refused("invalid"), 4)
}

func TestMalformedDataIsTheCallersFault(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	valid := must(proto.Marshal(unanimous()))
	badText := bytes.Replace(valid, []byte("yes"), []byte("y\xffs"), 1)
	zipped := gzipped(valid)
	for _, c := range []struct {
		body           []byte
		encoding, want string
	}{
		{frame(0, badText), "identity", "branches[0].value: not valid UTF-8"},
		{frame(0, valid[:len(valid)-1]), "identity", "malformed"},
		{frame(0, []byte("\x02\x00\x1a\x01\xff")), "identity", "malformed"}, // field number 0, then a broken branch
		{frame(0, valid)[:20], "identity", "cut short"},
		{frame(0, valid)[:5], "identity", "cut short"},
		{frame(0, valid)[:3], "identity", "cut short"},
		{frame(1, valid), "identity", "compressed flag"},
		{frame(1, valid), "gzip", "wrongly compressed"},
		{frame(1, nil), "gzip", "wrongly compressed"},
		{frame(1, zipped[:len(zipped)-4]), "gzip", "cut short"},
		{frame(1, append(slices.Clone(zipped), "more than a header"...)), "gzip", "wrongly compressed"},
	} {
		for _, method := range []string{callMethod, streamMethod} {
			wantStatus(t, rawRPC(t, d, method, bytes.NewReader(c.body), "Grpc-Encoding", c.encoding), codes.InvalidArgument, c.want)
		}
	}
	wantStatus(t, rawRPC(t, d, callMethod, nil), codes.InvalidArgument, "no request")
	wantStatus(t, rawRPC(t, d, callMethod, bytes.NewReader(bytes.Repeat(frame(0, valid), 2))), codes.InvalidArgument, "more than one")
	wantMetric(t, d, "arbiter_memory_reserved_bytes", 0)
}

func TestReflectionDescribesTheService(t *testing.T) {
	t.Parallel()
	s := must(reflectionpb.NewServerReflectionClient(daemontest.Start(t).Dial(t)).ServerReflectionInfo(deadline(t)))
	check(t, s.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	if got := must(s.Recv()).String(); !strings.Contains(got, "arbiter.v1.ArbiterService") || !strings.Contains(got, "grpc.health.v1.Health") {
		t.Errorf("services: %s", got)
	}
}
