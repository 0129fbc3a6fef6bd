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
