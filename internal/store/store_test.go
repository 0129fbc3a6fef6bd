package store_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/store"
)

// observer counts what was forgotten, by kind and workflow, and keeps the failures.
type observer struct {
	mu        sync.Mutex
	forgotten map[string]int
	failures  []error
}

func newObserver() *observer { return &observer{forgotten: map[string]int{}} }

func (o *observer) Forgot(kind, workflow string, entries int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.forgotten[kind+" of "+workflow] += entries
}

func (o *observer) Failed(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.failures = append(o.failures, err)
}

// subject is an empty store under test.
type subject struct {
	store.Store
	*observer
	t *testing.T
}

const missing = "(missing)"

func shelf(workflow string) store.Shelf {
	return store.Shelf{Kind: "notes", Workflow: workflow, TTL: time.Hour, Entries: 3, Bytes: 100}
}

func (s subject) put(on store.Shelf, pairs ...string) {
	s.t.Helper()
	var entries []store.Entry
	for i := 0; i < len(pairs); i += 2 {
		entries = append(entries, store.Entry{Key: pairs[i], Value: []byte(pairs[i+1])})
	}
	if err := s.Put(s.t.Context(), on, entries...); err != nil {
		s.t.Fatal(err)
	}
}

func (s subject) texts(values [][]byte, err error) []string {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	var texts []string
	for _, value := range values {
		if value == nil {
			value = []byte(missing)
		}
		texts = append(texts, string(value))
	}
	return texts
}

func (s subject) get(keys ...string) []string { return s.texts(s.Get(s.t.Context(), keys...)) }

func (s subject) renew(keys ...string) []string { return s.texts(s.Renew(s.t.Context(), keys...)) }

func (s subject) keys(on store.Shelf) (keys []string) {
	s.t.Helper()
	listed, err := s.List(s.t.Context(), on)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, each := range listed {
		keys = append(keys, each.Key)
	}
	return keys
}

func (s subject) swap(on store.Shelf, key, value string, old []byte) bool {
	swapped, err := s.Swap(s.t.Context(), on, store.Entry{Key: key, Value: []byte(value)}, old)
	if err != nil {
		s.t.Error(err)
	}
	return swapped
}

func (s subject) want(got []string, want ...string) {
	s.t.Helper()
	if !reflect.DeepEqual(got, want) {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func (s subject) wantForgotten(want map[string]int) {
	s.t.Helper()
	if !reflect.DeepEqual(s.forgotten, want) {
		s.t.Errorf("it reported %v as forgotten, want %v", s.forgotten, want)
	}
}

// suite is what every store must do.
var suite = map[string]func(subject){
	"any bytes are kept, and an empty value is a value": func(s subject) {
		s.put(shelf("a"), "\x00\xff\r\n", "\xfe\x00", "total", "")
		if err := s.Put(s.t.Context(), shelf("a"), store.Entry{Key: "nil"}); err != nil {
			s.t.Fatal(err)
		}
		s.want(s.get("other", "\x00\xff\r\n", "other", "total", "nil", "other"), missing, "\xfe\x00", missing, "", "", missing)
		s.put(shelf("a"))
		s.want(s.get())
	},
	"a flood pushes out its own oldest and no other's": func(s subject) {
		s.put(shelf("quiet"), "kept", "1")
		s.put(shelf("loud"), "e", "1", "d", "1", "c", "1", "b", "1")
		s.put(shelf("loud"), "a", "1")
		s.want(s.keys(shelf("loud")), "c", "b", "a")
		s.want(s.get("kept", "e", "d", "c"), "1", missing, missing, "1")
		s.wantForgotten(map[string]int{"notes of loud": 2})
	},
	"bytes are bounded, and a replaced value gives its bytes back": func(s subject) {
		half := strings.Repeat("x", 50)
		for range 3 {
			s.put(shelf("a"), "first", half, "second", half)
		}
		s.wantForgotten(map[string]int{})
		s.put(shelf("a"), "third", "x")
		s.want(s.keys(shelf("a")), "second", "third")
		s.put(shelf("a"), "too long", half+half+"x")
		s.want(s.keys(shelf("a")))
		s.wantForgotten(map[string]int{"notes of a": 4})
	},
	"an entry that moves is safe from its old shelf": func(s subject) {
		next := shelf("a")
		next.Version = "2"
		s.put(shelf("a"), "moves", strings.Repeat("x", 100))
		s.put(next, "moves", "2")
		s.put(shelf("a"), "b", "1", "c", "1", "d", "1")
		s.want(s.keys(next), "moves")
		s.want(s.get("moves"), "2")
		s.wantForgotten(map[string]int{})
	},
	"only Renew saves an entry from being the oldest": func(s subject) {
		s.put(shelf("a"), "a", "1", "b", "2", "c", "3")
		s.want(s.renew("a", "z"), "1", missing)
		s.want(s.get("b"), "2")
		s.put(shelf("a"), "d", "4")
		s.want(s.keys(shelf("a")), "c", "a", "d")
	},
	"entries expire, which is not forgetting": func(s subject) {
		brief := shelf("a")
		brief.TTL = 3 * time.Second
		s.put(brief, "renewed", "1", "left", "2", "also left", "3")
		for range 10 {
			time.Sleep(brief.TTL / 9)
			s.want(s.renew("renewed"), "1")
		}
		s.want(s.get("left"), missing)
		s.want(s.keys(brief), "renewed")
		if !s.swap(shelf("b"), "left", "again", nil) {
			s.t.Error("an expired entry stood in the way of a new one")
		}
		s.put(brief, "new", "4", "newer", "5")
		s.want(s.get("renewed", "left"), "1", "again")
		s.wantForgotten(map[string]int{})
	},
	"a list gives ages": func(s subject) {
		s.put(shelf("a"), "a", "1")
		time.Sleep(20 * time.Millisecond)
		if listed, err := s.List(s.t.Context(), shelf("a")); err != nil || listed[0].Age < 19*time.Millisecond || listed[0].Age > 15*time.Second {
			s.t.Errorf("got %v, %v", listed, err)
		}
	},
	"a swap needs the old value": func(s subject) {
		for i, step := range []struct {
			value string
			old   []byte
			want  bool
		}{{"x", []byte{}, false}, {"", nil, true}, {"x", nil, false}, {"1", []byte{}, true}, {"x", []byte("2"), false}, {"2", []byte("1"), true}} {
			if s.swap(shelf("a"), "key", step.value, step.old) != step.want {
				s.t.Errorf("step %d: want %t", i, step.want)
			}
		}
		s.want(s.get("key"), "2")
	},
	"of swaps that race, one succeeds": func(s subject) {
		s.put(shelf("a"), "key", "open")
		var racers sync.WaitGroup
		var winners atomic.Int32
		for i := range 50 {
			racers.Go(func() {
				if s.swap(shelf("b"), "key", fmt.Sprint(i), []byte("open")) {
					winners.Add(1)
				}
			})
		}
		if racers.Wait(); winners.Load() != 1 {
			s.t.Errorf("%d succeeded", winners.Load())
		}
	},
	"a batch may be long": func(s subject) {
		wide := store.Shelf{Kind: "notes", TTL: time.Hour, Entries: 10_000}
		var keys, pairs []string
		for i := range wide.Entries {
			keys, pairs = append(keys, fmt.Sprint(i)), append(pairs, fmt.Sprint(i), "")
		}
		s.put(wide, pairs...)
		s.want(s.renew(keys...), make([]string, len(keys))...)
	},
	"the secret stays": func(s subject) {
		first, _ := s.Secret(s.t.Context())
		if second, err := s.Secret(s.t.Context()); err != nil || len(first) != 32 || !bytes.Equal(first, second) {
			s.t.Errorf("got %x and %x, %v", first, second, err)
		}
	},
}

func TestMemory(t *testing.T) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := newObserver()
				test(subject{store.NewMemory(o), o, t})
			})
		})
	}
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for _, url := range []string{"redis://:hunter2%@host", "http://:hunter2@host", "redis://:hunter2@host/hunter2", "redis://:hun/ter2@host", "hunter2"} {
		if _, err := store.Open(url, newObserver()); err == nil || strings.Contains(err.Error(), "ter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
