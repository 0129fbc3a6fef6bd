package gateway

import "sync"

// shares divides something that is limited, such as open turns, among workflows. Half of it is set aside for them in
// equal parts, and the rest goes to whichever comes first. The zero value is ready, and is safe for concurrent use.
type shares struct {
	mu   sync.Mutex
	used map[string]int // by the workflow's entry
}

// take reports whether a workflow may have more, and if so counts it. mine is what the turn that asks has already.
// A workflow's only turn may grow past its share, since no later try could do better.
func (s *shares) take(workflow Workflow, mine, more, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	workflows := workflow.Peers + 1
	own := min(limit/workflows, max(1, limit/(2*workflows)))
	wanted := s.used[workflow.Entry] + more
	common := wanted - own
	for entry, used := range s.used {
		if entry != workflow.Entry {
			common += max(0, used-own)
		}
	}
	if isAlone := mine > 0 && mine == s.used[workflow.Entry]; wanted > own && common > limit-workflows*own && !isAlone {
		return false
	}
	if s.used == nil {
		s.used = map[string]int{}
	}
	s.used[workflow.Entry] = wanted
	return true
}

func (s *shares) giveBack(workflow Workflow, amount int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := s.used[workflow.Entry] - amount; left > 0 {
		s.used[workflow.Entry] = left
	} else {
		delete(s.used, workflow.Entry)
	}
}
