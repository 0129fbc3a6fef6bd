package protocol

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// Reply is what a model answered, in no protocol's shape.
type Reply struct {
	ID, Model string
	Calls     []tools.Call
	// Words is its text and reasoning, apart from its calls.
	Words Words
	Usage Usage
	// Flaw says that it was cut off, filtered or refused. It is empty for a sound reply.
	Flaw string
	// Failed is true if it is no answer at all, but an error under the status 200.
	Failed bool
	// HasState is true if it carries reasoning or other state that only the model that made it can take back.
	HasState bool
}

// soundStops has the reasons that providers give for a reply that ended of its own accord. Any other is a flaw.
var soundStops = []string{
	"stop", "stop_sequence", "stop_criteria_met", "end_turn", "end", "eos", "eos_token", "endoftext",
	"complete", "completed", "finish", "finished", "normal", "tool_calls", "tool_call", "tool_use", "function_call",
	"", "null", "finish_reason_unspecified", // no reason was given
}

// StoppedFor records why the reply ended.
func (r *Reply) StoppedFor(reason string) {
	if !slices.Contains(soundStops, strings.ToLower(reason)) {
		r.Flaw = fmt.Sprintf("it ended with %.40q", reason)
	}
}

// Refused records that the model declined to answer.
func (r *Reply) Refused() { r.Flaw = "the model refused" }

// NewID returns an id for something that the gateway says itself.
func NewID(prefix string) string { return prefix + "arbiter" + rand.Text() }

// Words is the digest of a text that arrives in pieces.
type Words struct {
	digest     hash.Hash
	Characters int
}

// Add appends a piece.
func (w *Words) Add(text Loose) {
	if w.digest == nil {
		w.digest = sha256.New()
	}
	_, _ = io.WriteString(w.digest, string(text)) // A hash never fails.
	w.Characters += utf8.RuneCountInString(string(text))
}

// Digest is equal for equal texts.
func (w *Words) Digest() string {
	w.Add("")
	return hex.EncodeToString(w.digest.Sum(nil)[:16])
}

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
	for _, name := range []string{
		"prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens",
	} {
		var count *uint32
		if json.Unmarshal(counts[name], &count) == nil && count != nil {
			sum, known = sum+uint64(*count), true
		}
	}
	return sum, known
}

// Or returns the usage as JSON, or else the fallback.
func (u Usage) Or(fallback string) jsontext.Value {
	if jsontext.Value(u).Kind() == '{' {
		return jsontext.Value(u)
	}
	return jsontext.Value(fallback)
}
