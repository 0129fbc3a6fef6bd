package validate

import (
	"cmp"
	"math"

	"github.com/merge-arbiter/arbiterd/internal/bitset"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// checkPath is step 5, as far as it bears on the verdict. The node has a winner.
func checkPath(j *Judgement, above *Path) {
	if enforces(j.Node, pb.FindingCode_FINDING_CODE_EXCESS_MARGIN) && exceedsMargin(j, above) {
		j.Findings.addGraveIf(true, pb.FindingCode_FINDING_CODE_EXCESS_MARGIN, nil)
	}
	if enforces(j.Node, pb.FindingCode_FINDING_CODE_THIN_ANCESTOR) && !above.empty() && int(above.thinnest.replicas) < j.Replicas {
		j.Findings.add(pb.FindingCode_FINDING_CODE_THIN_ANCESTOR, nil)
	}
	if enforces(j.Node, pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN) {
		shared := filter(j.Count.Endorsers, func(b *evidence.Branch) bool {
			return b.Domain != nil && b.Domain.Shared && above.Domains.Has(b.Domain.Number)
		})
		j.Findings.addAbout(pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN, shared)
	}
}

// enforces reports whether an optional check is enforced on the node. None is on a checker.
func enforces(node *evidence.Node, check pb.FindingCode) bool {
	return node.Enforces(check) && node.Checked == nil
}

// owesMarginNote reports whether EXCESS_MARGIN is a note: it is not enforced, and an ancestor is under-replicated.
func owesMarginNote(j *Judgement, above *Path) bool {
	return !above.empty() && above.weakest.spare() < 0 && j.Won && j.LiftedBy == nil &&
		!enforces(j.Node, pb.FindingCode_FINDING_CODE_EXCESS_MARGIN) && exceedsMargin(j, above)
}

// exceedsMargin reports whether the vote is more lopsided than its path can carry.
func exceedsMargin(j *Judgement, above *Path) bool {
	return fraction{j.Count.Support, j.Replicas}.compare(above.with(j).tightest.margin()) > 0
}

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
	node     *evidence.Node
	replicas int32
	// rank breaks ties ahead of the id. A thin draft makes all that follows it as thin, so the topmost draft comes first.
	rank int32
}

// spare returns replicas - (2f+1).
func (l link) spare() int { return int(l.replicas) - l.node.Required() }

// margin returns (replicas - f) / replicas, at least 0.
func (l link) margin() fraction {
	return fraction{max(0, int(l.replicas)-l.node.MaxFaults), max(1, int(l.replicas))}
}

// fraction keeps floating point out of verdicts.
type fraction struct{ part, whole int }

func (f fraction) compare(other fraction) int { return f.part*other.whole - other.part*f.whole }

// Through returns the path of a node that was not lifted, from the path above it.
func (p Path) Through(j *Judgement, sets *bitset.Builder) Path {
	var domains []int
	for _, b := range j.Count.Endorsers {
		if b.Domain != nil && b.Domain.Shared {
			domains = append(domains, b.Domain.Number)
		}
	}
	p.Domains = sets.With(p.Domains, domains)
	return p.with(j)
}

func (p Path) with(j *Judgement) Path {
	if own := (link{j.Node, int32(j.Replicas), math.MaxInt32}); !j.Node.Given() {
		if j.Node.Draft() {
			own.rank = int32(j.Node.Depth)
		}
		p.Merge(&Path{weakest: own, tightest: own, thinnest: own})
	}
	return p
}

// Message returns the path as a decision shows it, or nil if it has no node.
func (p *Path) Message(pending bool) *pb.Path {
	if p.empty() {
		return nil
	}
	margin := p.tightest.margin()
	return &pb.Path{
		WeakestNode: p.weakest.node.ID, Replicas: uint32(p.weakest.replicas), Required: uint32(p.weakest.node.Required()),
		Margin: float64(margin.part) / float64(margin.whole), Pending: pending,
	}
}

func (p *Path) empty() bool { return p.weakest.node == nil }

// Merge adds another path's nodes.
func (p *Path) Merge(other *Path) {
	if other.empty() {
		return
	}
	if p.empty() {
		p.weakest, p.tightest, p.thinnest = other.weakest, other.tightest, other.thinnest
		return
	}
	keepLeast(&p.weakest, other.weakest, cmp.Or(other.weakest.spare()-p.weakest.spare(), cmp.Compare(other.weakest.replicas, p.weakest.replicas)))
	keepLeast(&p.tightest, other.tightest, other.tightest.margin().compare(p.tightest.margin()))
	keepLeast(&p.thinnest, other.thinnest, cmp.Compare(other.thinnest.replicas, p.thinnest.replicas))
}

func keepLeast(kept *link, other link, order int) {
	if order = cmp.Or(order, cmp.Compare(other.rank, kept.rank)); order < 0 || order == 0 && other.node.ID < kept.node.ID {
		*kept = other
	}
}

// Equal reports whether two paths sum up alike.
func (p *Path) Equal(other *Path) bool {
	return p.weakest == other.weakest && p.tightest == other.tightest && p.thinnest == other.thinnest && p.Domains.Equal(other.Domains)
}
