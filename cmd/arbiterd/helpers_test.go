package main_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const (
	patience     = time.Minute
	withHTTP     = "--http-listen=127.0.0.1:0"
	callMethod   = pb.ArbiterService_Arbitrate_FullMethodName
	streamMethod = pb.ArbiterService_ArbitrateStream_FullMethodName
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// vote is one node with a branch for each value.
func vote(values ...string) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{MergeNode: "q", Nodes: []*pb.Node{{Id: "q", Isolation: pb.Isolation_ISOLATION_SEALED}}}
	for i, value := range values {
		id := fmt.Sprint("b", i)
		req.Branches = append(req.Branches, &pb.Branch{Id: id, NodeId: "q", SampleId: id, Value: value})
	}
	return req
}

func unanimous() *pb.ArbitrateRequest { return vote("yes", "yes", "yes") }

// bulky commits a value of that size.
func bulky(size int) *pb.ArbitrateRequest {
	value := strings.Repeat("v", size)
	return vote(value, value, value)
}

func workedCase(name string) *pb.ArbitrateRequest {
	var file struct{ Request json.RawMessage }
	req := &pb.ArbitrateRequest{}
	must(0, json.Unmarshal(must(os.ReadFile("../../testdata/cases/"+name+".json")), &file))
	return must(req, protojson.Unmarshal(file.Request, req))
}

var askAgain = &pb.ArbitrateStreamRequest{Decide: []string{"q"}}

func client(t *testing.T, d *daemontest.Daemon, opts ...grpc.DialOption) pb.ArbiterServiceClient {
	return pb.NewArbiterServiceClient(d.Dial(t, opts...))
}

type stream = pb.ArbiterService_ArbitrateStreamClient

func exchange(s stream, msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	_ = s.Send(msg) // Recv gives the cause.
	return s.Recv()
}

// openStream returns a stream on which q has committed.
func openStream(t *testing.T, c pb.ArbiterServiceClient) stream {
	t.Helper()
	s := must(c.ArbitrateStream(deadline(t)))
	wantStreamCommit(t, s, arbiter.AsMessage(unanimous()))
	return s
}

func wantStreamCommit(t *testing.T, s stream, msg *pb.ArbitrateStreamRequest) {
	t.Helper()
	resp, err := exchange(s, msg)
	if len(resp.GetDecisions()) != 1 || resp.Decisions[0].Verdict != pb.Verdict_VERDICT_COMMIT {
		t.Fatalf("got %v, %v; want a COMMIT", resp, err)
	}
}

func wantCommit(t *testing.T, c pb.ArbiterServiceClient) {
	t.Helper()
	resp, err := c.Arbitrate(deadline(t), unanimous())
	if resp.GetDecision().GetValue() != "yes" {
		t.Fatalf("got %v, %v; want a COMMIT of yes", resp, err)
	}
}

func wantStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if got := status.Convert(err); got.Code() != code || !strings.Contains(got.Message(), text) {
		t.Fatalf("got %v; want %v with %q", err, code, text)
	}
}

func detail[T any](err error) (found T) {
	for _, d := range status.Convert(err).Details() {
		if typed, ok := d.(T); ok {
			return typed
		}
	}
	return found
}

func wantInvalid(t *testing.T, err error, field string) {
	t.Helper()
	wantStatus(t, err, codes.InvalidArgument, field)
	if violations := detail[*errdetails.BadRequest](err).GetFieldViolations(); len(violations) != 1 || violations[0].Field != field {
		t.Fatalf("got violations %v; want one for %q", violations, field)
	}
}

// raw returns a message that is encoded as exactly these bytes.
func raw(data []byte) proto.Message {
	msg := &emptypb.Empty{}
	msg.ProtoReflect().SetUnknown(data)
	return msg
}

func frame(flag byte, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(data))), data...)
}

// rawRPC sends a body over HTTP/2 as it comes, which a gRPC client cannot, and returns the RPC's status.
func rawRPC(t *testing.T, d *daemontest.Daemon, method string, body io.Reader, headers ...string) error {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	resp, err := transport.RoundTrip(newPOST(t, "http://"+d.Addr+method, body, append(headers, "Content-Type", "application/grpc")))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err
	}
	get := func(key string) string { return resp.Header.Get(key) + resp.Trailer.Get(key) }
	return status.Error(codes.Code(must(strconv.Atoi(get("Grpc-Status")))), get("Grpc-Message"))
}

// stalled is a body that yields start at once, and the rest when finish is called.
func stalled(t *testing.T, start []byte) (body io.Reader, finish func(rest []byte)) {
	reader, writer := io.Pipe()
	t.Cleanup(func() { writer.Close() })
	return struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(start), reader), reader}, func(rest []byte) {
			_, _ = writer.Write(rest) // The call's result shows a failure.
			writer.Close()
		}
}

func newPOST(t *testing.T, url string, body io.Reader, headers []string) *http.Request {
	req := must(http.NewRequestWithContext(deadline(t), http.MethodPost, url, body))
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

type reply struct {
	code   int
	header http.Header
	body   []byte
}

func (r reply) err() error {
	st := &statuspb.Status{}
	return status.ErrorProto(must(st, protojson.Unmarshal(r.body, st)))
}

func do(t *testing.T, transport *http.Transport, req *http.Request) reply {
	t.Helper()
	defer transport.CloseIdleConnections()
	resp, err := transport.RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, must(io.ReadAll(resp.Body))}
}

func post(t *testing.T, d *daemontest.Daemon, body []byte, headers ...string) reply {
	t.Helper()
	return do(t, &http.Transport{}, newPOST(t, "http://"+d.HTTPAddr+callMethod, bytes.NewReader(body), headers))
}

func get(t *testing.T, address, path string) reply {
	t.Helper()
	return do(t, &http.Transport{}, must(http.NewRequestWithContext(deadline(t), http.MethodGet, "http://"+address+path, nil)))
}

func asJSON(msg proto.Message) []byte { return must(protojson.Marshal(msg)) }

// wantMetric waits for a series to have a value, as some change just after the response is sent.
func wantMetric(t *testing.T, d *daemontest.Daemon, series string, want float64) {
	t.Helper()
	for end := time.Now().Add(patience / 4); ; time.Sleep(10 * time.Millisecond) {
		got, exists := must(d.Scrape())[series]
		if exists && got == want {
			return
		}
		if !exists || time.Now().After(end) {
			t.Fatalf("%s = %v (exists: %v); want %v", series, got, exists, want)
		}
	}
}

func refused(reason string) string { return `arbiter_refused_requests_total{reason="` + reason + `"}` }

func waitForLog(t *testing.T, d *daemontest.Daemon, text string) {
	t.Helper()
	eventually(t, "a log line with "+text, func() bool { return strings.Contains(d.Logs(), text) })
}

// run runs arbiterd to its end, on free ports.
func run(t *testing.T, args ...string) (output string, err error) {
	cmd := exec.CommandContext(deadline(t), daemontest.Binary(t), args...)
	cmd.Env = append(cmd.Environ(), "ARBITERD_LISTEN=127.0.0.1:0", "ARBITERD_ADMIN_LISTEN=127.0.0.1:0")
	text, err := cmd.CombinedOutput()
	return string(text), err
}

func wantNoStart(t *testing.T, cause string, args ...string) {
	t.Helper()
	if output, err := run(t, args...); err == nil || !strings.Contains(output, cause) || strings.Contains(output, `"listening"`) {
		t.Errorf("arbiterd %q: %v, %q; want a failure with %q", args, err, output, cause)
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// replaceFile swaps the content in one step, so that a reload never sees half of it.
func replaceFile(t *testing.T, path, content string) {
	check(t, os.Rename(writeFile(t, content), path))
}

func withToken(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(deadline(t), "authorization", "Bearer "+token)
}
