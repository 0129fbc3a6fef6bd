package client_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const correlated = pb.FindingCode_FINDING_CODE_CORRELATED_VOTES

var longText = strings.Repeat("Each shelf takes fourteen jars, and there are six shelves. ", 4)

func TestUnvotedTextInDataShowsAReplay(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	type answer struct{ Reasoning, Total string }
	step := client.Step[answer]{Name: "q", Budget: 3, Do: func(_ ctx, b branch) (answer, error) {
		return answer{longText, "81"}, b.Record(client.Sample{
			ID: fmt.Sprint("response-", b.Index()), Text: "```json\n{\"total\": \"81\", \"reasoning\": \"" + longText + "\"}\n```",
		})
	}}
	commits(t, client.Voted(run, step), answer{longText, "81"})
	step.Key = func(a answer) string { return a.Total }
	_ = refusal(t, fails(t, client.Voted(run, step)), correlated)

	note := client.Effect[answer]{Name: "note", Volatile: []string{"Reasoning"}, Func: func(ctx, answer) error { return nil }}
	_ = refusal(t, fails(t, client.Voted(run, textStep{Name: "q", Budget: 3, Do: func(_ ctx, b branch) (string, error) {
		note.Queue(b, answer{longText, "81"})
		return "noted", b.Record(client.Sample{ID: fmt.Sprint("response-", b.Index()), Text: longText + "So I note 81."})
	}})), correlated)
}

func TestUnvotedTextIsCountedInCharacters(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	for length, verdict := range map[int]pb.Verdict{199: pb.Verdict_VERDICT_COMMIT, 200: pb.Verdict_VERDICT_REEXPAND} {
		answers := samples("81", "81", "81")
		for i := range answers {
			answers[i].Text = strings.Repeat("算", length) + "\n81"
		}
		result, _ := c.Vote(t.Context(), answers, client.Rules{})
		want(t, fmt.Sprint("the verdict at ", length), result.Verdict, verdict)
	}
}

func TestAnswersThatShareAnyIDAreOneSample(t *testing.T) {
	answers := samples("a", "a", "a")
	for i := range answers {
		answers[i] = answers[i].WithSampleIDs("", "the plan's response")
	}
	_, err := connect(t, daemontest.Start(t).Addr, client.Options{}).Vote(t.Context(), answers, client.Rules{})
	_ = refusal(t, err, correlated)
}

func TestAFreshSampleDoesNotVouchForOneWithoutAnID(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	_ = refusal(t, fails(t, client.Voted(run, textStep{Name: "q", Do: func(_ ctx, b branch) (string, error) {
		_ = b.Record(client.Sample{Text: "a"})
		return fresh(b, "a")
	}})), pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN)
}

func TestCacheHitsCannotCrossCheckTheirOriginal(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	strict := client.Rules{MaxFaults: new(uint32(0))}
	_ = fails(t, client.Voted(run, textStep{
		Name: "q", Rules: unanimous,
		Do: func(_ ctx, b branch) (string, error) {
			if b.Index() == 0 {
				return fresh(b, "a")
			}
			return "a", nil
		},
		CrossCheck: &textStep{Replicas: 1, Rules: strict, Do: func(_ ctx, b branch) (string, error) {
			return "a", b.Record(client.Sample{ID: "a new id", Cached: true})
		}},
	}))
}

func TestUnknownStopReasonIsNamedAndHasNoVote(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	var paid atomic.Int32
	err := fails(t, client.Voted(run, textStep{Name: "q", Budget: 3, Do: func(_ ctx, b branch) (string, error) {
		_ = b.Record(client.Sample{ID: fmt.Sprint("response-", b.Index()), StopReason: "out_of_ink"})
		counted(&paid).Queue(b, 1)
		return "a", nil
	}}))
	wantErr(t, err, client.ErrFailedReply)
	wantText(t, err, "out_of_ink")
	want(t, "paid", paid.Load(), 0)
}

func TestUsageReachesTheCallerAndTheDaemon(t *testing.T) {
	run, tap := newRun(t, client.RunOptions{})
	step := textStep{Name: "q", Rules: unanimous, Do: func(_ ctx, b branch) (string, error) {
		b.Sampled(fmt.Sprint("plan-", b.Index()))
		return "a", b.Record(client.Sample{ID: fmt.Sprint("act-", b.Index()), Tokens: 7})
	}}
	first := client.Voted(run, step)
	commits(t, first, "a")
	commits(t, client.Voted(run, step), "a")
	want(t, "the step's usage", first.Usage(), client.Usage{Branches: 3, ModelCalls: 6, Tokens: 21})
	want(t, "the run's usage", run.Usage(), client.Usage{Branches: 6, ModelCalls: 12, Tokens: 42})
	sent := tap.branch("q#1/2")
	want(t, "sent", fmt.Sprint(sent.GetModelCalls(), sent.GetTokens()), "2 7")
}
