package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

const callMethod = pb.ArbiterService_Arbitrate_FullMethodName

func (c *client) pick(examples []example) example { return examples[c.random.IntN(len(examples))] }

func (c *client) sometimesGzip() grpc.CallOption {
	if c.random.IntN(8) == 0 {
		return grpc.UseCompressor(gzip.Name)
	}
	return grpc.EmptyCallOption{}
}

func (c *client) call(ctx context.Context) error      { return c.ask(ctx, c.pick(c.corpus.worked)) }
func (c *client) callLarge(ctx context.Context) error { return c.ask(ctx, c.pick(c.corpus.large)) }

func (c *client) ask(ctx context.Context, e example) error {
	resp, err := pb.NewArbiterServiceClient(c.conn).Arbitrate(ctx, e.request, c.sometimesGzip())
	if err != nil {
		return err
	}
	return e.check(resp.Decision)
}

func (c *client) callJSON(ctx context.Context) error {
	e := c.pick(c.corpus.worked)
	body, err := protojson.Marshal(e.request)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.daemon.HTTPAddr+callMethod, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.web.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		refusal := &statuspb.Status{}
		if err := protojson.Unmarshal(body, refusal); err != nil || refusal.Code == 0 {
			return fmt.Errorf("%s: %s", resp.Status, body)
		}
		return status.ErrorProto(refusal)
	}
	answer := &pb.ArbitrateResponse{}
	if err := protojson.Unmarshal(body, answer); err != nil {
		return err
	}
	return e.check(answer.Decision)
}

type stream = pb.ArbiterService_ArbitrateStreamClient

func exchange(s stream, msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	_ = s.Send(msg) // Recv gives the cause.
	return s.Recv()
}

// open starts a stream with a request's nodes and these of its branches.
func open(ctx context.Context, conn *grpc.ClientConn, req *pb.ArbitrateRequest, branches []*pb.Branch) (stream, error) {
	s, err := pb.NewArbiterServiceClient(conn).ArbitrateStream(ctx)
	if err != nil {
		return nil, err
	}
	_, err = exchange(s, &pb.ArbitrateStreamRequest{
		Nodes: req.Nodes, Branches: branches, Checkpoints: req.Checkpoints, Baselines: req.Baselines, Policy: req.Policy, Workflow: req.Workflow,
	})
	return s, err
}

func (c *client) stream(ctx context.Context) error {
	e := c.pick(c.corpus.worked)
	messages := casetest.AsStream(e.request)
	s, err := open(ctx, c.conn, e.request, messages[0].Branches)
	if err != nil {
		return err
	}
	if err = c.finish(s, e, messages[1:len(messages)-1]); isShed(err) {
		return errors.New("a stream in progress was shed")
	}
	return err
}

// finish sends the branches in any order, and checks the answer.
func (c *client) finish(s stream, e example, branches []*pb.ArbitrateStreamRequest) error {
	for _, i := range c.random.Perm(len(branches)) {
		if _, err := exchange(s, branches[i]); err != nil {
			return err
		}
	}
	resp, err := exchange(s, &pb.ArbitrateStreamRequest{Decide: []string{e.request.MergeNode}, Explain: e.request.Explain})
	if err != nil {
		return err
	}
	if len(resp.Decisions) != 1 {
		return fmt.Errorf("%d decisions for one node", len(resp.Decisions))
	}
	if err := errors.Join(e.check(resp.Decisions[0]), s.CloseSend()); err != nil {
		return err
	}
	if _, err := s.Recv(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("the stream did not end with OK: %w", err)
	}
	return nil
}

// expect passes an error with that code, and lets one that sheds through to be counted.
func expect(err error, code codes.Code) error {
	if isShed(err) {
		return err
	}
	if status.Code(err) != code {
		return fmt.Errorf("got %s; want %s", status.Convert(err), code)
	}
	return nil
}

func (c *client) sendBytes(ctx context.Context, data []byte, opts ...grpc.CallOption) error {
	req := &emptypb.Empty{}
	req.ProtoReflect().SetUnknown(data)
	return c.conn.Invoke(ctx, callMethod, req, &emptypb.Empty{}, opts...)
}

func (c *client) sendInvalid(ctx context.Context) error {
	req := c.pick(c.corpus.worked).request
	if c.random.IntN(4) == 0 {
		_, err := open(ctx, c.conn, req, []*pb.Branch{{Id: "stray", NodeId: "no such node"}})
		return expect(err, codes.InvalidArgument)
	}
	data, err := proto.Marshal(req)
	if err != nil {
		return err
	}
	// A branch with no id, a workflow that is not UTF-8, an unknown field, and a field cut short.
	flaws := []string{"\x1a\x00", "\x3a\x01\xff", "\xf8\x07\x01", "\x1a\x7f"}
	return expect(c.sendBytes(ctx, append(data, flaws[c.random.IntN(len(flaws))]...)), codes.InvalidArgument)
}

var emptyBranches = bytes.Repeat([]byte("\x1a\x00"), 17<<20/2)

// sendHuge sends at once more than the cap would hold, in messages under and over the size limit.
func (c *client) sendHuge(ctx context.Context) error {
	var burst sync.WaitGroup
	errs := make([]error, 20)
	for i := range errs {
		size, want, compression := 15<<20, codes.InvalidArgument, c.sometimesGzip()
		if i%5 == 0 {
			size, want = len(emptyBranches), codes.ResourceExhausted
		}
		burst.Go(func() {
			if errs[i] = expect(c.sendBytes(ctx, emptyBranches[:size], compression), want); isShed(errs[i]) {
				c.shed.Add(1)
				errs[i] = nil
			}
		})
	}
	burst.Wait()
	return errors.Join(errs...)
}

func (c *client) cancelCall(ctx context.Context) error {
	e := c.pick(c.corpus.worked)
	if c.random.IntN(50) == 0 {
		e = c.pick(c.corpus.large)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	time.AfterFunc(time.Duration(c.random.Int64N(int64(2*time.Millisecond))), cancel)
	if err := c.ask(ctx, e); status.Code(err) != codes.Canceled {
		return err
	}
	return nil
}

func (c *client) leaveStream(context.Context) error {
	req := c.pick(c.corpus.worked).request
	_, err := open(c.round, c.conn, req, req.Branches)
	return err
}

func (c *client) dropConnection(ctx context.Context) error {
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	req := c.pick(c.corpus.worked).request
	s, err := open(ctx, conn, req, nil)
	if err != nil {
		return err
	}
	return s.Send(&pb.ArbitrateStreamRequest{Branches: req.Branches})
}

func (c *client) neverRead(context.Context) error {
	conn, err := c.dial(c.round, grpc.WithStaticStreamWindowSize(64<<10))
	if err != nil {
		return err
	}
	req := c.corpus.large[1].request // Its answer is larger than the window.
	s, err := open(c.round, conn, req, req.Branches)
	for i := 0; i < 5 && err == nil; i++ {
		err = s.Send(&pb.ArbitrateStreamRequest{Decide: []string{req.MergeNode}})
	}
	return err
}
