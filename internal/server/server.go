// Package server serves the arbiter over gRPC and HTTP.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Run serves until ctx ends.
func Run(ctx context.Context, apiAddr, adminAddr string, policy *pb.Policy, log *zap.Logger) error {
	limits := evidence.DefaultLimits()
	rules, err := arbiter.New(policy, limits)
	if err != nil {
		return err
	}
	network, scheme := "tcp", ""
	if path, ok := strings.CutPrefix(apiAddr, "unix://"); ok {
		network, scheme, apiAddr = "unix", "unix://", path
	}
	api, err := net.Listen(network, apiAddr)
	if err != nil {
		return err
	}
	admin, err := net.Listen("tcp", adminAddr)
	if err != nil {
		return err
	}
	rpc := grpc.NewServer(grpc.MaxRecvMsgSize(limits.MessageBytes))
	pb.RegisterArbiterServiceServer(rpc, &service{rules: rules})
	checks := health.NewServer()
	checks.SetServingStatus(pb.ArbiterService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(rpc, checks)
	reflection.Register(rpc)
	defer rpc.Stop()
	mux := http.NewServeMux()
	for _, path := range []string{"/healthz", "/readyz"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	}
	failed := make(chan error, 2)
	go func() { failed <- rpc.Serve(api) }()
	go func() { failed <- http.Serve(admin, mux) }()
	log.Info("listening", zap.String("api", scheme+api.Addr().String()), zap.Stringer("admin", admin.Addr()))
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

type service struct {
	pb.UnimplementedArbiterServiceServer
	rules *arbiter.Arbiter
}

func (s *service) Arbitrate(ctx context.Context, req *pb.ArbitrateRequest) (*pb.ArbitrateResponse, error) {
	decision, err := s.rules.Arbitrate(ctx, req)
	if err != nil {
		return nil, toStatus(err)
	}
	decision.DecisionId = rand.Text()
	return &pb.ArbitrateResponse{Decision: decision}, nil
}

func (s *service) ArbitrateStream(stream pb.ArbiterService_ArbitrateStreamServer) error {
	session := s.rules.NewSession()
	for {
		msg, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		decisions, err := session.Apply(stream.Context(), msg)
		if err != nil {
			return toStatus(err)
		}
		for _, decision := range decisions {
			decision.DecisionId = rand.Text()
		}
		if err := stream.Send(&pb.ArbitrateStreamResponse{Decisions: decisions}); err != nil {
			return err
		}
	}
}

func toStatus(err error) error {
	refusal, ok := errors.AsType[*evidence.Error](err)
	if !ok {
		return status.FromContextError(err).Err()
	}
	if refusal.TooLarge {
		return status.Error(codes.ResourceExhausted, refusal.Error())
	}
	st, err := status.New(codes.InvalidArgument, refusal.Error()).WithDetails(&errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: refusal.Field, Description: refusal.Cause}},
	})
	if err != nil {
		return err
	}
	return st.Err()
}
