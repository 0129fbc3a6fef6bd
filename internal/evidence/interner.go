package evidence

// Interner numbers distinct keys from zero, in order of arrival. The zero value is ready.
// Most votes have a handful of voters, so the first few keys cost no allocation or hashing.
type Interner[K comparable] struct {
	few  [8]K
	many map[K]int
	size int
}

// Expect makes room for about n keys in an empty interner.
func (in *Interner[K]) Expect(n int) {
	if n > len(in.few) {
		in.many = make(map[K]int, n)
	}
}

// Len returns the number of distinct keys, of which a nil interner has none.
func (in *Interner[K]) Len() int {
	if in == nil {
		return 0
	}
	return in.size
}

// Find returns the key's number, if it has one.
func (in *Interner[K]) Find(key K) (int, bool) {
	for i := range min(in.size, len(in.few)) {
		if in.few[i] == key {
			return i, true
		}
	}
	if in.many == nil {
		return 0, false
	}
	id, found := in.many[key]
	return id, found
}

// Add returns the key's number, and whether the key is new.
func (in *Interner[K]) Add(key K) (id int, fresh bool) {
	if id, found := in.Find(key); found {
		return id, false
	}
	id = in.size
	in.size++
	if id < len(in.few) {
		in.few[id] = key
		return id, true
	}
	if in.many == nil {
		in.many = map[K]int{}
	}
	in.many[key] = id
	return id, true
}
