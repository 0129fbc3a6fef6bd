package client_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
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

func TestAskInShadowModeReturnsTheFirstModelsAnswer(t *testing.T) {
	c, got := shadowClient(t, daemontest.Start(t).Addr)
	result, err := c.Ask(t.Context(), client.Question{Models: []client.Model{saying("41"), saying("42"), saying("42")}})
	want(t, "result", fmt.Sprint(result.Value, result.Tally, err), "41[{42 2} {41 1}] <nil>")
	want(t, "the arbiter's value", got.decisions[0].GetValue(), "42")
}

func TestAStepMayAsk(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	commits(t, client.Given(runOn(t, c, client.RunOptions{}), textStep{Name: "q", Do: func(ctx ctx, _ branch) (string, error) {
		result, err := c.Ask(ctx, client.Question{Models: []client.Model{saying("a")}})
		return result.Value, err
	}}), "a")
}
