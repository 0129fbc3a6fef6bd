package evidence

// size measures evidence for the limits.
type size struct {
	elements int // of lists other than nodes and branches
	bytes    int // of text
}

func (s *size) add(other size) {
	s.elements += other.elements
	s.bytes += other.bytes
}

func (s *size) remove(other size) { s.add(size{-other.elements, -other.bytes}) }

// Estimates of the bytes that each part takes beside its text.
const (
	encodedItem    = 16 // a node or a branch, on the wire
	encodedElement = 6

	heapStore   = 4096
	heapNode    = 1550 // decoded, indexed and judged
	heapBranch  = 750
	heapElement = 140
	heapInput   = 48 // beside its element
	heapDomain  = 100
	heapScope   = 500
	// heapCover is the index entry of a write under one prefix that was read. Nested
	// prefixes multiply these without enlarging the message, so they count as evidence.
	heapCover = 64
)

// Bytes returns about the encoded size of the evidence held.
func (s *Store) Bytes() int {
	_, covers := s.ledgers.Size()
	return s.held.bytes + encodedItem*(len(s.nodes)+len(s.branches)) + encodedElement*s.held.elements +
		heapCover*covers
}

// Footprint returns about the heap memory that the evidence and its judgements keep alive.
func (s *Store) Footprint() int {
	scopes, covers := s.ledgers.Size()
	return heapStore + s.held.bytes + s.held.bytes/8 + s.derivedBytes + s.supersededBytes +
		heapNode*len(s.nodes) + heapBranch*len(s.branches) +
		heapElement*s.held.elements + heapScope*scopes + heapDomain*(len(s.domains.byName)+len(s.tied)) + heapCover*covers
}

// withinLimits refuses the part of a message that takes it, or the stream, past a limit.
func (s *Store) withinLimits() *Error {
	if elements := max(s.sent.elements, s.held.elements); elements > s.limits.Elements {
		return Invalid("", "brings the list elements to %d; the limit is %d", elements, s.limits.Elements)
	}
	if s.Bytes() > s.limits.EvidenceBytes {
		return TooLarge("the evidence would take more than the limit of %d bytes; fold settled nodes into summaries on a new stream",
			s.limits.EvidenceBytes)
	}
	return nil
}
