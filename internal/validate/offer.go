package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// Offer is all that a node's consumers need to know of it: one row of the table in step 1.
type Offer struct {
	// ambiguous means that a consumer has to say which value it took.
	ambiguous bool

	accepts acceptance
	value   string // the key that onlyValue accepts
	held    []bool // the ValueIDs that heldValues accepts
	// sole is the key that a consumer who names none has taken, if hasSole.
	sole    string
	hasSole bool
	// rejectsSilence means that such a consumer is poisoned.
	rejectsSilence bool
	// opaque marks an ambiguous given that states no value, against which no input can be checked.
	opaque bool
}

type acceptance uint8

const (
	anyValue acceptance = iota
	onlyValue
	heldValues
	nothing
)

func offerOf(j *Judgement, judged Judgements) Offer {
	var offer Offer
	if j.Node.Stated != nil {
		offer = statedOffer(j.Node, j.roll.poisoned, judged)
	} else {
		offer = votedOffer(j)
	}
	offer.rejectsSilence = offer.hasSole && offer.rejects(j.Node, offer.sole)
	return offer
}

func votedOffer(j *Judgement) Offer {
	node := j.Node
	offer := Offer{ambiguous: node.Pending() > 0 || node.Values.Len() > 1}
	if !offer.ambiguous && len(node.Branches) > 0 {
		offer.sole, offer.hasSole = node.Branches[0].Value.Key, true
	}
	switch {
	case j.Settled():
		offer.accepts, offer.value = onlyValue, j.winningKey()
	case len(node.Branches) > 0 && node.Pending() == 0:
		offer.accepts, offer.held = heldValues, make([]bool, node.Values.Len())
		for _, voter := range j.roll.voters {
			offer.held[voter.ValueID] = true
		}
	}
	return offer
}

func statedOffer(node *evidence.Node, poisoned bool, judged Judgements) Offer {
	offer := Offer{
		ambiguous: !node.Given() || node.Stated.Replaced || mayVary(node, judged),
		sole:      node.Stated.Value.Key,
	}
	stated := node.Stated.Spelling != ""
	offer.hasSole = !offer.ambiguous && stated
	offer.opaque = offer.ambiguous && !stated
	switch {
	case poisoned:
		offer.accepts = nothing
	case stated:
		offer.accepts, offer.value = onlyValue, node.Stated.Value.Key
	}
	return offer
}

// mayVary reports whether a dependency could have handed the node more than one value.
func mayVary(node *evidence.Node, judged Judgements) bool {
	return slices.ContainsFunc(node.Deps, func(dep *evidence.Node) bool { return judged(dep).Offer.ambiguous })
}

// MayBeReplaced reports whether the graph gives a reason for a given node, which had consumed these inputs, to change.
func MayBeReplaced(node *evidence.Node, consumed []evidence.Input, judged Judgements) bool {
	rejected, _ := supplyOf(node, judged).judge(consumed)
	return rejected || mayVary(node, judged)
}

// Equal reports whether no consumer could tell the two offers apart.
func (o *Offer) Equal(other *Offer) bool {
	return o.ambiguous == other.ambiguous && o.accepts == other.accepts && o.value == other.value && o.sole == other.sole &&
		o.hasSole == other.hasSole && o.opaque == other.opaque && slices.Equal(o.held, other.held)
}

func (o *Offer) rejects(dep *evidence.Node, key string) bool {
	switch o.accepts {
	case onlyValue:
		return key != o.value
	case heldValues:
		id, found := dep.Values.Find(key)
		return !found || !o.held[id]
	default:
		return o.accepts == nothing
	}
}
