package ledger

import "bytes"

// prefixTree is a radix tree of written keys and read prefixes. It finds the prefixes
// that cover a key, and the keys that a prefix covers, without looking at the others.
type prefixTree struct {
	edge     string
	children []*prefixTree
	initials []byte // the first byte of each child's edge
	key      *Scope
	prefix   *Scope
}

// descend returns the place for text, and visits every prefix of text that was read.
func (t *prefixTree) descend(text string, visit func(prefix *Scope)) *prefixTree {
	for {
		if t.prefix != nil && visit != nil {
			visit(t.prefix)
		}
		if text == "" {
			return t
		}
		i := bytes.IndexByte(t.initials, text[0])
		if i < 0 {
			leaf := &prefixTree{edge: text}
			t.children, t.initials = append(t.children, leaf), append(t.initials, text[0])
			return leaf
		}
		child := t.children[i]
		shared := 1
		for shared < min(len(text), len(child.edge)) && text[shared] == child.edge[shared] {
			shared++
		}
		if shared < len(child.edge) {
			fork := &prefixTree{edge: child.edge[:shared], children: []*prefixTree{child}, initials: []byte{child.edge[shared]}}
			child.edge = child.edge[shared:]
			t.children[i], child = fork, fork
		}
		t, text = child, text[shared:]
	}
}

// keys yields every written key at or below this place.
func (t *prefixTree) keys(yield func(*Scope) bool) {
	for stack := []*prefixTree{t}; len(stack) > 0; {
		last := len(stack) - 1
		place := stack[last]
		if place.key != nil && !yield(place.key) {
			return
		}
		stack = append(stack[:last], place.children...)
	}
}
