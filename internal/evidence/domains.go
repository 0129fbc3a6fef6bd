package evidence

// Domain is a fault domain, as SHARED_FAULT_DOMAIN needs it.
type Domain struct {
	// Shared means that it has branches at more than one node. Only then can it be on a path twice, and has a Number.
	Shared bool
	Number int
	first  *Node
}

type domains struct {
	byName map[string]*Domain
	shared int
}

// domainAt records that a fault domain has a branch at the node.
func (s *Store) domainAt(node *Node, name string) *Domain {
	domain := s.domains.byName[name]
	switch {
	case domain == nil:
		if s.domains.byName == nil {
			s.domains.byName = map[string]*Domain{}
		}
		domain = &Domain{first: node}
		s.domains.byName[name] = domain
	case !domain.Shared && domain.first != node:
		domain.Shared, domain.Number = true, s.domains.shared
		s.domains.shared++
		s.touch(domain.first)
	}
	return domain
}
