package client_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func samples(values ...string) []client.Answer {
	answers := make([]client.Answer, len(values))
	for i, value := range values {
		answers[i] = client.Answer{Value: value, SampleID: fmt.Sprint("response-", i)}
	}
	return answers
}

func TestVoteCommits(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	long := strings.Repeat("word ", 4<<20)
	for name, test := range map[string]struct {
		answers []client.Answer
		rules   client.Rules
		value   string
	}{
		"majority":        {answers: samples("41", "42", "42"), value: "42"},
		"a failed call":   {answers: samples("", "42", "42"), value: "42"},
		"text":            {samples("Yes", " yes", "Yes"), client.Rules{Match: client.MatchText}, "Yes"},
		"json":            {samples(`{"a":1}`, `{ "a": 1.0 }`, `[`), client.Rules{Match: client.MatchJSON}, `{ "a": 1.0 }`},
		"no faults":       {samples("42"), client.Rules{MaxFaults: new(uint32(0))}, "42"},
		"past 16 MiB":     {answers: samples(long+"!", long, long), value: long},
		"bytes, not text": {answers: samples("\xfe", "\xff", "\xff"), value: "\xff"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := c.Vote(t.Context(), test.answers, test.rules)
			if err != nil || result.Value != test.value || result.Verdict != pb.Verdict_VERDICT_COMMIT {
				t.Fatalf("got %.40q, %v, %v", result.Value, result.Verdict, err)
			}
		})
	}
}

func TestVoteRefuses(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	cached := client.Answer{Value: "42", SampleID: "same"}
	oneModel := samples("42", "42", "42")
	for i := range oneModel {
		oneModel[i].FaultDomain = "small"
	}
	for code, answers := range map[pb.FindingCode][]client.Answer{
		pb.FindingCode_FINDING_CODE_CORRELATED_VOTES:   {cached, cached, cached},
		pb.FindingCode_FINDING_CODE_PROVENANCE_UNKNOWN: {{Value: "42"}, {Value: "42"}, {Value: "42"}},
		pb.FindingCode_FINDING_CODE_TIE:                samples("1", "2", "3"),
		pb.FindingCode_FINDING_CODE_UNDER_REPLICATED:   oneModel,
	} {
		result, err := c.Vote(t.Context(), answers, client.Rules{})
		want(t, "verdict", result.Verdict, refusal(t, err, code).Decision.GetVerdict())
		want(t, "value", result.Value, "")
	}
}

func TestVoteTally(t *testing.T) {
	c := connect(t, daemontest.Start(t).Addr, client.Options{})
	result, err := c.Vote(t.Context(), samples("a", "b", "b", "c", "b"), client.Rules{Quorum: &pb.Quorum{Seats: 4}})
	_ = refusal(t, err, pb.FindingCode_FINDING_CODE_NO_QUORUM)
	want(t, "tally", fmt.Sprint(result.Tally), "[{b 3} {a 1} {c 1}]")
}

func TestVoteChecksItsInput(t *testing.T) {
	c := connect(t, socket(t), client.Options{})
	_, err := c.Vote(t.Context(), nil, client.Rules{})
	wantText(t, err, "1 to 4096 answers")
	_, err = c.Vote(t.Context(), samples("a"), client.Rules{Match: 9})
	wantText(t, err, "Rules.Match")
	want(t, "blamed on the daemon", errors.Is(err, client.ErrUnavailable), false)
}

func TestVotesSpreadOverTheAddressesOfAName(t *testing.T) {
	daemons := []*daemontest.Daemon{daemontest.Start(t), daemontest.Start(t)}
	name := manual.NewBuilderWithScheme("service")
	name.InitialState(resolver.State{Addresses: []resolver.Address{{Addr: daemons[0].Addr}, {Addr: daemons[1].Addr}}})
	c := connect(t, "service:///arbiterd", client.Options{DialOptions: []grpc.DialOption{grpc.WithResolvers(name)}})
	idle := func(daemon *daemontest.Daemon) bool {
		series, err := daemon.Scrape()
		return err != nil || series["arbiter_decision_duration_seconds_count"] == 0
	}
	for votes := 0; slices.ContainsFunc(daemons, idle); votes++ {
		if _, err := c.Vote(t.Context(), samples("a", "a", "a"), client.Rules{}); err != nil || votes == 500 {
			t.Fatalf("a daemon is idle after %d votes: %v", votes, err)
		}
	}
}
