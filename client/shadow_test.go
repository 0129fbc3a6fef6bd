package client_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// shadowed votes and runs two steps that a gate would refuse, and returns what the Shadow function got.
func shadowed(t *testing.T, address string) (decisions []*pb.Decision, failures []error) {
	c := connect(t, address, client.Options{Shadow: func(d *pb.Decision, err error) {
		decisions, failures = append(decisions, d), append(failures, err)
	}})
	cached := client.Answer{Value: "42", SampleID: "same"}
	result, err := c.Vote(t.Context(), []client.Answer{{Value: "41"}, cached, cached}, client.Rules{})
	if err != nil || result.Value != "42" {
		t.Fatalf("got %q, %v", result.Value, err)
	}

	var paid atomic.Int32
	run := runOn(t, c, client.RunOptions{})
	price := client.Voted(run, textStep{Name: "price", Replicas: 1, Do: says("90")})
	quote := client.Voted(run, textStep{Name: "quote", After: after(price), Rules: client.Rules{Match: client.MatchText}, Do: func(_ ctx, b branch) (string, error) {
		counted(&paid).Queue(b, 1)
		return fresh(b, []string{"no", "At ", "at  "}[b.Index()]+price.In(b))
	}})
	commits(t, quote, "At 90")
	commits(t, quote, "At 90")
	want(t, "calls", run.Calls(), 4)
	want(t, "paid", paid.Load(), 1)
	want(t, "reports", len(decisions), 3)
	return decisions, failures
}

func TestShadowReportsAndDoesNotGate(t *testing.T) {
	decisions, failures := shadowed(t, daemontest.Start(t).Addr)
	want(t, "errors", errors.Join(failures...), nil)
	want(t, "the vote's contamination", fmt.Sprint(decisions[0].GetContamination()), "[CONTAMINATION_CORRELATED]")
	want(t, "the quote's contamination", fmt.Sprint(decisions[2].GetContamination()), "[CONTAMINATION_UPSTREAM]")
}

func TestShadowOutlivesTheDaemon(t *testing.T) {
	_, failures := shadowed(t, socket(t))
	for _, err := range failures {
		wantErr(t, err, client.ErrUnavailable)
	}
}

func TestShadowMakesUpNoAnswer(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{Shadow: func(*pb.Decision, error) {}})
	_, err := c.Vote(t.Context(), samples("", " "), client.Rules{})
	wantText(t, err, "no branch gave an answer")
	wantText(t, fails(t, client.Voted(runOn(t, c, client.RunOptions{}), textStep{Name: "q", Do: says("")})), "no branch gave an answer")
}
