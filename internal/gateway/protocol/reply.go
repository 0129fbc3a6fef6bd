package protocol

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"unicode/utf8"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/sample"
)

// Reply is what a model answered, in no protocol's shape, and the recording of it.
type Reply struct {
	Recording Recording

	ID, Model string
	Calls     []tools.Call
	Words     Words
	Usage     Usage
	// Flaw says that it was cut off, filtered or refused. It is empty for a sound reply.
	Flaw string
	// Failed is true if it is no answer at all, but an error under the status 200.
	Failed bool
	// HasState is true if it carries reasoning or other state that only the model that made it can take back.
	HasState bool
	// Unrecorded counts the bytes that a Stream keeps beside the recording, such as the pieces of calls.
	Unrecorded int
}

// Size returns about the memory that a streamed reply holds.
func (r *Reply) Size() int {
	return r.Recording.packedBytes + len(r.Recording.Tail) + len(r.Words.text) + r.Unrecorded
}

// StoppedFor records why the reply ended.
func (r *Reply) StoppedFor(reason string) {
	if !sample.IsSoundStop(reason) {
		r.Flaw = fmt.Sprintf("it ended with %.40q", reason)
	}
}

// NoReasonToEnd is the flaw of a stream that has its last event, but has not said whether the reply is whole.
const NoReasonToEnd = "it gave no reason for its end"

// Refused records that the model declined to answer.
func (r *Reply) Refused() { r.Flaw = "the model refused" }

// NewID returns an id for something that the gateway says itself.
func NewID(prefix string) string { return prefix + "arbiter" + rand.Text() }

// IDs gives each call of a reply an id of its own.
type IDs map[string]bool

// Fresh adds a suffix to an id that was given before. That is no random one, so that the copies of a reply keep equal ids.
func (given IDs) Fresh(id string) string {
	for given[id] {
		id = fmt.Sprint(id, "_", len(given))
	}
	given[id] = true
	return id
}

// Words is a reply's text and reasoning, apart from its calls. Of the reasoning it keeps only a digest.
type Words struct {
	digest hash.Hash
	text   []byte
	// Characters counts both, and TextCharacters the text alone.
	Characters, TextCharacters int
}

// AddReasoning appends a piece of reasoning.
func (w *Words) AddReasoning(piece Loose) {
	if piece == "" {
		return
	} else if w.digest == nil {
		w.digest = sha256.New()
	}
	_, _ = io.WriteString(w.digest, string(piece)) // A hash never fails.
	w.Characters += utf8.RuneCountInString(string(piece))
}

// AddText appends a piece of text.
func (w *Words) AddText(piece Loose) {
	count := utf8.RuneCountInString(string(piece))
	w.text, w.Characters, w.TextCharacters = append(w.text, piece...), w.Characters+count, w.TextCharacters+count
}

// Text returns the text.
func (w *Words) Text() string { return string(w.text) }

// Digest is equal for equal words.
func (w *Words) Digest() string {
	if w.digest == nil {
		return sample.Digest(w.Text())
	}
	return sample.Digest(string(w.digest.Sum(nil)), w.Text())
}
