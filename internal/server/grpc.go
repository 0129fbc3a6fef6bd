package server

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // Without it, grpc-go turns compressed calls away.
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	// windowBytes is what a client may send on a stream before the daemon asks for more.
	// Left to grow by itself, it would reach 16 MiB a stream.
	windowBytes = 64 << 10
	// connectionWindowBytes costs no memory: the streams' windows bound what is buffered.
	connectionWindowBytes = 16 << 20
	maxHeaderBytes        = 16 << 10
	// otherRequestBytes bounds requests for health and reflection, the only ones that grpc-go reads itself.
	otherRequestBytes = 4 << 10
	// callsPerConnection is allowed beside --max-streams, as a client waits in silence at its connection's limit.
	callsPerConnection = 1024
	// streamWorkers keep their grown stacks from call to call. When all are busy, a call gets a new goroutine.
	streamWorkers = 32

	handshakeTimeout = 10 * time.Second
	pingTimeout      = 20 * time.Second
	minClientPing    = 5 * time.Second
	// lastWord lets a health Watch send NOT_SERVING before it is ended.
	lastWord = 200 * time.Millisecond
)

func (s *server) newGRPCServer() *grpc.Server {
	var interceptStream []grpc.StreamServerInterceptor
	s.interceptCall, interceptStream = s.interceptors()
	rpc := grpc.NewServer(
		grpc.Creds(s.newHandshaker()),
		grpc.InTapHandle(s.tap),
		grpc.UnaryInterceptor(s.interceptCall),
		grpc.ChainStreamInterceptor(interceptStream...),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(connectionWindowBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxRecvMsgSize(otherRequestBytes),
		grpc.MaxConcurrentStreams(uint32(s.MaxStreams+callsPerConnection)),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.NumStreamWorkers(streamWorkers),
		// An aged connection takes no new work, but its streams run to their end.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: s.Keepalive, Timeout: pingTimeout, MaxConnectionAge: s.MaxConnectionAge}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minClientPing, PermitWithoutStream: true}),
	)

	// The generated handlers decode before any interceptor runs. These read a request only once it is let in.
	service := pb.ArbiterService_ServiceDesc
	service.Methods, service.Streams = nil, []grpc.StreamDesc{
		{StreamName: "Arbitrate", Handler: s.serveGRPCCall}, // Unary, and so passed over by the stream interceptors.
		{StreamName: "ArbitrateStream", Handler: s.serveStream, ClientStreams: true, ServerStreams: true},
	}
	rpc.RegisterService(&service, nil)
	s.metrics.GRPC.InitializeMetrics(rpc)

	s.health.SetServingStatus(service.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(rpc, s.health)
	reflection.Register(rpc)
	return rpc
}

func finishGRPC(rpc *grpc.Server) func(context.Context) {
	return func(ctx context.Context) {
		defer context.AfterFunc(ctx, rpc.Stop)()
		rpc.GracefulStop()
	}
}

type interruptKey struct{}

// tap runs before an RPC has a goroutine. It is the one place that can replace the context on which
// the transport's reads wait, and so the only way to interrupt a read and still choose the status.
func (s *server) tap(ctx context.Context, info *tap.Info) (context.Context, error) {
	ctx, interrupt := context.WithCancelCause(ctx)
	if strings.HasPrefix(info.FullMethodName, "/arbiter.v1.ArbiterService/") {
		return context.WithValue(ctx, interruptKey{}, interrupt), nil
	}

	// Health and reflection are outside the budget. They are counted apart from the API's streams,
	// so that they cannot crowd them out, and are ended at shutdown, which they would hold up.
	if s.otherRPCs.Add(1) > int64(2*s.MaxConnections) {
		s.otherRPCs.Add(-1)
		s.metrics.Refused(metrics.TooManyStreams)
		interrupt(errTooManyOtherRPCs)
		return ctx, errTooManyOtherRPCs
	}
	stop := context.AfterFunc(s.draining, func() {
		time.AfterFunc(lastWord, func() { interrupt(errShuttingDown) })
	})
	context.AfterFunc(ctx, func() {
		stop()
		s.otherRPCs.Add(-1)
	})
	return ctx, nil
}

// interrupter returns the function that ends an API call's or stream's context with a refusal.
func interrupter(ctx context.Context) context.CancelCauseFunc {
	return ctx.Value(interruptKey{}).(context.CancelCauseFunc)
}
