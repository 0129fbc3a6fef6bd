package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type narrator struct{ out io.Writer }

func (n narrator) title(text string) { fmt.Fprintf(n.out, "\n=== %s ===\n", text) }

func (n narrator) say(text string) {
	fmt.Fprintln(n.out)
	n.wrapped("> ", text)
}

func (n narrator) wrapped(margin, text string) {
	fmt.Fprintln(n.out, margin+strings.Join(render.Wrap(text, 96), "\n"+margin))
}

// stage is one stream, played aloud.
type stage struct {
	narrator
	stream   pb.ArbiterService_ArbitrateStreamClient
	branches []*pb.Branch
}

// perform plays each story on a stream of its own.
func perform(ctx context.Context, n narrator, service pb.ArbiterServiceClient, stories ...func(*stage) error) error {
	for _, play := range stories {
		stream, err := service.ArbitrateStream(ctx)
		if err != nil {
			return err
		}
		s := &stage{narrator: n, stream: stream}
		if err := errors.Join(play(s), s.end()); err != nil {
			return err
		}
	}
	return nil
}

// ask sends new evidence and prints the decision for node. The story can go on only if the verdict is the one it tells.
func (s *stage) ask(node string, told pb.Verdict, message *pb.ArbitrateStreamRequest) (*pb.Decision, error) {
	message.Decide = []string{node}
	s.branches = append(s.branches, message.GetBranches()...)
	// On io.EOF, Recv has the reason.
	if err := s.stream.Send(message); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	response, err := s.stream.Recv()
	if err != nil {
		return nil, err
	}
	for _, decision := range response.GetDecisions() {
		if decision.GetNodeId() == node {
			fmt.Fprint(s.out, "\n", render.Decision(decision, &pb.ArbitrateRequest{Branches: s.branches}))
			if decision.GetVerdict() == told {
				return decision, nil
			}
		}
	}
	return nil, fmt.Errorf("the daemon did not answer %s for %s", render.Name(told), node)
}

func (s *stage) end() error {
	if err := s.stream.CloseSend(); err != nil {
		return err
	}
	if _, err := s.stream.Recv(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the stream did not end cleanly"), err)
	}
	return nil
}
