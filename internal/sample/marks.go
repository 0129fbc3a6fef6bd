// Package sample holds the rules by which the Go client and the gateway read a model's replies: which are whole, and
// which are copies of each other. docs/clients.md states the rules, and testdata/conformance tests them.
package sample

import (
	"regexp"
	"slices"
	"strings"
)

// Providers keep adding ways to fail, so only the ways to finish are listed, in lower case and without underscores.
var soundStops = []string{
	"stop", "stopsequence", "stopcriteriamet", "endturn", "end", "eos", "eostoken", "endoftext",
	"complete", "completed", "finish", "finished", "normal", "toolcall", "toolcalls", "tooluse", "functioncall",
	"", "null", "unspecified", // no reason was given
}

// IsSoundStop reports whether a provider's stop reason says that the reply ended of its own accord.
func IsSoundStop(reason string) bool {
	reason = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(reason)), "_", "")
	return slices.Contains(soundStops, strings.TrimPrefix(reason, "finishreason"))
}

var hitHeader = regexp.MustCompile(`(?i)^(semantic )?hit\b`)

// HasHitHeader reports whether a caching proxy marked a response as a hit. Each proxy has a header of its own.
func HasHitHeader(header map[string][]string) bool {
	for name, values := range header {
		if strings.Contains(strings.ToLower(name), "cache") && slices.ContainsFunc(values, hitHeader.MatchString) {
			return true
		}
	}
	return false
}

// Reply is what tells one reply of a model from another.
type Reply struct {
	// ID is the provider's. A caller that made the call itself makes one up for a reply that has none.
	ID string
	// Cached says that a header or a usage of zero tokens marked the reply as a cache hit.
	Cached bool
	// Reasoning is a digest of the text around the answer, or empty if that text shows nothing. See [Reasoning].
	Reasoning string
}

// IsHit reports whether the reply is marked as a cache hit, by its id or otherwise.
func (r Reply) IsHit() bool { return r.Cached || strings.HasPrefix(r.ID, "chatcmpl-cache-") }

// Ollama has only 999 ids, so fresh samples share them by chance.
var shortID = regexp.MustCompile(`^(chat)?cmpl-\d{1,4}$`)
