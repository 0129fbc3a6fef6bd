package protocol

import (
	"math"

	"github.com/go-json-experiment/json/jsontext"
)

// Usage is a reply's own account of its tokens, as it came.
type Usage jsontext.Value

// Tokens adds up what the reply read and wrote. It reports false if the reply does not say.
func (u Usage) Tokens() (sum uint64, known bool) {
	counts, _ := SplitBody(u) // What cannot be read has no counts.
	add := func(names ...string) (tokens uint64) {
		for _, name := range names {
			if count, ok := counts.Number(name); ok && count >= 0 {
				tokens, known = tokens+uint64(min(count, math.MaxUint32)), true
			}
		}
		return tokens
	}
	// Some servers fill in only the total, and some count reasoning only there.
	sum = max(add("total_tokens"),
		add("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"))
	return sum, known
}

// Reaches reports whether the reply wrote just as many tokens as a limit, other than 0, allows.
func (u Usage) Reaches(limit float64) bool {
	if limit == 0 {
		return false
	}
	counts, _ := SplitBody(u)
	written, _ := counts.Number("output_tokens")
	return written == limit
}

// Or returns the usage as JSON, or else the fallback.
func (u Usage) Or(fallback string) jsontext.Value {
	if jsontext.Value(u).Kind() == '{' {
		return jsontext.Value(u)
	}
	return jsontext.Value(fallback)
}
