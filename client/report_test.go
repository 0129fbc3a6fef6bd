package client_test

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

type counts struct{ steps, contaminated, calls, tokens float64 }

func countsOf(t *testing.T, daemon *daemontest.Daemon) counts {
	return counts{
		metric(t, daemon, "arbiter_steps_total"), metric(t, daemon, "arbiter_contaminated_steps_total"),
		metric(t, daemon, "arbiter_branch_model_calls_total"), metric(t, daemon, "arbiter_branch_tokens_total"),
	}
}

// cachedAtFirst answers its first three calls from a cache. Each call costs 10 tokens.
func cachedAtFirst() client.Model {
	var calls atomic.Int32
	id := rand.Text()
	return func(ctx, string) (client.Sample, error) {
		if calls.Add(1) > 3 {
			return client.Sample{ID: rand.Text(), Text: "a", Tokens: 10}, nil
		}
		return client.Sample{ID: id, Text: "a", Tokens: 10}, nil
	}
}

func sampling(model client.Model) func(ctx, branch) (string, error) {
	return func(ctx ctx, b branch) (string, error) {
		reply, _ := model(ctx, "")
		return reply.Text, b.Record(reply)
	}
}

func TestARepairedStepCountsOnceThoughAnswersAreLost(t *testing.T) {
	daemon, responses := daemontest.Start(t), 0
	tap := &wire{tamper: func(*pb.ArbitrateStreamResponse) error {
		if responses++; responses%5 == 0 {
			return status.Error(codes.Unavailable, "lost")
		}
		return nil
	}}
	run := runOn(t, connect(t, daemon.Addr, tap.options()), client.RunOptions{})
	for range 10 {
		step := client.Voted(run, textStep{Name: "q", Do: sampling(cachedAtFirst()), Rules: client.Rules{Quorum: &pb.Quorum{Seats: 3}}})
		commits(t, step, "a")
		commits(t, step, "a")
	}
	run.Close()
	want(t, "the stream broke", tap.streams > 5, true)
	want(t, "counts", countsOf(t, daemon), counts{10, 10, 50, 500})
	want(t, "tokens lost", metric(t, daemon, "arbiter_lost_tokens_total", "correlated"), 200)
}

func TestAnAskAndAVoteAreOneStepEach(t *testing.T) {
	daemon := daemontest.Start(t)
	arbiter := connect(t, daemon.Addr, client.Options{})
	_, err := arbiter.Ask(t.Context(), client.Question{Models: []client.Model{cachedAtFirst()}})
	want(t, "error", err, nil)
	want(t, "counts", countsOf(t, daemon), counts{1, 1, 5, 50})

	_, err = arbiter.Vote(t.Context(), []client.Answer{
		{Value: "a", SampleID: "first", Tokens: 1}, {Value: "a", SampleID: "second", Tokens: 1}, {Value: "b", SampleID: "third", Tokens: 1},
	}, client.Rules{})
	want(t, "error", err, nil)
	want(t, "counts", countsOf(t, daemon), counts{2, 1, 8, 53})
}

func TestACancelledCallIsCountedOnceAndItsTokensFollow(t *testing.T) {
	daemon := daemontest.Start(t)
	run := runOn(t, connect(t, daemon.Addr, client.Options{}), client.RunOptions{})
	release, recorded := make(chan struct{}), make(chan struct{})
	commits(t, client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
		if b.Index() == 2 {
			<-release
			defer close(recorded)
		}
		return "a", b.Record(client.Sample{ID: rand.Text(), Tokens: 10})
	}}), "a")
	close(release)
	<-recorded
	run.Close()
	want(t, "counts", countsOf(t, daemon), counts{1, 0, 3, 30})
}

func TestAnInterruptedStepIsCountedWhenItsRunIsClosed(t *testing.T) {
	daemon := daemontest.Start(t)
	run := runOn(t, connect(t, daemon.Addr, client.Options{}), client.RunOptions{})
	interrupted, cancel := context.WithCancel(t.Context())
	_, err := client.Voted(run, textStep{Name: "q", Do: func(ctx, branch) (string, error) { cancel(); return "", nil }}).Commit(interrupted)
	wantErr(t, err, context.Canceled)
	want(t, "steps while it could go on", countsOf(t, daemon).steps, 0)
	run.Close()
	want(t, "steps", countsOf(t, daemon).steps, 1)
}

func TestARepairedDraftCountsAgainstTheStepThatReadsIt(t *testing.T) {
	daemon := daemontest.Start(t)
	run := runOn(t, connect(t, daemon.Addr, client.Options{}), client.RunOptions{})
	commits(t, client.Voted(run, reads(client.Draft(run, textStep{Name: "summary", Do: sampling(cachedAtFirst())}))), "a")
	run.Close()
	got := countsOf(t, daemon)
	want(t, "steps and those contaminated", [2]float64{got.steps, got.contaminated}, [2]float64{1, 1})
}
