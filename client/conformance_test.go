package client_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"math"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// The types in this file follow testdata/conformance/README.md.

type conformanceCase struct {
	voting
	Name        string
	Daemon      []string
	Shadow      bool
	Answers     []json.RawMessage
	Models      [][]json.RawMessage
	MaxBranches int `json:"max_branches"`
	Steps       []scriptedStep
	RunBudget   int `json:"run_budget"`
	Expect      expectation
}

type voting struct {
	Match    string
	Lead     uint32
	LastLine bool `json:"last_line"`
	Computed bool
}

type scriptedStep struct {
	voting
	Name                     string
	Replicas, Budget, Repeat int
	After, Volatile          []string
	Memoize                  bool
	Branches                 []json.RawMessage
	Kind, Check              string
	MaxFaults                *uint32 `json:"max_faults"`
	Quorum                   []uint32
	FaultDomains             []string `json:"fault_domains"`
}

type reply struct {
	Text, Stop, Fail   string
	ID                 *string
	Cached, NaN, Plain bool
	Tokens             int
	Targets            []client.Target
	Data               json.RawMessage
	Do                 []action
}

type action struct {
	Call, Effect, Get, Put, Sample, Value, Raises, Fork, Parent string
	Args, Returns                                               json.RawMessage
	Target                                                      *client.Target
}

type expectation struct {
	Value                  any
	Verdict, Error, Reply  string
	Tally                  []int
	Findings               []string
	Calls, Samples, Tokens *int
	ModelCalls             *int `json:"model_calls"`
	Effects                []effectCall
	Store                  map[string]string
	Metrics                map[string]float64
}

type effectCall struct {
	Effect string
	Args   any
}

// decode refuses keys that the runner does not know, so that no part of a case is passed over.
func decode[T any](t *testing.T, data []byte) (value T) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		t.Errorf("%.80s: %v", data, err)
	}
	return value
}

// nthReply fills in {n}, and further pairs of a placeholder and its text.
func nthReply(t *testing.T, replies []json.RawMessage, n int, further ...string) reply {
	filler := strings.NewReplacer(append(further, "{n}", strconv.Itoa(n))...)
	return decode[reply](t, []byte(filler.Replace(string(replies[min(n, len(replies)-1)]))))
}

func (r reply) sample() (client.Sample, error) {
	if r.Fail != "" {
		return client.Sample{}, scriptedFailure(r.Fail)
	}
	return client.Sample{ID: *cmp.Or(r.ID, new(rand.Text())), Text: r.Text, StopReason: r.Stop, Cached: r.Cached, Tokens: r.Tokens}, nil
}

type scriptedFailure string

func (f scriptedFailure) Error() string { return string(f) }

func (v voting) rules() (rules client.Rules) {
	rules.Match = pb.ValueMatch(pb.ValueMatch_value["VALUE_MATCH_"+strings.ToUpper(v.Match)])
	if v.Lead > 0 {
		rules.Quorum = &pb.Quorum{Lead: v.Lead}
	}
	return rules
}

func (v voting) extract(text string) string {
	if v.Computed {
		return "length=" + strconv.Itoa(len(text))
	}
	if v.LastLine {
		return text[strings.LastIndex(text, "\n")+1:]
	}
	return text
}

func eachCase(t *testing.T, file string, play func(*testing.T, conformanceCase, *client.Client, *wire)) {
	data, err := os.ReadFile("../testdata/conformance/" + file)
	if err != nil {
		t.Fatal(err)
	}
	usual := daemontest.Start(t)
	for _, c := range decode[[]conformanceCase](t, data) {
		t.Run(c.Name, func(t *testing.T) {
			daemon, tap := usual, &wire{}
			if c.Daemon != nil {
				daemon = daemontest.Start(t, c.Daemon...)
			}
			options := tap.options()
			if c.Shadow {
				options.Shadow = func(*pb.Decision, error) {}
			}
			play(t, c, connect(t, daemon.Addr, options), tap)
			for name, expected := range c.Expect.Metrics {
				want(t, name, metric(t, daemon, name), expected)
			}
		})
	}
}

func wantSame(t *testing.T, what string, got, expected any) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Fatalf("%s = %#v, want %#v", what, got, expected)
	}
}

func wantCount(t *testing.T, what string, got int, expected *int) {
	t.Helper()
	want(t, what, got, *cmp.Or(expected, &got))
}

func (e expectation) checkDecision(t *testing.T, decision *pb.Decision) {
	t.Helper()
	if e.Verdict != "" {
		want(t, "verdict", decision.GetVerdict().String(), "VERDICT_"+e.Verdict)
	}
	for _, name := range e.Findings {
		want(t, name, found(decision, pb.FindingCode(pb.FindingCode_value["FINDING_CODE_"+name])), true)
	}
}

func (c conformanceCase) checkResult(t *testing.T, result client.Result, err error) {
	t.Helper()
	e := c.Expect
	e.checkDecision(t, result.Decision)
	passes := c.Shadow || e.Verdict == "COMMIT"
	if passes != (err == nil) || passes != (result.Value != "") {
		t.Fatalf("got %q, %v", result.Value, err)
	}
	if e.Value != nil {
		wantSame(t, "value", result.Value, e.Value)
	}
	want(t, "reply", result.Reply.Text, cmp.Or(e.Reply, result.Reply.Text))
	if e.Tally != nil {
		var supports []int
		for _, tally := range result.Tally {
			supports = append(supports, tally.Support)
		}
		wantSame(t, "tally", supports, e.Tally)
	}
	wantCount(t, "samples", result.Samples, e.Samples)
	wantCount(t, "tokens", result.Tokens, e.Tokens)
}

func TestConformanceOfVotes(t *testing.T) {
	eachCase(t, "votes.json", func(t *testing.T, c conformanceCase, arbiter *client.Client, _ *wire) {
		var answers []client.Answer
		for n := range c.Answers {
			r := nthReply(t, c.Answers, n)
			s, _ := r.sample() // a call that failed leaves the answer empty
			answer := client.Answer{Value: c.extract(s.Text), SampleID: s.ID, Text: s.Text, StopReason: s.StopReason, Cached: s.Cached, Tokens: s.Tokens}
			answers = append(answers, answer.WithTargets(r.Targets...))
		}
		result, err := arbiter.Vote(t.Context(), answers, c.rules())
		c.checkResult(t, result, err)
	})
}

func TestConformanceOfAsks(t *testing.T) {
	eachCase(t, "asks.json", func(t *testing.T, c conformanceCase, arbiter *client.Client, _ *wire) {
		question := client.Question{Extract: c.extract, Lead: int(c.Lead), MaxBranches: c.MaxBranches, Rules: client.Rules{Match: c.rules().Match}}
		for _, replies := range c.Models {
			var calls atomic.Int32
			question.Models = append(question.Models, func(ctx, string) (client.Sample, error) {
				return nthReply(t, replies, int(calls.Add(1))-1).sample()
			})
		}
		result, err := arbiter.Ask(t.Context(), question)
		c.checkResult(t, result, err)
	})
}

// stage is the world of one case's steps.
type stage struct {
	t       *testing.T
	mu      sync.Mutex
	effects []effectCall
}

func (s *stage) perform(ctx ctx, b branch, step scriptedStep, a action) {
	var failure error
	if a.Raises != "" {
		failure = errors.New(a.Raises)
	}
	switch {
	case a.Call != "":
		_, _ = client.Tool[json.RawMessage, json.RawMessage]{
			Name: a.Call, Volatile: step.Volatile, Memoize: step.Memoize,
			Func: func(_ context.Context, _ json.RawMessage) (json.RawMessage, error) { return a.Returns, failure },
		}.Call(ctx, b, a.Args)
	case a.Effect != "":
		client.Effect[any]{Name: a.Effect, Func: func(_ context.Context, args any) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if failure == nil {
				s.effects = append(s.effects, effectCall{a.Effect, args})
			}
			return failure
		}}.Queue(b, decode[any](s.t, a.Args))
	case a.Get != "": // it has been read as an input
	case a.Put != "":
		put(ctx, b, a.Put, a.Value)
	case a.Fork != "":
		b.ForkedFrom(a.Fork, a.Parent)
	case a.Target != nil:
		b.Target(*a.Target)
	default:
		b.Sampled(a.Sample)
	}
}

// declareAs declares a step whose Go type is T, and returns it with a function that commits it.
func declareAs[T any](s *stage, run *client.Run, script scriptedStep, deps []client.Dependency, valueOf func(reply) T) (client.Dependency, func() (any, client.Usage, error)) {
	step := client.Step[T]{Name: script.Name, After: deps, Replicas: script.Replicas, Budget: script.Budget, Rules: script.rules()}
	step.Rules.MaxFaults, step.FaultDomains = script.MaxFaults, script.FaultDomains
	if script.Quorum != nil {
		step.Rules.Quorum = &pb.Quorum{Seats: script.Quorum[0], Of: script.Quorum[1]}
	}
	inputs := func(ctx ctx, b branch) string {
		var words []string
		for _, dep := range deps {
			if text, isText := dep.(*client.Node[string]); isText {
				words = append(words, firstWord(text.In(b)))
			}
		}
		for _, a := range nthReply(s.t, script.Branches, b.Index()).Do {
			if a.Get != "" {
				words = append(words, firstWord(get(ctx, b, a.Get)))
			}
		}
		return strings.Join(words, "+")
	}
	if script.Check != "" {
		step.Check = func(ctx ctx, b branch, text T) (bool, error) {
			return fresh(b, firstWord(any(text).(string)) == strings.ReplaceAll(script.Check, "{in}", inputs(ctx, b)))
		}
	}
	step.Do = func(ctx ctx, b branch) (T, error) {
		r := nthReply(s.t, script.Branches, b.Index(), "{in}", inputs(ctx, b), "{from}", b.FromState())
		for _, a := range r.Do {
			s.perform(ctx, b, script, a)
		}
		sample, err := r.sample()
		if err == nil && !r.Plain {
			err = b.Record(sample)
		}
		return valueOf(r), err
	}
	if script.LastLine || script.Computed {
		step.Key = func(value T) string { return script.extract(any(value).(string)) }
	}
	node := map[string]func(*client.Run, client.Step[T]) *client.Node[T]{
		"": client.Voted[T], "draft": client.Draft[T], "given": client.Given[T],
	}[script.Kind](run, step)
	return node, func() (any, client.Usage, error) {
		value, err := node.Commit(s.t.Context())
		return value, node.Usage(), err
	}
}

func (s *stage) declare(run *client.Run, script scriptedStep, deps []client.Dependency) (client.Dependency, func() (any, client.Usage, error)) {
	switch first := nthReply(s.t, script.Branches, 0); {
	case first.NaN:
		return declareAs(s, run, script, deps, func(reply) float64 { return math.NaN() })
	case bytes.HasPrefix(first.Data, []byte(`"`)):
		return declareAs(s, run, script, deps, func(r reply) string { return decode[string](s.t, r.Data) })
	case first.Data != nil:
		return declareAs(s, run, script, deps, func(r reply) json.RawMessage { return r.Data })
	}
	return declareAs(s, run, script, deps, func(r reply) string { return r.Text })
}

// play runs the steps until one fails.
func (s *stage) play(run *client.Run, steps []scriptedStep) (value any, usage client.Usage, err error) {
	declared := map[string]client.Dependency{}
	for i, script := range steps {
		var deps []client.Dependency
		for _, name := range script.After {
			deps = append(deps, declared[name])
		}
		for turn := range max(script.Repeat, 1) {
			if turn%30 == 29 {
				run.FoldAt(0)
			}
			node, commit := s.declare(run, script, deps)
			declared[script.Name], deps = node, after(node)
			if script.Kind == "draft" && script.Check == "" && i < len(steps)-1 {
				continue
			}
			if value, usage, err = commit(); err != nil {
				return nil, usage, err
			}
		}
	}
	if data, isData := value.(json.RawMessage); isData {
		value = decode[any](s.t, data)
	}
	return value, usage, nil
}

func kindOf(err error) string {
	_, isEffect := errors.AsType[*client.EffectError](err)
	refused, isRefusal := errors.AsType[*client.RefusedError](err)
	switch {
	case err == nil:
		return ""
	case isEffect:
		return "effect"
	case errors.Is(err, client.ErrProse):
		return "prose"
	case errors.Is(err, client.ErrCallAfterEffect), errors.Is(err, client.ErrNoSampleID),
		errors.Is(err, client.ErrDraftActs), errors.Is(err, client.ErrNoCheck), errors.Is(err, client.ErrUnvotedText),
		errors.Is(err, client.ErrUnvotedWrite):
		return "usage"
	case errors.Is(err, client.ErrBudget):
		return "budget"
	case isRefusal && refused.Decision.GetVerdict() == pb.Verdict_VERDICT_ESCALATE:
		return "escalated"
	case reflect.TypeOf(err) == reflect.TypeFor[scriptedFailure]():
		return "branch"
	}
	return err.Error()
}

func TestConformanceOfSteps(t *testing.T)  { playSteps(t, "steps.json") }
func TestConformanceOfDrafts(t *testing.T) { playSteps(t, "drafts.json") }

func playSteps(t *testing.T, file string) {
	eachCase(t, file, func(t *testing.T, c conformanceCase, arbiter *client.Client, tap *wire) {
		store, s, e := stored(t), &stage{t: t}, c.Expect
		run := runOn(t, arbiter, client.RunOptions{Budget: c.RunBudget, Store: store})
		value, usage, err := s.play(run, c.Steps)
		run.Close()
		if kindOf(err) != e.Error {
			t.Fatalf("error = %v, want the kind %q", err, e.Error)
		}
		var decision *pb.Decision
		if refused, ok := errors.AsType[*client.RefusedError](err); ok {
			decision = refused.Decision
		}
		e.checkDecision(t, decision)
		if e.Value != nil {
			wantSame(t, "value", value, e.Value)
		}
		wantCount(t, "calls", run.Calls(), e.Calls)
		wantCount(t, "model calls", usage.ModelCalls, e.ModelCalls)
		wantCount(t, "tokens", usage.Tokens, e.Tokens)
		wantSame(t, "effects", s.effects, e.Effects)
		var pairs []string
		for key, value := range e.Store {
			pairs = append(pairs, key+"="+value)
		}
		want(t, "store", contents(t, store), contents(t, stored(t, pairs...)))
		if c.Steps[0].Repeat > 0 {
			want(t, "the first step was folded", tap.sent().GetNodes()[0].GetSummary() != nil, true)
		}
	})
}
