package validate

import (
	"cmp"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// Path sums up a node's path, or several merged. The zero value is the empty path.
type Path struct {
	Weakest  Link // the fewest spare replicas
	Tightest Link // the least margin
	Thinnest Link // the fewest replicas
	// Domains are the endorsers' fault domains. They are kept only where SHARED_FAULT_DOMAIN is enforced.
	Domains *DomainSet
}

// Link is one node on a path.
type Link struct {
	Node     *evidence.Node
	Replicas int
}

// Spare returns replicas - (2f+1).
func (l Link) Spare() int { return l.Replicas - l.Node.Required() }

// Margin returns (replicas - f) / replicas, at least 0.
func (l Link) Margin() Fraction {
	return Fraction{max(0, l.Replicas-l.Node.MaxFaults), max(1, l.Replicas)}
}

// Fraction keeps floating point out of verdicts.
type Fraction struct{ Part, Whole int }

// Compare orders two fractions.
func (f Fraction) Compare(other Fraction) int { return f.Part*other.Whole - other.Part*f.Whole }

// Float returns the fraction for display.
func (f Fraction) Float() float64 { return float64(f.Part) / float64(f.Whole) }

// PathOf returns the path that is one node alone.
func PathOf(link Link, domains *DomainSet) Path { return Path{link, link, link, domains} }

// Empty reports whether the path has no node.
func (p *Path) Empty() bool { return p.Weakest.Node == nil }

// Merge adds another path's nodes.
func (p *Path) Merge(other *Path) {
	if other.Empty() {
		return
	}
	if p.Empty() {
		*p = *other
		return
	}
	keepLeast(&p.Weakest, other.Weakest, cmp.Or(other.Weakest.Spare()-p.Weakest.Spare(), other.Weakest.Replicas-p.Weakest.Replicas))
	keepLeast(&p.Tightest, other.Tightest, other.Tightest.Margin().Compare(p.Tightest.Margin()))
	keepLeast(&p.Thinnest, other.Thinnest, other.Thinnest.Replicas-p.Thinnest.Replicas)
	p.Domains = p.Domains.union(other.Domains)
}

func keepLeast(kept *Link, other Link, order int) {
	if order < 0 || order == 0 && other.Node.ID < kept.Node.ID {
		*kept = other
	}
}

// Equal reports whether two paths sum up alike.
func (p *Path) Equal(other *Path) bool {
	return p.Weakest == other.Weakest && p.Tightest == other.Tightest && p.Thinnest == other.Thinnest && p.Domains.equal(other.Domains)
}
