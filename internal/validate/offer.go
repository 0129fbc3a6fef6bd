package validate

import (
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

// Offer is all that a node's consumers need to know of it: one row of the table in step 1.
type Offer struct {
	// Ambiguous means that a consumer has to say which value it took.
	Ambiguous bool

	accepts acceptance
	value   string // the key that onlyValue accepts
	held    []bool // the ValueIDs that heldValues accepts
	// sole is the key that a consumer who names none has taken, if hasSole.
	sole    string
	hasSole bool
	// opaque marks an ambiguous given that states no value, against which no input can be checked.
	opaque bool
}

type acceptance uint8

const (
	anyValue acceptance = iota
	onlyValue
	heldValues
	noValue
)

// Offers returns the offer of a node that has been judged.
type Offers func(*evidence.Node) *Offer

// VotedOffer returns a voted node's offer. The winner is one of its endorsers if it is settled, else nil.
func VotedOffer(node *evidence.Node, voters []*evidence.Branch, winner *evidence.Branch) Offer {
	offer := Offer{Ambiguous: node.Pending() > 0 || node.Values.Len() > 1}
	if !offer.Ambiguous && len(node.Branches) > 0 {
		offer.sole, offer.hasSole = node.Branches[0].Value.Key, true
	}
	switch {
	case winner != nil:
		offer.accepts, offer.value = onlyValue, winner.Value.Key
	case len(node.Branches) > 0 && node.Pending() == 0:
		offer.accepts, offer.held = heldValues, make([]bool, node.Values.Len())
		for _, voter := range voters {
			offer.held[voter.ValueID] = true
		}
	}
	return offer
}

// StatedOffer returns a given or summarized node's offer.
func StatedOffer(node *evidence.Node, poisoned bool, offers Offers) Offer {
	offer := Offer{
		Ambiguous: !node.Given() || slices.ContainsFunc(node.Deps, func(dep *evidence.Node) bool { return offers(dep).Ambiguous }),
		sole:      node.Stated.Value.Key,
	}
	stated := node.Stated.Spelling != ""
	offer.hasSole = !offer.Ambiguous && stated
	offer.opaque = offer.Ambiguous && !stated
	switch {
	case poisoned:
		offer.accepts = noValue
	case stated:
		offer.accepts, offer.value = onlyValue, node.Stated.Value.Key
	}
	return offer
}

// Equal reports whether no consumer could tell the two offers apart.
func (o *Offer) Equal(other *Offer) bool {
	return o.Ambiguous == other.Ambiguous && o.accepts == other.accepts && o.value == other.value && o.sole == other.sole &&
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
		return o.accepts == noValue
	}
}

// rejectsSilence reports whether a consumer that names no input is poisoned.
func (o *Offer) rejectsSilence(dep *evidence.Node) bool { return o.hasSole && o.rejects(dep, o.sole) }
