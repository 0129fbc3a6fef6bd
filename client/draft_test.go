package client_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// writes gives each branch its own wording of an amount, by branch index. The last amount repeats.
func writes(amounts ...string) func(ctx, branch) (string, error) {
	return func(_ ctx, b branch) (string, error) {
		return fresh(b, fmt.Sprintf("%s is owed, in wording %d.", amounts[min(b.Index(), len(amounts)-1)], b.Index()))
	}
}

func reads(text *client.Node[string]) textStep {
	return textStep{Name: "decide", After: after(text), Do: func(_ ctx, b branch) (string, error) { return fresh(b, firstWord(text.In(b))) }}
}

func lastWord(text string) string { return text[strings.LastIndex(text, " ")+1:] }

// Random graphs of drafts and keyed steps pass on the greatest number that they read. One branch in the
// whole graph raises it, and others fail. The vote at the end must not follow the faulty one.
func TestOneFaultyBranchAnywhereInAGraphIsOutvoted(t *testing.T) {
	arbiter := connect(t, daemontest.Start(t).Addr, client.Options{})
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		run := runOn(t, arbiter, client.RunOptions{})
		if seed%3 == 0 {
			run.FoldAt(0)
		}
		size := 2 + random.IntN(7)
		faultyStep, faultyBranch := random.IntN(size), random.IntN(3)
		var steps []*client.Node[int]
		for i := range size + 1 {
			inputs := slices.DeleteFunc(slices.Clone(steps), func(*client.Node[int]) bool { return i < size && random.IntN(2) == 0 })
			failing := random.IntN(8)
			step := client.Step[int]{Name: "s", Do: func(_ ctx, b branch) (int, error) {
				amount := 480
				for _, input := range inputs {
					amount = max(amount, input.In(b))
				}
				if i == faultyStep && b.Index() == faultyBranch {
					amount = 4800
				} else if b.Index() == failing {
					return 0, errors.New("rate limit")
				}
				return fresh(b, amount)
			}}
			for _, input := range inputs {
				step.After = append(step.After, input)
			}
			switch {
			case i == size:
				step.Replicas = 3 + random.IntN(3)
				steps = append(steps, client.Voted(run, step))
			case random.IntN(3) == 0:
				step.Key = func(int) string { return "invoice" }
				steps = append(steps, client.Voted(run, step))
			default:
				steps = append(steps, client.Draft(run, step))
			}
		}
		if amount, err := steps[size].Commit(t.Context()); err != nil || amount != 480 {
			t.Fatalf("seed %d: got %d, %v", seed, amount, err)
		}
		run.Close()
	}
}

func TestAMapOfDraftsIsWrittenOnceForEachLane(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	const documents = 50
	var summaries []*client.Node[string]
	for i := range documents {
		amounts := []string{"10"}
		if i == 7 {
			amounts = []string{"10", "1000", "10"}
		}
		summaries = append(summaries, client.Draft(run, textStep{Name: "summary", Do: writes(amounts...)}))
	}
	total := client.Voted(run, client.Step[int]{Name: "total", After: client.All(summaries), Do: func(_ ctx, b branch) (sum int, _ error) {
		for _, summary := range summaries {
			amount, _ := strconv.Atoi(firstWord(summary.In(b)))
			sum += amount
		}
		return sum, nil
	}})
	commits(t, total, 10*documents)
	want(t, "calls", run.Calls(), 3*documents+3)
}

func TestALaneThatKeepsFailingIsRewrittenFromFurtherUp(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	notes := client.Draft(run, textStep{Name: "notes", Do: writes("nothing", "480")})
	summary := client.Draft(run, reads(notes))
	parsed := client.Draft(run, textStep{Name: "parse", After: after(summary), Do: func(_ ctx, b branch) (string, error) {
		_, err := strconv.Atoi(summary.In(b))
		return summary.In(b), err
	}})
	commits(t, client.Voted(run, reads(parsed)), "480")
	want(t, "branches", fmt.Sprint(notes.Usage().Branches, summary.Usage().Branches, parsed.Usage().Branches), "4 5 7")
}

func TestDraftsOutliveABrokenStream(t *testing.T) {
	daemon := daemontest.Start(t, "--listen="+socket(t))
	run := runOn(t, connect(t, daemon.Addr, client.Options{}), client.RunOptions{})
	summary := client.Draft(run, textStep{Name: "summary", Do: writes("4800", "480")})
	commits(t, client.Voted(run, reads(summary)), "480")
	restart(t, daemon)
	wider := reads(summary)
	wider.Replicas = 5
	commits(t, client.Voted(run, wider), "480")
	want(t, "summaries", summary.Usage().Branches, 5)
}

func TestStepsReadOneDraftSideBySide(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	summary := client.Draft(run, textStep{Name: "summary", Do: writes("480", "4800", "480")})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if value, err := client.Voted(run, reads(summary)).Commit(t.Context()); value != "480" {
				t.Errorf("got %q, %v", value, err)
			}
		})
	}
	group.Wait()
	want(t, "summaries", summary.Usage().Branches, 3)
}

func TestAFloorOverrulesTrustInOneDraft(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{Workflow: "strict"}, withSettings(t, "workflows: {strict: {floor: {max_faults: 1}}}"))
	summary := client.Draft(run, textStep{Name: "summary", Do: writes("4800", "480"), Rules: client.Rules{MaxFaults: new(uint32(0))}})
	commits(t, client.Voted(run, reads(summary)), "480")
}

func TestADraftIsWrittenAgainWhenTheValueAboveItChanges(t *testing.T) {
	daemon := daemontest.Start(t, "--listen="+socket(t), "--max-faults=0")
	run := runOn(t, connect(t, daemon.Addr, client.Options{}), client.RunOptions{})
	price := client.Voted(run, textStep{Name: "price", Replicas: 1, Do: says("90", "120")})
	note := client.Draft(run, textStep{Name: "note", After: after(price), Do: func(_ ctx, b branch) (string, error) {
		return fresh(b, fmt.Sprint(price.In(b), " in wording ", b.Index()))
	}})
	decide, stricter := reads(note), sync.OnceFunc(func() { restart(t, daemon) })
	read := decide.Do
	decide.Do = func(ctx ctx, b branch) (string, error) { stricter(); return read(ctx, b) }
	commits(t, client.Voted(run, decide), "120")
}

func TestAFurtherBranchSeesTheWorldFromBeforeTheEffects(t *testing.T) {
	store := stored(t, "seen=no")
	run, _ := newRun(t, client.RunOptions{Store: store})
	var refunds atomic.Int32
	status := client.Tool[int, int32]{Name: "refunds", Func: func(ctx, int) (int32, error) { return refunds.Load(), nil }}
	refund := client.Voted(run, textStep{Name: "refund", Key: lastWord, Do: func(ctx ctx, b branch) (string, error) {
		done, err := status.Call(ctx, b, 1)
		if done > 0 || get(ctx, b, "seen") != "no" {
			return fresh(b, "0 is owed: done")
		}
		put(ctx, b, "seen", "yes")
		counted(&refunds).Queue(b, 1)
		b.Sampled(fmt.Sprint("response-", b.Index()))
		return fmt.Sprintf("480 is owed in wording %d: due", b.Index()), err
	}})
	wider := reads(refund)
	wider.Replicas = 5
	commits(t, client.Voted(run, wider), "480")
	want(t, "refunds", refunds.Load(), 1)
	want(t, "calls", run.Calls(), 3+2+5)
}

func TestLanesBehindAKeyStartFromItsEndorsers(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	summary := client.Voted(run, textStep{Name: "summary", Replicas: 5, Key: lastWord, Do: says("1 a", "2 b", "480 c", "4800 c", "480 c")})
	commits(t, client.Voted(run, reads(summary)), "480")
	want(t, "calls", run.Calls(), 5+3)
}

func TestACachedTextBehindAKeyIsOneLane(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	cached := "4800 " + strings.Repeat("is what the ten crates of the last delivery come to, ", 5) + "invoice"
	texts := []string{cached, cached, "480 a invoice", cached, "480 b invoice"}
	summary := client.Voted(run, textStep{Name: "summary", Key: lastWord, Do: func(_ ctx, b branch) (string, error) {
		text := texts[min(b.Index(), 4)]
		return text, b.Record(client.Sample{ID: fmt.Sprint("response-", b.Index()), Text: text})
	}})
	commits(t, client.Voted(run, reads(summary)), "480")
}

func TestAModelsTextInAGivenStepStopsTheNextVoteUntilItIsReviewed(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	summary := client.Given(run, textStep{Name: "summary", Do: writes("4800")})
	parsed := client.Given(run, textStep{Name: "parse", After: after(summary), Do: func(_ ctx, b branch) (string, error) { return summary.In(b), nil }})
	decide := client.Voted(run, reads(parsed))
	err := fails(t, decide)
	wantErr(t, refusal(t, err, pb.FindingCode_FINDING_CODE_SHARED_DRAFT), client.ErrUnvotedText)
	want(t, "calls", run.Calls(), 1+1+3)

	_, err = decide.Approve(t.Context(), decide.Proposals()[0])
	want(t, "approving", err, nil)
	commits(t, client.Voted(run, reads(decide)), "4800")
}

func TestAnApprovedValueNoLongerRestsOnItsLane(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	step := reads(client.Draft(run, textStep{Name: "summary", Do: writes("1", "2", "3")}))
	step.Budget = 3
	decide := client.Voted(run, step)
	wantErr(t, fails(t, decide), client.ErrBudget)
	approved, err := decide.Approve(t.Context(), decide.Proposals()[1])
	want(t, "approving", err, nil)
	commits(t, client.Voted(run, reads(decide)), approved)
}

func TestADraftChangesNothing(t *testing.T) {
	store := stored(t)
	run, _ := newRun(t, client.RunOptions{Store: store})
	for name, act := range map[string]func(ctx, branch){
		"write":  func(ctx ctx, b branch) { put(ctx, b, "note", "x") },
		"target": func(_ ctx, b branch) { b.Target(client.Target{Name: "to", Value: "x"}) },
	} {
		draft := client.Draft(run, textStep{Name: name, Do: func(ctx ctx, b branch) (string, error) { act(ctx, b); return fresh(b, "480") }})
		wantErr(t, fails(t, client.Voted(run, reads(draft))), client.ErrDraftActs)
		want(t, "branches", draft.Usage().Branches, 3)
	}
	want(t, "store", contents(t, store), "")
}

func TestOptionsThatADraftCannotHonourAreRefused(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	accept := func(ctx, branch, string) (bool, error) { return true, nil }
	wantText(t, fails(t, client.Draft(run, textStep{Name: "q", Do: noise, Key: lastWord})), "a draft takes no Key")
	wantText(t, fails(t, client.Draft(run, textStep{Name: "q", Do: noise, Replicas: 5})), "set them on the step that reads it")
	wantText(t, fails(t, client.Voted(run, textStep{Name: "q", Do: noise, Check: accept})), "only a draft takes a Check")
	want(t, "calls", run.Calls(), 0)
}

func TestACheckedDraftKeepsItsTextAndSaysWhyItHasNone(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	step := textStep{Name: "letter", Do: writes("1", "2", "480"), Check: func(_ ctx, _ branch, text string) (bool, error) {
		return firstWord(text) == "480", nil
	}}
	letter := client.Draft(run, step)
	commits(t, letter, "480 is owed, in wording 2.")
	commits(t, letter, "480 is owed, in wording 2.")
	want(t, "calls", run.Calls(), 3*(1+3))

	step.Budget = 2
	wantErr(t, fails(t, client.Draft(run, step)), client.ErrRejected)
}

func TestShadowModeFollowsTheFirstLaneAndReportsTheOthers(t *testing.T) {
	var told []string
	options := client.Options{Shadow: func(d *pb.Decision, _ error) { told = append(told, d.GetNodeId()+"="+d.GetValue()) }}
	run := runOn(t, connect(t, daemontest.Start(t).Addr, options), client.RunOptions{})
	notes := client.Draft(run, textStep{Name: "notes", Do: writes("4800", "480")})
	keyed := client.Voted(run, textStep{Name: "keyed", After: after(notes), Key: lastWord, Do: func(_ ctx, b branch) (string, error) {
		return fresh(b, notes.In(b)+" invoice")
	}})
	commits(t, client.Voted(run, reads(keyed)), "4800")
	commits(t, client.Draft(run, textStep{Name: "letter", Do: writes("1"), Check: func(ctx, branch, string) (bool, error) {
		return false, nil
	}}), "1 is owed, in wording 0.")
	want(t, "decisions", strings.Join(told, " "), "keyed#1=invoice decide#1=480 letter#1/check0=false")
}

func TestShadowModeRunsDraftsWithNoDaemon(t *testing.T) {
	run := runOn(t, connect(t, socket(t), client.Options{Shadow: func(*pb.Decision, error) {}}), client.RunOptions{})
	summary := client.Draft(run, textStep{Name: "summary", Do: func(_ ctx, b branch) (string, error) {
		if b.Index() > 0 {
			return "", errors.New("rate limit")
		}
		return "480", nil
	}})
	commits(t, client.Voted(run, reads(summary)), "480")

	failure := errors.New("no model")
	broken := client.Draft(run, textStep{Name: "broken", Do: func(ctx, branch) (string, error) { return "", failure }})
	wantErr(t, fails(t, client.Voted(run, reads(broken))), failure)
}

func TestAGivenStepAfterADraftRunsOnceAndStopsTheNextVote(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	passOn := func(text *client.Node[string]) *client.Node[string] {
		return client.Given(run, textStep{Name: "note", After: after(text), Do: func(_ ctx, b branch) (string, error) { return text.In(b), nil }})
	}
	first := passOn(client.Draft(run, textStep{Name: "summary", Do: writes("4800", "480")}))
	second := passOn(first)
	wantErr(t, refusal(t, fails(t, client.Voted(run, reads(second))), pb.FindingCode_FINDING_CODE_SHARED_DRAFT), client.ErrUnvotedText)
	wantErr(t, fails(t, second), client.ErrUnvotedText)
	want(t, "runs of the given step", first.Usage().Branches, 1)
}

func TestAFurtherBranchBehindAKeySeesTheWorldOfItsVote(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	var paid atomic.Bool
	isPaid := client.Tool[int, bool]{Name: "paid", Func: func(ctx, int) (bool, error) { return paid.Load(), nil }}
	plan := client.Voted(run, textStep{Name: "plan", Key: firstWord, Do: func(c ctx, b branch) (string, error) {
		done, _ := isPaid.Call(c, b, 1)
		return writes(strconv.FormatBool(done))(c, b)
	}})
	commits(t, client.Voted(run, reads(plan)), "false")
	paid.Store(true)
	wider := reads(plan)
	wider.Replicas = 5
	commits(t, client.Voted(run, wider), "false")
}

func TestADraftThatIsWrittenAgainKeepsTheDomainsOfTheLanesApart(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	domains := []string{"a", "b", "c"}
	summary := client.Draft(run, textStep{Name: "summary", FaultDomains: domains, Do: func(c ctx, b branch) (string, error) {
		if b.Index() == 1 {
			return "", errors.New("rate limit")
		}
		return writes("480")(c, b)
	}})
	decide := reads(summary)
	decide.FaultDomains = domains
	commits(t, client.Voted(run, decide), "480")
	want(t, "calls", run.Calls(), 4+3)
}

func TestABranchWithNoSampleIsNoPlainCodeBesideOneWithASample(t *testing.T) {
	for _, cachedStep := range []string{"summary", "decide"} {
		run, _ := newRun(t, client.RunOptions{})
		answered := meet(3)
		// A cache answers two branches at once, and the third then calls its model.
		cached := func(_ ctx, b branch) (string, error) {
			if answered(); b.Index() < 2 {
				return "4800", nil
			}
			return fresh(b, "480")
		}
		summary := textStep{Name: "summary", Do: writes("480")}
		if cachedStep == "summary" {
			summary.Do = cached
		}
		decide := reads(client.Draft(run, summary))
		if cachedStep == "decide" {
			decide.Do = cached
		}
		err := fails(t, client.Voted(run, decide))
		wantErr(t, err, client.ErrNoSampleID)
		wantText(t, err, cachedStep+"#1")
	}
}

func TestAKeyLeavesNothingOutIfItsWinnersGaveOneValue(t *testing.T) {
	run, _ := newRun(t, client.RunOptions{})
	var paid atomic.Int32
	amount := client.Voted(run, textStep{Name: "amount", Key: firstWord, Do: says("480 euros")})
	pay := client.Given(run, textStep{Name: "pay", After: after(amount), Do: func(_ ctx, b branch) (string, error) {
		counted(&paid).Queue(b, 1)
		return amount.In(b), nil
	}})
	commits(t, client.Voted(run, reads(pay)), "480")
	want(t, "payments", paid.Load(), 1)
}
