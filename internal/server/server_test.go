package server

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The tests in cmd/arbiterd run the real daemon. These cover what they cannot provoke, or should not open.

func TestAPanicIsLoggedAndKeptFromTheClient(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	s, err := newServer(Config{Limits: evidence.DefaultLimits(), MemoryBudget: memory.MinBudget}, zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	s.interceptCall, _ = s.interceptors()
	_, err = s.newSession().serveCall(t.Context(), transport{read: func(context.Context, *memory.Lease) ([]byte, error) { panic("a value") }})
	if got := status.Convert(err); got.Code() != codes.Internal || got.Message() != errInternal.Error() || len(got.Details()) > 0 {
		t.Errorf("the client got %v", got)
	}
	fields := logs.FilterMessage("panic").All()[0].ContextMap()
	if !strings.Contains(fields["stack"].(string), t.Name()) || fields["cause"] != "string" {
		t.Errorf("logged %v; want the stack, and the cause's type only", fields)
	}
}

// droppingRPC takes a response and never frees it, as the transport does when it crosses a cancellation.
type droppingRPC struct {
	grpc.ServerStream
	ctx context.Context
}

func (r droppingRPC) Context() context.Context { return r.ctx }
func (r droppingRPC) SendMsg(any) error        { return nil }

func TestAResponseThatCrossesACancellationIsNotAwaited(t *testing.T) {
	s := &server{Config: Config{TransferTimeout: time.Hour}, budget: memory.NewBudget(memory.MinBudget)}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	response := &pb.ArbitrateResponse{Decision: &pb.Decision{Value: strings.Repeat("v", 10_000)}}
	if err := s.send(droppingRPC{ctx: ctx}, response, s.budget.Lease(), 0); err != nil || s.budget.Reserved() != 0 {
		t.Errorf("got %v, with %d bytes still reserved", err, s.budget.Reserved())
	}
}

func TestBeyondLoopbackNeedsTLSAndAuthentication(t *testing.T) {
	for name, c := range map[string]struct {
		config  Config
		ip      net.IP
		allowed bool
	}{
		"loopback":       {Config{}, net.IPv4(127, 0, 0, 1), true},
		"IPv6 loopback":  {Config{}, net.IPv6loopback, true},
		"no host":        {Config{}, nil, false},
		"wildcard":       {Config{}, net.IPv4zero, false},
		"TLS alone":      {Config{TLSCert: "c"}, net.IPv6unspecified, false},
		"tokens alone":   {Config{TokenFile: "t"}, net.IPv4zero, false},
		"TLS and tokens": {Config{TLSCert: "c", TokenFile: "t"}, net.IPv4zero, true},
		"mutual TLS":     {Config{TLSCert: "c", TLSCA: "a"}, net.IPv4zero, true},
		"allowed":        {Config{AllowInsecure: true}, net.IPv4zero, true},
	} {
		s := &server{Config: c.config, log: zap.NewNop()}
		if err := s.checkExposure(&net.TCPAddr{IP: c.ip}); (err == nil) != c.allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBothAPIListenersAreCheckedBeforeTheyBind(t *testing.T) {
	const loopback, everywhere = "127.0.0.1:0", ":0"
	for flag, config := range map[string]Config{
		"--listen":      {Listen: everywhere, AdminListen: loopback},
		"--http-listen": {Listen: loopback, AdminListen: loopback, HTTPListen: everywhere},
	} {
		config.Limits, config.MemoryBudget = evidence.DefaultLimits(), memory.MinBudget
		s, err := newServer(config, zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		services := s.services()
		err = s.listen(services)
		closeListeners(services)
		if err == nil || !strings.HasPrefix(err.Error(), flag) || !strings.Contains(err.Error(), "--allow-insecure") {
			t.Errorf("%s: %v", flag, err)
		}
	}
}

func TestACallWhoseCallerHasLeftIsNotJudged(t *testing.T) {
	s, err := newServer(Config{Limits: evidence.DefaultLimits(), MemoryBudget: memory.MinBudget}, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	s.interceptCall, _ = s.interceptors()
	ctx, hangUp := context.WithCancel(t.Context())
	response, err := s.newSession().serveCall(ctx, transport{
		read: func(context.Context, *memory.Lease) ([]byte, error) { return nil, nil },
		decode: func([]byte, *evidence.Limits, wire.Reserve) (*pb.ArbitrateRequest, error) {
			hangUp()
			return &pb.ArbitrateRequest{MergeNode: "q", Nodes: []*pb.Node{{Id: "q"}}}, nil
		},
	})
	if status.Code(err) != codes.Canceled {
		t.Errorf("got %v, %v", response, err)
	}
}
