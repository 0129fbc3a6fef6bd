package protocol

import (
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Usage is a reply's own account of its tokens, as it came.
type Usage jsontext.Value

// Tokens adds up what the reply read and wrote. It reports false if the reply does not say.
func (u Usage) Tokens() (uint64, bool) {
	var counts map[string]jsontext.Value
	if json.Unmarshal(u, &counts) != nil {
		return 0, false
	}
	var sum uint64
	known := false
	count := func(name string) uint64 {
		var number *float64 // Some servers write 12.0.
		if json.Unmarshal(counts[name], &number) != nil || number == nil || *number < 0 {
			return 0
		}
		known = true
		return uint64(min(*number, math.MaxUint32))
	}
	for _, name := range []string{
		"prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens",
	} {
		sum += count(name)
	}
	// Some servers fill in only the total, and some count reasoning only there.
	sum = max(sum, count("total_tokens"))
	return sum, known
}

// Reaches reports whether the reply wrote just as many tokens as a limit, other than 0, allows.
func (u Usage) Reaches(limit uint64) bool {
	var counts struct {
		Output float64 `json:"output_tokens"`
	}
	return limit > 0 && json.Unmarshal(u, &counts) == nil && counts.Output == float64(limit)
}

// Or returns the usage as JSON, or else the fallback.
func (u Usage) Or(fallback string) jsontext.Value {
	if jsontext.Value(u).Kind() == '{' {
		return jsontext.Value(u)
	}
	return jsontext.Value(fallback)
}
