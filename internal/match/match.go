// Package match says when two values are equal.
package match

import (
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Value is a spelling as a node's matching sees it.
type Value struct {
	// Key is equal for spellings that match. It is empty for every blank one.
	Key  string
	Flaw Flaw
}

// Flaw says why a value cannot be voted for.
type Flaw uint8

// The flaws that a value can have.
const (
	NoFlaw Flaw = iota
	Blank
	NotJSON
	RepeatedKey
	TooDeep
	LongExponent
)

func (f Flaw) String() string {
	return [...]string{
		NoFlaw:       "is valid",
		Blank:        "is blank",
		NotJSON:      "is not JSON",
		RepeatedKey:  "repeats a JSON key",
		TooDeep:      "nests deeper than 100",
		LongExponent: "has an exponent of more than 4 digits",
	}[f]
}

// Of returns the spelling's value under the rule.
func Of(spelling string, rule pb.ValueMatch) Value {
	if strings.TrimSpace(spelling) == "" {
		return Value{Flaw: Blank}
	}
	switch rule {
	case pb.ValueMatch_VALUE_MATCH_TEXT:
		return Value{Key: canonicalText(spelling)}
	case pb.ValueMatch_VALUE_MATCH_ANSWER:
		return answer(spelling)
	case pb.ValueMatch_VALUE_MATCH_JSON:
		key, flaw := canonicalJSON(spelling)
		if flaw != NoFlaw {
			// It can still be consumed, and then matches only itself. No canonical form starts like this.
			key = "!" + spelling
		}
		return Value{Key: key, Flaw: flaw}
	default:
		return Value{Key: spelling}
	}
}
