//go:build compat

package compat

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type (
	step   = client.Step[string]
	branch = *client.Branch
)

func connect(t *testing.T, address string, options client.Options) *client.Client {
	c, err := client.New(address, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// commit runs one step whose branches do something and then give the answer that it returns.
func commit(t *testing.T, c *client.Client, options client.RunOptions, rules client.Rules, do func(branch) string) error {
	run := c.NewRun(options)
	defer run.Close()
	_, err := client.Voted(run, step{Name: "q", Rules: rules, Do: fresh(do)}).Commit(t.Context())
	return err
}

func fresh(do func(branch) string) func(context.Context, branch) (string, error) {
	return func(_ context.Context, b branch) (string, error) {
		b.Sampled(rand.Text())
		return do(b), nil
	}
}

func agree(branch) string { return "a" }

func vote(ctx context.Context, c *client.Client, rules client.Rules, targets ...client.Target) error {
	var answers []client.Answer
	for range 3 {
		answers = append(answers, client.Answer{Value: "a", SampleID: rand.Text()}.WithSampleIDs(rand.Text()).WithTargets(targets...))
	}
	_, err := c.Vote(ctx, answers, rules)
	return err
}

func ask(ctx context.Context, c *client.Client, lead int) error {
	model := func(context.Context, string) (client.Sample, error) { return client.Sample{Text: "a", Tokens: 9}, nil }
	_, err := c.Ask(ctx, client.Question{Models: []client.Model{model}, Lead: lead})
	return err
}

func TestNewGoFeaturesFailClearlyOnTheOldDaemon(t *testing.T) {
	use := func(address string) map[string]error {
		ctx, c := t.Context(), connect(t, address, client.Options{})
		lead, target := client.Rules{Quorum: &pb.Quorum{Lead: 2}}, client.Target{Name: "pay.to", Value: "DE89", Vouched: true}
		return map[string]error{
			"a vote's lead":     vote(ctx, c, lead),
			"a vote's match":    vote(ctx, c, client.Rules{Match: client.MatchAnswer}),
			"a vote's target":   vote(ctx, c, client.Rules{}, target),
			"a vote's run id":   vote(client.WithRunID(ctx, "r"), c, client.Rules{}),
			"a policy's quorum": vote(ctx, connect(t, address, client.Options{Policy: &pb.Policy{Quorum: &pb.Quorum{Seats: 3}}}), client.Rules{}),
			"an ask's lead":     ask(ctx, c, 3),
			"a step's lead":     commit(t, c, client.RunOptions{}, lead, agree),
			"a step's match":    commit(t, c, client.RunOptions{}, client.Rules{Match: client.MatchAnswer}, agree),
			"a step's target":   commit(t, c, client.RunOptions{}, client.Rules{}, func(b branch) string { b.Target(target); return "a" }),
			"a run's id":        commit(t, c, client.RunOptions{ID: "r"}, client.Rules{}, agree),
		}
	}
	for feature, err := range use(workingTree.startDaemon(t).Addr) {
		if err != nil {
			t.Errorf("%s on the new daemon: %v", feature, err)
		}
	}
	for feature, err := range use(release.startDaemon(t).Addr) {
		if !errors.Is(err, client.ErrOldDaemon) {
			t.Errorf("%s on the old daemon: error = %v, want ErrOldDaemon", feature, err)
		}
	}
}

func TestPlainGoProgramsStayGatedOnTheOldDaemon(t *testing.T) {
	c := connect(t, release.startDaemon(t).Addr, client.Options{})
	plain := func(budget int, do func(branch) string) error {
		return commit(t, c, client.RunOptions{Budget: budget}, client.Rules{}, do)
	}
	noise := func(b branch) string { return fmt.Sprint(b.Index()) }
	for name, test := range map[string]struct{ got, want error }{
		"a vote":                  {vote(t.Context(), c, client.Rules{}), nil},
		"an ask":                  {ask(t.Context(), c, 0), nil},
		"two samples in a branch": {plain(0, func(b branch) string { b.Sampled(rand.Text()); return "a" }), nil},
		"a replay in each branch": {plain(0, func(b branch) string { b.Sampled("cached"); return "a" }), client.ErrBudget},
		"the step's budget":       {plain(0, noise), client.ErrBudget},
		"the run's budget":        {plain(4, noise), client.ErrBudget},
		"too small a budget":      {plain(2, agree), client.ErrBudget},
	} {
		if !errors.Is(test.got, test.want) {
			t.Errorf("%s: error = %v, want %v", name, test.got, test.want)
		}
	}

	// One id for each branch cannot say that the third answer replays both of the others.
	first, second := client.Answer{Value: "a", SampleID: rand.Text()}, client.Answer{Value: "a", SampleID: rand.Text()}
	if _, err := c.Vote(t.Context(), []client.Answer{first, second, first.WithSampleIDs(second.SampleID)}, client.Rules{}); !errors.Is(err, client.ErrOldDaemon) {
		t.Errorf("answers that are linked through a third: error = %v, want ErrOldDaemon", err)
	}
}

func TestALongGoRunIsFoldedForTheOldDaemon(t *testing.T) {
	run := connect(t, release.startDaemon(t).Addr, client.Options{}).NewRun(client.RunOptions{})
	defer run.Close()
	long := strings.Repeat("x", 15_000) // so that the evidence soon passes the size at which it is folded
	last := client.Voted(run, step{Name: "plurality", Replicas: 5, Rules: client.Rules{Quorum: &pb.Quorum{Seats: 2}},
		Do: fresh(func(b branch) string { return fmt.Sprint(max(b.Index(), 1)) })})
	for range 40 {
		last = client.Voted(run, step{Name: "turn", After: []client.Dependency{last}, Do: fresh(func(branch) string { return long })})
	}
	if _, err := last.Commit(t.Context()); err != nil || run.Calls() != 5+40*3 {
		t.Fatalf("%d calls, and the error %v", run.Calls(), err)
	}
}

func TestThePythonClientOnTheOldDaemon(t *testing.T) {
	t.Setenv("OLD_DAEMON", release.startDaemon(t).Addr)
	t.Setenv("NEW_DAEMON", workingTree.startDaemon(t).Addr)
	workingTree.python(t, "-m", "pytest", "--quiet", "--tb=short", "-p", "no:cacheprovider", "test/compat/test_old_daemon.py").output(t)
}
