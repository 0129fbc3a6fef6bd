package protocol

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// shouldRetryHeader overrides the status for the providers' SDKs.
const shouldRetryHeader = "X-Should-Retry"

// Complaint is what a provider's error says.
type Complaint struct {
	// Words may quote the request, so they are never logged.
	Words string
	// Lasting is true if the same request cannot pass later.
	Lasting bool
	// RetryAfter is zero if the provider does not say.
	RetryAfter time.Duration
}

// ReadComplaint reads an error response, or an error event under the status of its stream.
func ReadComplaint(status int, header http.Header, body []byte) Complaint {
	passing := status < http.StatusMultipleChoices || status >= http.StatusInternalServerError ||
		status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status == http.StatusTooManyRequests && !bytes.Contains(body, []byte("insufficient_quota"))
	if advice, err := strconv.ParseBool(header.Get(shouldRetryHeader)); err == nil {
		passing = advice
	}
	var said struct {
		Error struct {
			Message Loose `json:"message"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &said, anyText) // An error of another shape is quoted whole.
	return Complaint{Words: cmp.Or(string(said.Error.Message), string(body)), Lasting: !passing, RetryAfter: retryAfter(header)}
}

func retryAfter(header http.Header) time.Duration {
	for _, spelled := range []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"} {
		if wait, err := time.ParseDuration(spelled); err == nil {
			return max(wait, 0)
		}
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// IsNearRateLimit reports whether a response says that less than a quarter is left of some rate limit.
func IsNearRateLimit(header http.Header) bool {
	for name := range header {
		// The names are such as X-Ratelimit-Remaining-Tokens and Anthropic-Ratelimit-Tokens-Remaining.
		if strings.Contains(name, "Ratelimit") && strings.Contains(name, "Remaining") {
			left, err := strconv.ParseUint(header.Get(name), 10, 32)
			limit, _ := strconv.ParseUint(header.Get(strings.Replace(name, "Remaining", "Limit", 1)), 10, 32)
			if err == nil && left < limit/4 {
				return true
			}
		}
	}
	return false
}
