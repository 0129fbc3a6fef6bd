package server

import (
	"context"
	"fmt"
	"log"
	"mime"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog/jsonsize"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/server/connlimit"
	"github.com/merge-arbiter/arbiterd/internal/server/wire"
)

var (
	errNoRoute   = refuse(metrics.Invalid, codes.Unimplemented, "the only route is POST "+callInfo.FullMethod)
	errNotPOST   = refuse(metrics.Invalid, codes.Unimplemented, "the method must be POST")
	errMediaType = refuse(metrics.Invalid, codes.InvalidArgument, `send "Content-Type: application/json", in UTF-8, either plain or with "Content-Encoding: gzip"`)
)

type openedKey struct{}

// newHTTPServer has its clients reconnect after --max-connection-age, so that new replicas get their share.
func (s *server) newHTTPServer(handler http.Handler) *http.Server {
	web := s.httpServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if time.Since(r.Context().Value(openedKey{}).(time.Time)) > s.MaxConnectionAge {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	}))
	web.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, openedKey{}, time.Now())
	}
	return web
}

// httpServer speaks only HTTP/1.1, so that the limit on connections is one on requests too.
func (s *server) httpServer(handler http.Handler) *http.Server {
	protocols := &http.Protocols{}
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         protocols,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: handshakeTimeout,
		ReadTimeout:       s.TransferTimeout,
		WriteTimeout:      s.TransferTimeout,
		IdleTimeout:       s.MaxConnectionAge,
		ConnState:         connlimit.Track,
		ErrorLog:          log.New(httpErrors{s}, "", 0),
	}
}

func finishHTTP(web *http.Server) func(context.Context) {
	return func(ctx context.Context) {
		if web.Shutdown(ctx) != nil {
			web.Close()
		}
	}
}

// httpErrors takes net/http's log, which is the only place where it reports a failed handshake.
type httpErrors struct{ server *server }

func (h httpErrors) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if cause, ok := strings.CutPrefix(text, "http: TLS handshake error from "); !ok {
		h.server.log.Warn("HTTP server error", zap.String("error", text))
	} else if !strings.HasSuffix(cause, ": EOF") {
		h.server.handshakeFailed(cause)
	}
	return len(line), nil
}

// withHeadersAsMetadata returns the request's context with the caller's token and trace where a gRPC call has them.
func withHeadersAsMetadata(r *http.Request, authorization []string) context.Context {
	return metadata.NewIncomingContext(r.Context(), metadata.MD{
		"authorization": authorization,
		"traceparent":   r.Header["Traceparent"],
		"tracestate":    r.Header["Tracestate"],
	})
}

func (s *server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := withHeadersAsMetadata(r, r.Header["Authorization"])
	ss := s.newSession()
	defer ss.close()
	read := func(_ context.Context, lease *memory.Lease) ([]byte, error) { return s.readHTTPCall(r, lease) }
	response, err := ss.serveCall(ctx, transport{read, wire.JSONCall})
	if err == nil {
		size := jsonsize.Of(response.ProtoReflect())
		if err = s.explain(ctx, callInfo.FullMethod, ss.lease.Grow(size)); err == nil {
			s.writeJSON(w, http.StatusOK, response, size)
			return
		}
	}
	s.writeJSON(w, httpStatus(err, w.Header()), status.Convert(err).Proto(), 0)
}

func (s *server) readHTTPCall(r *http.Request, lease *memory.Lease) ([]byte, error) {
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	charset, coding := strings.ToLower(parameters["charset"]), strings.ToLower(r.Header.Get("Content-Encoding"))
	switch {
	case r.URL.Path != callInfo.FullMethod:
		return nil, errNoRoute
	case r.Method != http.MethodPost:
		return nil, errNotPOST
	case mediaType != "application/json", charset != "" && charset != "utf-8", coding != "" && coding != "identity" && coding != "gzip":
		return nil, errMediaType
	}
	return readBody(r.Body, r.ContentLength, coding == "gzip", s.Limits.MessageBytes, lease)
}

// httpStatus returns the status for an error, and sets the headers that go with it.
func httpStatus(err error, header http.Header) int {
	r := asRefusal(err)
	switch r {
	case nil: // The client has left.
		return http.StatusRequestTimeout
	case errNoRoute:
		return http.StatusNotFound
	case errNotPOST:
		header.Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed
	case errMediaType:
		return http.StatusUnsupportedMediaType
	}
	switch r.reason {
	case metrics.Invalid:
		return http.StatusBadRequest
	case metrics.Unauthenticated:
		header.Set("WWW-Authenticate", "Bearer")
		return http.StatusUnauthorized
	case metrics.Forbidden:
		return http.StatusForbidden
	case metrics.ShuttingDown:
		return http.StatusServiceUnavailable
	case metrics.SlowClient:
		return http.StatusRequestTimeout
	case metrics.TooLarge:
		return http.StatusRequestEntityTooLarge
	case metrics.Overloaded:
		header.Set("Retry-After", fmt.Sprint(retryLater.RetryDelay.Seconds))
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}

func (s *server) writeJSON(w http.ResponseWriter, code int, message proto.Message, sizeHint int) {
	data, err := protojson.MarshalOptions{UseProtoNames: true}.MarshalAppend(make([]byte, 0, sizeHint), message)
	if err != nil {
		s.log.Error("internal error", zap.Error(err))
		code, data = http.StatusInternalServerError, fmt.Appendf(nil, `{"code":%d,"message":%q}`, codes.Internal, errInternal)
	}
	data = append(data, '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	// The client gets the whole timeout to read, however long the decision took.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.TransferTimeout))
	w.WriteHeader(code)
	_, _ = w.Write(data) // Nobody is left to tell of a failure.
}
