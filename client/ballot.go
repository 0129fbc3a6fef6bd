package client

import (
	"strconv"
	"strings"
	"unicode/utf8"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Every consumer repeats the value that it consumed, so long ones travel as digests.
const maxBallotBytes = 16 << 10

// ballot returns the value that a branch reports: its answer and, if it has any, the digest of its effects.
// The daemon's default match is not known here, so each form must hold under every match.
func ballot(answer, effects string, match pb.ValueMatch) string {
	if match != MatchExact {
		answer = strings.TrimSpace(answer)
	}
	switch {
	case strings.TrimSpace(answer) == "":
		return ""
	case !utf8.ValidString(answer):
		answer = strconv.Quote(digest(answer))
	case len(answer) > maxBallotBytes:
		answer = strconv.Quote(digest(normalize(answer, match)))
	}
	if effects == "" {
		return answer
	}
	return `{"effects":"` + effects + `","value": ` + answer + ` }`
}

// givenBallot stands for a given step's result, which is only ever compared with itself.
func givenBallot(value []byte, effects []queuedEffect) string {
	return digest(string(value), effectsDigest(effects))
}

// normalize comes close to the arbiter's matching, for where the arbiter cannot be asked.
func normalize(value string, match pb.ValueMatch) string {
	switch match {
	case MatchText, MatchAnswer:
		return strings.ToLower(strings.Join(strings.Fields(value), " "))
	case MatchJSON:
		return canonical([]byte(value))
	}
	return value
}

// commonest returns the first of the items whose key is most frequent. Those with an empty key do not count.
func commonest[T any](items []T, key func(T) string) (first T) {
	keys := make([]string, len(items))
	counts := map[string]int{}
	for i, item := range items {
		keys[i] = key(item)
		counts[keys[i]]++
	}
	most := 0
	for i, key := range keys {
		if key != "" && counts[key] > most {
			first, most = items[i], counts[key]
		}
	}
	return first
}
