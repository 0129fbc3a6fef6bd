package client_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func saying(text string) client.Model {
	return func(ctx, string) (client.Sample, error) { return client.Sample{Text: text}, nil }
}

func TestAskDrawsEachRoundSideBySide(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	first, second := meet(3), meet(2)
	model := func(opening string) client.Model {
		asked := false
		return func(_ ctx, prompt string) (client.Sample, error) {
			if asked {
				second()
				return client.Sample{Text: prompt}, nil
			}
			asked = true
			first()
			return client.Sample{Text: opening}, nil
		}
	}
	result, err := c.Ask(t.Context(), client.Question{Prompt: "42", Models: []client.Model{model("42"), model("41"), model("42")}, Lead: 3})
	want(t, "result", fmt.Sprint(result.Value, result.Tally, result.Samples, err), "42[{42 4} {41 1}] 5 <nil>")
}

func TestAskDrawsWhatAStricterDaemonWants(t *testing.T) {
	c := connect(t, daemontest.Start(t, "--max-faults=2").Addr, client.Options{})
	result, err := c.Ask(t.Context(), client.Question{Models: []client.Model{saying("a")}})
	want(t, "result", fmt.Sprint(result.Tally, err), "[{a 5}] <nil>")
}

func TestAskSaysWhyItFailed(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	quota := errors.New("quota")
	replay := func(ctx, string) (client.Sample, error) { return client.Sample{ID: "cached", Text: "a"}, nil }
	for text, question := range map[string]client.Question{
		"Question.Models":  {},
		"none that is nil": {Models: []client.Model{nil}},
		"Question.Lead":    {Models: []client.Model{saying("a")}, Lead: -1},
		"0 of 4":           {Models: []client.Model{saying("a")}, Lead: 5, MaxBranches: 4},
		"CORRELATED_VOTES": {Models: []client.Model{replay}},
		"quota":            {Models: []client.Model{func(ctx, string) (client.Sample, error) { return client.Sample{}, quota }}},
		"panic":            {Models: []client.Model{saying("a")}, Extract: func(text string) string { return text[5:] }},
	} {
		result, err := c.Ask(t.Context(), question)
		wantText(t, err, text)
		want(t, "value", result.Value, "")
	}
}

func TestAskInShadowModeOutlivesAModelAndTheDaemon(t *testing.T) {
	slow := func(ctx ctx, _ string) (client.Sample, error) { <-ctx.Done(); return client.Sample{}, ctx.Err() }
	c, got := shadowClient(t, socket(t))
	result, err := c.Ask(t.Context(), client.Question{Models: []client.Model{slow, saying("42"), saying("42")}, Timeout: time.Second})
	want(t, "result", fmt.Sprint(result.Value, err), "42<nil>")
	want(t, "reports", len(got.decisions), 1)

	_, err = c.Ask(t.Context(), client.Question{Models: []client.Model{saying(" ")}})
	wantText(t, err, "no branch gave an answer")
}

func TestAskHoldsAnAnswerWhoseTargetIsNotVouched(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	_, err := c.Ask(t.Context(), client.Question{Models: []client.Model{saying("DE89")}, Targets: func(answer string) []client.Target {
		return []client.Target{{Name: "account", Value: answer}}
	}})
	wantText(t, refusal(t, err, pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET), "DE89")
}

func TestAStepMayAsk(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	commits(t, client.Given(runOn(t, c, client.RunOptions{}), textStep{Name: "q", Do: func(ctx ctx, _ branch) (string, error) {
		result, err := c.Ask(ctx, client.Question{Models: []client.Model{saying("a")}})
		return result.Value, err
	}}), "a")
}
