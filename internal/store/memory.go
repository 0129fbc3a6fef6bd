package store

import (
	"bytes"
	"container/list"
	"context"
	"sync"
	"time"
)

// sweepEvery is how often the shelves that nobody writes to are rid of their expired entries.
const sweepEvery = time.Minute

type memory struct {
	secret   []byte
	observer Observer

	mu      sync.Mutex
	entries map[string]*memoryEntry
	shelves map[string]*memoryShelf
	swept   time.Time
}

type memoryShelf struct {
	Shelf
	oldestFirst list.List // of *memoryEntry
	bytes       int
}

type memoryEntry struct {
	Entry
	since time.Time
	shelf *memoryShelf
	place *list.Element
}

func (e *memoryEntry) isExpired() bool { return time.Since(e.since) >= e.shelf.TTL }

// NewMemory returns a store in the process, which never fails. The observer may be nil.
func NewMemory(observer Observer) Store {
	return &memory{secret: newSecret(), observer: observer, entries: map[string]*memoryEntry{}, shelves: map[string]*memoryShelf{}}
}

func (m *memory) Get(_ context.Context, keys ...string) ([][]byte, error) {
	return m.get(keys, false), nil
}

func (m *memory) Renew(_ context.Context, keys ...string) ([][]byte, error) {
	return m.get(keys, true), nil
}

func (m *memory) get(keys []string, renew bool) [][]byte {
	values := make([][]byte, len(keys))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweep()
	for i, key := range keys {
		e := m.live(key)
		if e == nil {
			continue
		}
		values[i] = e.Value
		if renew {
			e.since = time.Now()
			e.shelf.oldestFirst.MoveToBack(e.place)
		}
	}
	return values
}

func (m *memory) live(key string) *memoryEntry {
	if e := m.entries[key]; e != nil && !e.isExpired() {
		return e
	}
	return nil
}

func (m *memory) Put(_ context.Context, shelf Shelf, entries ...Entry) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(shelf, entries...)
	return nil
}

func (m *memory) Swap(_ context.Context, shelf Shelf, entry Entry, old []byte) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.live(entry.Key); (e == nil) != (old == nil) || e != nil && !bytes.Equal(e.Value, old) {
		return false, nil
	}
	m.put(shelf, entry)
	return true, nil
}

func (m *memory) put(shelf Shelf, entries ...Entry) {
	m.sweep()
	s := m.shelves[shelf.name()]
	if s == nil {
		s = &memoryShelf{Shelf: shelf}
		m.shelves[shelf.name()] = s
	}
	for _, entry := range entries {
		if earlier := m.entries[entry.Key]; earlier != nil {
			m.remove(earlier)
		}
		if entry.Value == nil {
			entry.Value = []byte{}
		}
		e := &memoryEntry{Entry: entry, since: time.Now(), shelf: s}
		e.place, m.entries[e.Key] = s.oldestFirst.PushBack(e), e
		s.bytes += len(e.Value)
	}
	if forgotten := m.trim(s); forgotten > 0 && m.observer != nil {
		m.observer.Forgot(s.Kind, s.Workflow, forgotten)
	}
}

// trim removes a shelf's expired entries, and then as many more as its bounds need. It returns how many more.
func (m *memory) trim(s *memoryShelf) (forgotten int) {
	for s.oldestFirst.Len() > 0 {
		oldest := s.oldestFirst.Front().Value.(*memoryEntry)
		if !oldest.isExpired() {
			if s.oldestFirst.Len() <= s.Entries && s.bytes <= s.Bytes {
				break
			}
			forgotten++
		}
		m.remove(oldest)
	}
	return forgotten
}

func (m *memory) remove(e *memoryEntry) {
	delete(m.entries, e.Key)
	e.shelf.oldestFirst.Remove(e.place)
	e.shelf.bytes -= len(e.Value)
}

func (m *memory) sweep() {
	if time.Since(m.swept) < sweepEvery {
		return
	}
	m.swept = time.Now()
	for name, s := range m.shelves {
		if m.trim(s); s.oldestFirst.Len() == 0 {
			delete(m.shelves, name)
		}
	}
}

func (m *memory) List(_ context.Context, shelf Shelf) (listed []Listed, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.shelves[shelf.name()]
	if s == nil {
		return nil, nil
	}
	m.trim(s)
	for place := s.oldestFirst.Front(); place != nil; place = place.Next() {
		e := place.Value.(*memoryEntry)
		listed = append(listed, Listed{e.Key, time.Since(e.since)})
	}
	return listed, nil
}

func (m *memory) Secret(context.Context) ([]byte, error) { return m.secret, nil }
