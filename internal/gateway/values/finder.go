package values

import "strings"

// Finder looks for many values in one pass over a text, so that the time does not grow with their number.
// The zero value looks for none.
type Finder struct {
	// The keys form a tree of tokens, whose root is node 0.
	children map[edge]int
	keys     map[int]string
}

type edge struct {
	from  int
	token string
}

// Add takes one of a value's keys.
func (f *Finder) Add(key string) {
	if f.children == nil {
		f.children, f.keys = map[edge]int{}, map[int]string{}
	}
	node := 0
	for token := range strings.SplitSeq(key, separator) {
		next := edge{node, token}
		if f.children[next] == 0 {
			f.children[next] = len(f.children) + 1
		}
		node = f.children[next]
	}
	f.keys[node] = key
}

// Find reports each place where a value stands whole in a text, from the first to the last.
func (f *Finder) Find(text string, found func(key string, start, end int)) {
	// A phrase that repeats itself could match almost everywhere. Giving up on phrases then keeps the time linear.
	steps := 8*len(text) + longestPhrase
	var follow func(node, start int, t token)
	follow = func(node, start int, t token) {
		for _, key := range [...]string{t.key, t.alias} {
			if key == "" {
				continue
			}
			child := f.children[edge{node, key}]
			if child == 0 {
				continue
			}
			if whole, ok := f.keys[child]; ok {
				found(whole, start, t.end)
			}
			if steps--; steps > 0 {
				if next, ok := tokenAfter(text, t.end); ok {
					follow(child, start, next)
				}
			}
		}
	}
	for t := range tokens(text) {
		follow(0, t.start, t)
	}
}
