package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

const (
	// sameTextFrom is the length, in characters, from which equal texts are no coincidence.
	sameTextFrom = 200
	// cacheID joins a cache's hits to each other, and to the sample that they most likely copy.
	cacheID = "cache"
	// longestID keeps an id well within the arbiter's limit.
	longestID = 128
)

var (
	// shortID fits the ids that fresh samples share by chance. Ollama has only 999.
	shortID = regexp.MustCompile(`^((chat)?cmpl-\d{1,4})?$`)
	// cacheHit is how caching proxies report a hit, each in a header of its own with "cache" in its name.
	cacheHit = regexp.MustCompile(`(?i)^(semantic )?hit\b`)
)

// identities gives the samples of one turn the ids by which the arbiter tells copies from fresh samples.
// It holds the values that have an original: a sample that is not marked as a cache's hit.
type identities map[string]bool

// of returns the ids of a sample with a ballot. The arbiter joins only samples that hold one value.
func (hasOriginal identities) of(s *sample) []string {
	ids := []string{s.reply.ID}
	if shortID.MatchString(s.reply.ID) {
		ids[0] = s.reply.ID + "/" + s.branch
	} else if len(s.reply.ID) > longestID {
		digest := sha256.Sum256([]byte(s.reply.ID))
		ids[0] = hex.EncodeToString(digest[:])
	}
	if s.reply.Words.Characters >= sameTextFrom {
		ids = append(ids, "text:"+s.reply.Words.Digest())
	}
	// The reply that filled the cache bears no mark, and must not count beside its own copy.
	if hit := s.isCacheHit(); hit || !hasOriginal[s.ballot.Key] {
		ids = append(ids, cacheID)
		hasOriginal[s.ballot.Key] = hasOriginal[s.ballot.Key] || !hit
	}
	return ids
}

func (s *sample) isCacheHit() bool {
	for name, values := range s.header {
		if strings.Contains(strings.ToLower(name), "cache") && slices.ContainsFunc(values, cacheHit.MatchString) {
			return true
		}
	}
	tokens, counted := s.reply.Usage.Tokens()
	return counted && tokens == 0 || strings.HasPrefix(s.reply.ID, "chatcmpl-cache-")
}
