package evidence

// Limits bound the evidence that one call or stream may hold.
type Limits struct {
	MessageBytes    int // one message, either way
	EvidenceBytes   int // all that a stream holds
	Nodes           int
	Branches        int
	BranchesPerNode int
	Elements        int // of all other lists together
	IDBytes         int // an id, hash, digest, fault domain or workflow
	KeyBytes        int
	MaxFaults       int
	Count           int // any other count
}

// DefaultLimits returns the limits that docs/api.md states.
func DefaultLimits() Limits {
	return Limits{
		MessageBytes:    16 << 20,
		EvidenceBytes:   128 << 20,
		Nodes:           50_000,
		Branches:        250_000,
		BranchesPerNode: 4096,
		Elements:        2_000_000,
		IDBytes:         256,
		KeyBytes:        4 << 10,
		MaxFaults:       1000,
		Count:           4096,
	}
}
