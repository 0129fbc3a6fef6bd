package validate

// groups joins branches, which it knows by their places in a list. It is a union-find forest whose roots are the
// groups' first members. In the zero value, and until the first join, every branch is alone and nothing is allocated.
type groups struct {
	earlier []int
	// joins is the number of branches less the number of groups.
	joins int
}

// first returns the place of the first member of a branch's group.
func (g *groups) first(place int) int {
	for place < len(g.earlier) && g.earlier[place] != place {
		g.earlier[place] = g.earlier[g.earlier[place]]
		place = g.earlier[place]
	}
	return place
}

func (g *groups) join(a, b int) {
	if a, b = g.first(a), g.first(b); a == b {
		return
	}
	for len(g.earlier) <= max(a, b) {
		g.earlier = append(g.earlier, len(g.earlier))
	}
	g.earlier[max(a, b)] = min(a, b)
	g.joins++
}
