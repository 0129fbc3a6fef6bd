package server

import (
	"context"
	"slices"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// interceptors returns the chains for calls and for streams, outermost first.
func (s *server) interceptors() (grpc.UnaryServerInterceptor, []grpc.StreamServerInterceptor) {
	calls := []grpc.UnaryServerInterceptor{s.metrics.GRPC.UnaryServerInterceptor()}
	streams := []grpc.StreamServerInterceptor{allowDirectReads, s.metrics.GRPC.StreamServerInterceptor()}
	// The logging interceptor builds its fields even if they are not written.
	if s.log.Core().Enabled(zap.DebugLevel) {
		logger, onFinish := logging.LoggerFunc(s.logRPC), logging.WithLogOnEvents(logging.FinishCall)
		calls = append(calls, logging.UnaryServerInterceptor(logger, onFinish))
		streams = append(streams, logging.StreamServerInterceptor(logger, onFinish))
	}
	onPanic := recovery.WithRecoveryHandler(s.recovered)
	calls = append(calls, s.guardCall, recovery.UnaryServerInterceptor(onPanic))
	streams = append(streams, s.guardStream, recovery.StreamServerInterceptor(onPanic))
	return chain(calls), streams
}

// chain joins interceptors as grpc-go would, but gives the result to the HTTP handler too.
func chain(interceptors []grpc.UnaryServerInterceptor) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		for _, interceptor := range slices.Backward(interceptors) {
			next := handler
			handler = func(ctx context.Context, req any) (any, error) { return interceptor(ctx, req, info, next) }
		}
		return handler(ctx, req)
	}
}

func (s *server) guardCall(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (resp any, err error) {
	if ctx, err = s.identify(ctx, info.FullMethod); err == nil {
		resp, err = handler(ctx, req)
	}
	return resp, s.explain(ctx, info.FullMethod, err)
}

func (s *server) guardStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx, err := s.identify(stream.Context(), info.FullMethod)
	if err == nil {
		err = handler(service, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx})
	}
	return s.explain(ctx, info.FullMethod, err)
}

func (s *server) logRPC(ctx context.Context, _ logging.Level, message string, pairs ...any) {
	fields := []zap.Field{optional("trace_id", traceID(withCallersTrace(ctx)))}
	for i := logging.Fields(pairs).Iterator(); i.Next(); {
		// An error about JSON can quote a value.
		if key, value := i.At(); key != "grpc.error" {
			fields = append(fields, zap.Any(key, value))
		}
	}
	s.log.Debug(message, fields...)
}
