package holds

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/store"
)

// These tests cover time and bounds. test/gateway has the life of a hold as an agent and a reviewer meet it.

func newDesk(shared store.Store) *Desk {
	settings := &config.Gateway{Digest: "v1"}
	d := &Desk{
		Store: shared, Log: zap.NewNop(), Logged: func(context.Context, Hold) {},
		Gateways: func() map[string]*config.Gateway { return map[string]*config.Gateway{"a": settings, "b": settings} },
	}
	d.Metrics = metrics.NewHolds(prometheus.NewRegistry(), d.Backlogs)
	return d
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var payment = Call{ID: "call_0", Name: "pay", Arguments: []byte(`{"to":"Zoë","amount":4.50}`)}

// hold opens a hold with one proposal for each reply.
func hold(d *Desk, workflow, request string, replies ...jsontext.Value) *Record {
	ctx := context.Background()
	r := &Record{Hold: Hold{ID: NewID(must(d.Hash(ctx, []byte(request)))), Workflow: workflow}, Entry: workflow, Settings: "v1", Replies: replies}
	for range replies {
		r.Proposals = append(r.Proposals, Proposal{Calls: []Call{payment}, Unvouched: []Unvouched{{Value: "Zoë"}}, Approvable: true})
	}
	return must(d.Open(ctx, r, "outline:"+request))
}

func everyone(string) bool { return true }

func TestAHoldLastsADayAndItsAnswerAWeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(store.NewMemory(nil))
		left, denied := hold(d, "a", "left"), hold(d, "a", "denied")
		time.Sleep(23 * time.Hour)
		if again := hold(d, "a", "left"); again.ID != left.ID {
			t.Error("an equal request got a hold of its own")
		}
		must(d.Answer(t.Context(), denied.ID, Answer{}))
		if !slices.Contains(d.Backlogs(), metrics.Backlog{Workflow: "a", Open: 1, Oldest: 23 * time.Hour}) {
			t.Errorf("the backlogs are %v", d.Backlogs())
		}

		time.Sleep(time.Hour)
		hold(d, "a", "left")
		if _, err := d.Answer(t.Context(), left.ID, Answer{}); !errors.Is(err, ErrUnknown) {
			t.Errorf("the id of an expired hold answered a later one: %v", err)
		}
		time.Sleep(6 * 24 * time.Hour)
		must(d.Get(t.Context(), denied.ID))
		time.Sleep(24 * time.Hour)
		if _, err := d.Get(t.Context(), denied.ID); !errors.Is(err, ErrUnknown) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAFloodPushesOutNoAnswerAndNoOtherWorkflowsHold(t *testing.T) {
	d := newDesk(store.NewMemory(nil))
	oldest, denied, other := hold(d, "a", "oldest"), hold(d, "a", "denied"), hold(d, "b", "other")
	must(d.Answer(t.Context(), denied.ID, Answer{}))
	for i := range mostOpen {
		hold(d, "a", fmt.Sprint(i))
	}
	if open := must(d.List(t.Context(), everyone)); len(open) != mostOpen+1 || open[0].ID != other.ID {
		t.Errorf("%d are open, and the oldest is %v", len(open), open[0])
	}
	must(d.Get(t.Context(), denied.ID))
	if _, err := d.Get(t.Context(), oldest.ID); !errors.Is(err, ErrUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestALongHoldKeepsItsLeadingProposals(t *testing.T) {
	d, long := newDesk(store.NewMemory(nil)), strings.Repeat("x", mostBytes/2)
	two, one := hold(d, "a", "two", Encode(long), Encode(long)), hold(d, "a", "one", Encode(long+long))
	for _, c := range []struct {
		hold     *Record
		proposal *int
		want     error
	}{{two, nil, ErrProposal}, {two, new(1), ErrProposal}, {two, new(2), ErrProposal}, {two, new(0), nil}, {one, nil, ErrProposal}} {
		if _, err := d.Answer(t.Context(), c.hold.ID, Answer{Approved: true, Proposal: c.proposal}); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
	must(d.Answer(t.Context(), one.ID, Answer{}))
}

func TestAWaitLearnsOfAnotherReplicasAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory(nil)
		d := newDesk(shared)
		for answering, within := range map[*Desk]time.Duration{d: 0, newDesk(shared): pollEvery} {
			open, start := hold(d, "a", fmt.Sprint(within)), time.Now()
			const after = time.Minute + time.Millisecond
			time.AfterFunc(after, func() { must(answering.Answer(t.Context(), open.ID, Answer{})) })
			if got := must(d.Await(t.Context(), open, 1)); got.Answer == nil || time.Since(start) > after+within {
				t.Errorf("got %v after %s", got.Answer, time.Since(start))
			}
		}
	})
}

func TestAnApprovedCallIsKnownHoweverAFrameworkWritesItBack(t *testing.T) {
	d := newDesk(store.NewMemory(nil))
	approved := must(d.Answer(t.Context(), hold(d, "a", "request", Encode("reply")).ID, Answer{Approved: true}))
	if !must(d.Claim(t.Context(), approved)) || must(d.Claim(t.Context(), approved)) {
		t.Fatal("it was not claimed exactly once")
	}
	for _, c := range []struct {
		workflow, id, arguments string
		want                    bool
	}{
		{"a", "call_0", string(payment.Arguments), true},
		{"a", "call_0", `{"amount": 4.5, "to": "Zo\u00eb"}`, true},
		{"a", "call_0", `{"amount": 4.5, "to": "Zed"}`, false},
		{"a", "call_1", string(payment.Arguments), false},
		{"b", "call_0", string(payment.Arguments), false},
	} {
		targets := must(d.ApprovedTargets(t.Context(), c.workflow, []tools.Call{{ID: c.id, Name: "pay", Arguments: c.arguments}}))
		if slices.Equal(targets, []string{"Zoë"}) != c.want {
			t.Errorf("%v: got %q", c, targets)
		}
	}
}

func TestACallerThatHasLeftDoesNotUseTheApprovedReplyUp(t *testing.T) {
	d := newDesk(store.NewMemory(nil))
	approved := must(d.Answer(t.Context(), hold(d, "a", "request", Encode("reply")).ID, Answer{Approved: true}))
	left, leave := context.WithCancel(t.Context())
	leave()
	if claimed, err := d.Claim(left, approved); claimed || err == nil || !must(d.Claim(t.Context(), approved)) {
		t.Errorf("the caller that left got %t, %v", claimed, err)
	}
}

func TestAHoldOfALaterFormatIsNeitherReadNorReplaced(t *testing.T) {
	d := newDesk(store.NewMemory(nil))
	later, other := hold(d, "a", "later"), hold(d, "a", "other")
	later.Format++
	must(d.save(t.Context(), later))
	_, unread := d.Find(t.Context(), later.ID)
	_, unreplaced := d.Open(t.Context(), &Record{Hold: later.Hold}, "outline")
	if !errors.Is(unread, store.ErrUnavailable) || !errors.Is(unreplaced, store.ErrUnavailable) {
		t.Errorf("got %v and %v", unread, unreplaced)
	}
	if open := must(d.List(t.Context(), everyone)); len(open) != 1 || open[0].ID != other.ID {
		t.Errorf("the open holds are %v", open)
	}
}

func TestFieldsLeaveNothingOut(t *testing.T) {
	for arguments, want := range map[string]string{
		`{}`: "",
		`{"to":["a",{"x/y":1e3}],"cc":[],"o":{},"s":"","n":null,"t":"{"}`: `to.0=a to.1.x/y=1e3 cc=[] o={} s="" n=null t={`,
	} {
		var got []string
		for _, field := range (Call{Arguments: []byte(arguments)}).Fields() {
			got = append(got, field.Path+"="+field.Value)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q", arguments, got)
		}
	}
}

func TestAHashDependsOnEveryByteOnWhereTextsEndAndOnTheSecret(t *testing.T) {
	d, long := newDesk(store.NewMemory(nil)), bytes.Repeat([]byte("x"), 1000)
	hashes := map[string]bool{must(newDesk(store.NewMemory(nil)).Hash(t.Context(), long, nil)): true}
	for i := range long {
		changed := slices.Clone(long)
		changed[i]++
		hashes[must(d.Hash(t.Context(), changed, nil))], hashes[must(d.Hash(t.Context(), long[:i+1], long[i+1:]))] = true, true
	}
	if len(hashes) != 2*len(long)+1 {
		t.Errorf("there are only %d different hashes", len(hashes))
	}
}
