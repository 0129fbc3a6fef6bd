package evidence

// JoinsLanes reports whether consumers of one of the node's branches are in one lane.
// A draft that tolerates no fault is taken on trust, and joins none.
func (n *Node) JoinsLanes() bool { return n.Draft() && n.MaxFaults > 0 }

// findDrafts sets what the node has to do with lanes. Its dependencies must have had their turn.
func (n *Node) findDrafts() {
	var above *Node
	for _, dep := range n.Deps {
		if above = dep.NearestDraft; above != nil {
			break
		}
	}
	n.BelowDraft = above != nil
	if n.JoinsLanes() {
		n.NearestDraft = n
	} else if n.Draft() || n.Given() {
		n.NearestDraft = above
	}
}

// Family returns the one branch that stands for all the draft branches to which this one is linked, however
// distantly and in whichever direction, by inputs, sample ids and fault domains. Branches of different families
// cannot be in one lane, which spares a healthy graph the walk up its drafts.
func (b *Branch) Family() *Branch {
	for b.towardFamily != nil {
		if next := b.towardFamily.towardFamily; next != nil {
			b.towardFamily = next
		}
		b = b.towardFamily
	}
	return b
}

// tie is what makes draft branches fail together: a sample id, or a fault domain at one node.
type tie struct {
	name     string
	domainAt *Node
}

// JoinFamilies takes in the links of a node that is about to be judged. Done any sooner, lanes that
// mix further down would join the families of the healthy drafts above.
func (s *Store) JoinFamilies(node *Node) {
	for _, branch := range node.Branches {
		if node.NearestDraft != nil && !branch.Discarded {
			s.joinFamiliesOf(branch)
		}
	}
}

func (s *Store) joinFamiliesOf(branch *Branch) {
	node := branch.Node
	join := func(other *Branch) {
		if own, others := branch.Family(), other.Family(); own != others {
			own.towardFamily = others
		}
	}
	for _, in := range branch.Inputs {
		if in.Branch != nil && in.Dep.NearestDraft != nil {
			join(in.Branch)
		}
	}
	if !node.JoinsLanes() {
		return
	}
	if domain := branch.Msg.FaultDomain; domain != "" {
		join(s.firstWith(tie{domain, node}, branch))
	}
	for id := range branch.SampleIDs {
		first := s.firstWith(tie{name: id}, branch)
		if join(first); first.Node != node {
			node.SharesSamples, first.Node.SharesSamples = true, true
		}
	}
}

func (s *Store) firstWith(t tie, branch *Branch) *Branch {
	if s.tied == nil {
		s.tied = map[tie]*Branch{}
	}
	if s.tied[t] == nil {
		s.tied[t] = branch
	}
	return s.tied[t]
}
