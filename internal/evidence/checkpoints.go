package evidence

// checkpointTree is the forest of forked states.
type checkpointTree struct {
	states map[string]*state
	// shape changes when a tree is hung below another, which outdates every depth in it.
	shape int
}

type state struct {
	hash   string
	parent *state
	listed bool
	// towardRoot is a union-find link, by which a cycle is seen at once.
	towardRoot *state

	// jump is a skew-binary ancestor pointer: it finds any ancestor in logarithmic time.
	jump       *state
	depth      int
	measuredIn int // the tree's shape plus one
}

func (t *checkpointTree) add(hash, parentHash string) (fresh bool, refusal *Error) {
	child := t.state(hash)
	var parent *state
	if parentHash != "" {
		parent = t.state(parentHash)
	}
	if child.listed {
		if child.parent != parent {
			return false, Invalid("hash", "two checkpoints with different parents have the hash %q", hash)
		}
		return false, nil
	}
	if parent != nil && parent.root() == child {
		return false, Invalid("parent_hash", "closes a cycle: %q would be its own ancestor", hash)
	}
	child.listed, child.parent, child.towardRoot = true, parent, parent
	if parent != nil && child.measuredIn > t.shape {
		t.shape++
	}
	return true, nil
}

func (t *checkpointTree) state(hash string) *state {
	found := t.states[hash]
	if found == nil {
		if t.states == nil {
			t.states = map[string]*state{}
		}
		found = &state{hash: hash}
		t.states[hash] = found
	}
	return found
}

func (s *state) root() *state {
	for s.towardRoot != nil {
		if next := s.towardRoot.towardRoot; next != nil {
			s.towardRoot = next
		}
		s = s.towardRoot
	}
	return s
}

// measure brings the depths and jumps of a state and its ancestors up to date.
func (t *checkpointTree) measure(s *state) {
	var outdated []*state
	for ; s != nil && s.measuredIn <= t.shape; s = s.parent {
		outdated = append(outdated, s)
	}
	for i := len(outdated) - 1; i >= 0; i-- {
		s := outdated[i]
		s.measuredIn = t.shape + 1
		p := s.parent
		switch {
		case p == nil:
			s.depth, s.jump = 0, s
		case p.depth-p.jump.depth == p.jump.depth-p.jump.jump.depth:
			s.depth, s.jump = p.depth+1, p.jump.jump
		default:
			s.depth, s.jump = p.depth+1, p
		}
	}
}

// CommonState returns the lowest common ancestor of two states, or "" if they have none.
func (s *Store) CommonState(hashA, hashB string) string {
	if hashA == hashB {
		return hashA
	}
	a, b := s.checkpoints.states[hashA], s.checkpoints.states[hashB]
	if a == nil || b == nil || a.root() != b.root() {
		return ""
	}
	s.checkpoints.measure(a)
	s.checkpoints.measure(b)
	if a.depth < b.depth {
		a, b = b, a
	}
	for a.depth > b.depth {
		if a.jump.depth >= b.depth {
			a = a.jump
		} else {
			a = a.parent
		}
	}
	for a != b {
		if a.jump != b.jump {
			a, b = a.jump, b.jump
		} else {
			a, b = a.parent, b.parent
		}
	}
	return a.hash
}
