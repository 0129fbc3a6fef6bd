package client_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const entangled = pb.FindingCode_FINDING_CODE_ENTANGLED

func stored(t *testing.T, pairs ...string) *client.MemoryStore {
	store := &client.MemoryStore{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		_ = store.Put(t.Context(), key, []byte(value))
	}
	return store
}

// put and get drop errors, which fail the branch by themselves.
func put(ctx ctx, b branch, key, value string) { _ = b.Store().Put(ctx, key, []byte(value)) }

func get(ctx ctx, b branch, key string) string {
	value, _, _ := b.Store().Get(ctx, key)
	return string(value)
}

func TestOverlayIsPrivateAndOnlyTheWinnersWritesLand(t *testing.T) {
	store := stored(t, "pad/old=1", "pad/kept=2", "other=3")
	run, tap := newRun(t, client.RunOptions{Store: store})
	met := meet(3)
	commits(t, client.Voted(run, textStep{Name: "q", Budget: 3, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() == 0 {
			put(ctx, b, "pad/lie", "x")
		}
		put(ctx, b, "pad/new", get(ctx, b, "pad/new")+"+")
		_ = b.Store().Delete(ctx, "pad/old")
		if _, leaked, _ := store.Get(ctx, "pad/new"); leaked {
			t.Error("a write reached the store before COMMIT")
		}
		met()
		keys, _ := b.Store().List(ctx, "pad/")
		return fresh(b, fmt.Sprint(keys, get(ctx, b, "pad/new"), get(ctx, b, "pad/old")))
	}}), "[pad/kept pad/new]+")
	want(t, "store", contents(t, store), "other=3 pad/kept=2 pad/new=+")

	commits(t, client.Voted(run, textStep{Name: "next", Do: func(ctx ctx, b branch) (string, error) { return fresh(b, get(ctx, b, "pad/new")) }}), "+")
	want(t, "baselines", len(tap.sent().GetBaselines()), 2)
}

func TestWinnerIsTheMostTypicalEndorser(t *testing.T) {
	store := stored(t)
	run, _ := newRun(t, client.RunOptions{Store: store})
	commits(t, client.Voted(run, textStep{Name: "q", Rules: unanimous, Do: func(ctx ctx, b branch) (string, error) {
		put(ctx, b, "note", []string{"odd", "usual", "usual"}[b.Index()])
		return fresh(b, "a")
	}}), "a")
	want(t, "store", contents(t, store), "note=usual")
}

func TestBranchesOfAStepReadOneVersionOfAKey(t *testing.T) {
	store := stored(t, "k=old")
	run, _ := newRun(t, client.RunOptions{Store: store})
	var first sync.Once
	commits(t, client.Voted(run, textStep{Name: "q", Rules: unanimous, Budget: 3, Do: func(ctx ctx, b branch) (string, error) {
		seen := ""
		first.Do(func() {
			seen = get(ctx, b, "k")
			_ = store.Put(ctx, "k", []byte("new"))
		})
		if seen == "" {
			seen = get(ctx, b, "k")
		}
		return fresh(b, seen)
	}}), "old")
}

func TestEntangledBranchesAreUndoneAndTakeTurns(t *testing.T) {
	for name, look := range map[string]func(ctx, branch) string{
		"get": func(ctx ctx, b branch) string { return get(ctx, b, "pad/0") },
		"list": func(ctx ctx, b branch) string {
			keys, _ := b.Store().List(ctx, "pad/0")
			return strings.Join(keys, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := stored(t, "count=|")
			run, tap := newRun(t, client.RunOptions{Store: store})
			met := meet(3)
			commits(t, client.Voted(run, textStep{Name: "q", Shared: true, Do: func(ctx ctx, b branch) (string, error) {
				if b.Index() == 0 {
					put(ctx, b, "pad/0", "a lie")
				}
				if b.Index() < 3 {
					met()
				}
				put(ctx, b, "count", get(ctx, b, "count")+"|")
				return fresh(b, "saw "+look(ctx, b))
			}}), "saw ")
			want(t, "entangled first", tap.saw(entangled), true)
			want(t, "store", contents(t, store), "count=||")
			want(t, "calls", run.Calls(), 6)
		})
	}
}

func TestSharedStepWithKeysOfItsOwnIsHealthy(t *testing.T) {
	store := stored(t, "in=a")
	run, _ := newRun(t, client.RunOptions{Store: store})
	for range 2 {
		commits(t, client.Voted(run, textStep{Name: "q", Shared: true, Budget: 3, Do: func(ctx ctx, b branch) (string, error) {
			own := fmt.Sprint("tmp/", b.Index())
			put(ctx, b, own, get(ctx, b, "in"))
			if _, visible, _ := store.Get(ctx, own); !visible {
				t.Error("a shared write did not reach the store")
			}
			return fresh(b, get(ctx, b, own))
		}}), "a")
		want(t, "store", contents(t, store), "in=a tmp/0=a")
	}
}

func TestTimedOutBranchIsFencedAndItsLedgerReported(t *testing.T) {
	store := stored(t)
	run, tap := newRun(t, client.RunOptions{Store: store})
	wrote, resume, late := make(chan struct{}), make(chan struct{}), make(chan error)
	commits(t, client.Voted(run, textStep{Name: "q", Shared: true, Timeout: 2 * time.Second, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() == 0 {
			put(ctx, b, "pad", "half done")
			close(wrote)
			<-resume
			late <- b.Store().Put(t.Context(), "pad", []byte("late"))
		}
		<-wrote
		return fresh(b, "saw "+get(ctx, b, "pad"))
	}}), "saw ")
	want(t, "reported write", tap.branch("q#1/0").GetLedger().GetWrites()[0].GetKey(), "pad")
	close(resume)
	wantErr(t, <-late, client.ErrBranchEnded)
	want(t, "store", contents(t, store), "")
}

// flaky makes the writes that it is told to fail, and then reports an error, as a lost reply would.
type flaky struct {
	client.MemoryStore
	failures atomic.Int32
}

var errLostReply = errors.New("lost reply")

func (s *flaky) Put(ctx ctx, key string, value []byte) error {
	_ = s.MemoryStore.Put(ctx, key, value)
	if s.failures.Add(-1) >= 0 {
		return errLostReply
	}
	return nil
}

func TestReadingAnUnconfirmedWriteEscalates(t *testing.T) {
	store := &flaky{}
	store.failures.Store(1)
	run, _ := newRun(t, client.RunOptions{Store: store})
	met := meet(3)
	err := fails(t, client.Voted(run, textStep{Name: "q", Shared: true, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() == 0 {
			put(ctx, b, "pad", "x")
		}
		met()
		return fresh(b, get(ctx, b, "pad"))
	}}))
	want(t, "verdict", refusal(t, err, entangled).Decision.GetVerdict(), pb.Verdict_VERDICT_ESCALATE)
}

func TestEffectsWaitUntilTheWritesHaveLanded(t *testing.T) {
	store := &flaky{}
	store.failures.Store(1)
	run, _ := newRun(t, client.RunOptions{Store: store})
	var paid atomic.Int32
	node := client.Voted(run, textStep{Name: "q", Do: func(ctx ctx, b branch) (string, error) {
		put(ctx, b, "k", "v")
		counted(&paid).Queue(b, 1)
		return fresh(b, "a")
	}})
	wantErr(t, fails(t, node), errLostReply)
	want(t, "paid", paid.Load(), 0)
	commits(t, node, "a")
	want(t, "paid", paid.Load(), 1)
}

func TestReadersBesideARunningSharedStep(t *testing.T) {
	store := stored(t, "k=clean")
	run, tap := newRun(t, client.RunOptions{Store: store, OnOverturn: func(d *pb.Decision) { t.Errorf("overturned: %v", d) }})
	wrote := meet(4)
	writer := client.Voted(run, textStep{Name: "writer", Shared: true, Do: func(ctx ctx, b branch) (string, error) {
		if b.Index() == 0 {
			put(ctx, b, "k", "dirty")
			put(ctx, b, "k2", "dirty")
		}
		wrote()
		tap.waitFor(pb.FindingCode_FINDING_CODE_LEDGER_UNKNOWN)
		return fresh(b, fmt.Sprint(b.Index() > 0))
	}})
	written := make(chan error, 1)
	go func() { _, err := writer.Commit(t.Context()); written <- err }()
	wrote()

	reader := textStep{Name: "reader", Do: func(ctx ctx, b branch) (string, error) {
		keys, _ := b.Store().List(ctx, "k")
		return fresh(b, fmt.Sprint(keys, get(ctx, b, "k")))
	}}
	// A private step reads past the write. A shared one sees it, so it must wait for the writer's ledger.
	commits(t, client.Voted(run, reader), "[k]clean")
	reader.Shared = true
	commits(t, client.Voted(run, reader), "[k]clean")
	want(t, "entangled first", tap.saw(entangled), true)
	want(t, "the writer's error", <-written, nil)
}

// noting is a step that commits "done", and leaves in the store a note that depends on the branch.
func noting(note func(index int) (key, text string)) textStep {
	return textStep{Name: "note", Rules: unanimous, Do: func(ctx ctx, b branch) (string, error) {
		key, text := note(b.Index())
		put(ctx, b, key, text)
		return fresh(b, "done")
	}}
}

func ownWording(index int) (key, text string) { return "note", fmt.Sprint("4800 in wording ", index) }

func readingNote(deps ...client.Dependency) textStep {
	return textStep{Name: "reader", After: deps, Do: func(ctx ctx, b branch) (string, error) { return fresh(b, firstWord(get(ctx, b, "note"))) }}
}

func TestOneSamplesTextDoesNotReachAVoteThroughTheStore(t *testing.T) {
	arbiter := connect(t, daemontest.Start(t).Addr, client.Options{})
	for name, reader := range map[string]func(*client.Run, textStep) *client.Node[string]{
		"a voter": client.Voted[string],
		"a shared voter": func(run *client.Run, step textStep) *client.Node[string] {
			step.Shared = true
			return client.Voted(run, step)
		},
		"a draft": func(run *client.Run, step textStep) *client.Node[string] {
			return client.Voted(run, reads(client.Draft(run, step)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := runOn(t, arbiter, client.RunOptions{})
			err := fails(t, reader(run, readingNote(client.Voted(run, noting(ownWording)))))
			wantErr(t, err, client.ErrUnvotedWrite)
			wantText(t, err, `key "note", from step "note#1"`)

			agreed := client.Voted(run, noting(func(int) (string, string) { return ownWording(0) }))
			commits(t, reader(run, readingNote(agreed)), "4800")
		})
	}
	t.Run("a given step that reads", func(t *testing.T) {
		run := runOn(t, arbiter, client.RunOptions{})
		note := client.Given(run, textStep{Name: "load", After: after(client.Voted(run, noting(ownWording))), Do: func(ctx ctx, b branch) (string, error) {
			return get(ctx, b, "note"), nil
		}})
		commits(t, note, "4800 in wording 0")
		wantErr(t, fails(t, client.Voted(run, reads(note))), client.ErrUnvotedText)
	})
	t.Run("a given step that writes", func(t *testing.T) {
		run := runOn(t, arbiter, client.RunOptions{})
		commits(t, client.Given(run, textStep{Name: "note", Do: noting(ownWording).Do}), "done")
		wantErr(t, fails(t, client.Voted(run, readingNote())), client.ErrUnvotedWrite)
	})
	t.Run("the name of a key", func(t *testing.T) {
		run := runOn(t, arbiter, client.RunOptions{})
		commits(t, client.Voted(run, noting(func(index int) (string, string) { return fmt.Sprint("owed/480", index), "" })), "done")
		wantErr(t, fails(t, client.Voted(run, textStep{Name: "list", Do: func(ctx ctx, b branch) (string, error) {
			keys, _ := b.Store().List(ctx, "owed/")
			return fresh(b, fmt.Sprint(keys))
		}})), client.ErrUnvotedWrite)
	})
}

func TestShadowModeSaysThatAGateWouldStopAtAnUnvotedWrite(t *testing.T) {
	run, got := shadowRun(t, client.RunOptions{})
	commits(t, client.Voted(run, readingNote(client.Voted(run, noting(ownWording)))), "4800")
	wantErr(t, got.failures[1], client.ErrUnvotedWrite)
}
