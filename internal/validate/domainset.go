package validate

// DomainSet is an immutable set of fault domains, by number; nil is the empty set. It is a trie
// of 64-bit words in which sets share whatever they have in common, so that a long path
// whose every node adds a few domains does not cost the square of its length.
type DomainSet struct {
	word uint64
	next [2]*DomainSet
}

// With returns the set with a domain added.
func (s *DomainSet) With(domain int) *DomainSet {
	return s.union(singleton(domain/64+1, 1<<(domain%64)))
}

// singleton follows the bits of address from the lowest; the highest only marks the end.
func singleton(address int, word uint64) *DomainSet {
	if address == 1 {
		return &DomainSet{word: word}
	}
	set := &DomainSet{}
	set.next[address&1] = singleton(address>>1, word)
	return set
}

func (s *DomainSet) has(domain int) bool {
	for address := domain/64 + 1; s != nil; address >>= 1 {
		if address == 1 {
			return s.word&(1<<(domain%64)) != 0
		}
		s = s.next[address&1]
	}
	return false
}

func (s *DomainSet) union(other *DomainSet) *DomainSet {
	if s == nil || s == other {
		return other
	}
	if other == nil {
		return s
	}
	word, next := s.word|other.word, [2]*DomainSet{s.next[0].union(other.next[0]), s.next[1].union(other.next[1])}
	for _, same := range [...]*DomainSet{s, other} {
		if same.word == word && same.next == next {
			return same
		}
	}
	return &DomainSet{word, next}
}

func (s *DomainSet) equal(other *DomainSet) bool {
	if s == other || s == nil || other == nil {
		return s == other
	}
	return s.word == other.word && s.next[0].equal(other.next[0]) && s.next[1].equal(other.next[1])
}
