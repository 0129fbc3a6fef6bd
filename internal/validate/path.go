package validate

import (
	"cmp"

	"github.com/merge-arbiter/arbiterd/internal/bitset"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Path sums up a node's path, or several merged. The zero value is the empty path.
type Path struct {
	weakest  link // the fewest spare replicas
	tightest link // the least margin
	thinnest link // the fewest replicas
	// Domains are the shared fault domains of the endorsers. Merge leaves them alone.
	Domains *bitset.Set
}

// link is one node on a path.
type link struct {
	Node     *evidence.Node
	replicas int
}

// spare returns replicas - (2f+1).
func (l link) spare() int { return l.replicas - l.Node.Required() }

// margin returns (replicas - f) / replicas, at least 0.
func (l link) margin() fraction {
	return fraction{max(0, l.replicas-l.Node.MaxFaults), max(1, l.replicas)}
}

// fraction keeps floating point out of verdicts.
type fraction struct{ part, whole int }

// compare orders two fractions.
func (f fraction) compare(other fraction) int { return f.part*other.whole - other.part*f.whole }

// float returns the fraction for display.
func (f fraction) float() float64 { return float64(f.part) / float64(f.whole) }

// PathThrough returns the node's path, from the path above it. A node that was lifted has its checker's path instead.
func (j *Judgement) PathThrough(above Path) Path {
	if !j.Node.Given() {
		own := pathOf(j.link())
		above.Merge(&own)
	}
	return above
}

// SharedDomains returns the numbers of the endorsers' fault domains that also occur at another node.
func (j *Judgement) SharedDomains() (numbers []int) {
	for _, b := range j.count.endorsers {
		if b.Domain != nil && b.Domain.Shared {
			numbers = append(numbers, b.Domain.Number)
		}
	}
	return numbers
}

func pathOf(only link) Path { return Path{weakest: only, tightest: only, thinnest: only} }

// Message returns the path as a decision shows it, or nil if it has no node.
func (p *Path) Message(pending bool) *pb.Path {
	if p.empty() {
		return nil
	}
	return &pb.Path{
		WeakestNode: p.weakest.Node.ID, Replicas: uint32(p.weakest.replicas), Required: uint32(p.weakest.Node.Required()),
		Margin: p.tightest.margin().float(), Pending: pending,
	}
}

// empty reports whether the path has no node.
func (p *Path) empty() bool { return p.weakest.Node == nil }

// Merge adds another path's nodes.
func (p *Path) Merge(other *Path) {
	if other.empty() {
		return
	}
	if p.empty() {
		p.weakest, p.tightest, p.thinnest = other.weakest, other.tightest, other.thinnest
		return
	}
	keepLeast(&p.weakest, other.weakest, cmp.Or(other.weakest.spare()-p.weakest.spare(), other.weakest.replicas-p.weakest.replicas))
	keepLeast(&p.tightest, other.tightest, other.tightest.margin().compare(p.tightest.margin()))
	keepLeast(&p.thinnest, other.thinnest, other.thinnest.replicas-p.thinnest.replicas)
}

func keepLeast(kept *link, other link, order int) {
	if order < 0 || order == 0 && other.Node.ID < kept.Node.ID {
		*kept = other
	}
}

// Equal reports whether two paths sum up alike.
func (p *Path) Equal(other *Path) bool {
	return p.weakest == other.weakest && p.tightest == other.tightest && p.thinnest == other.thinnest && p.Domains.Equal(other.Domains)
}
