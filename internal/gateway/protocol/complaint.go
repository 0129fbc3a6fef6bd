package protocol

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// shouldRetryHeader overrides the status for the providers' SDKs.
const shouldRetryHeader = "X-Should-Retry"

// Complaint is what a provider's error says.
type Complaint struct {
	// Words may quote the request, so they are never logged.
	Words string
	// Lasting is true if the same request cannot pass later.
	Lasting bool
	// IsRateLimit is true if the provider asks for fewer calls.
	IsRateLimit bool
	// RetryAfter is zero if the provider does not say.
	RetryAfter time.Duration
}

// errorObject is an error in any protocol.
type errorObject struct {
	Message Loose          `json:"message"`
	Type    Loose          `json:"type"`
	Code    jsontext.Value `json:"code"`
}

var (
	// These are the codes and types by which an error with no status of its own is known.
	rateLimitCodes = []string{"rate_limit_error", "rate_limit_exceeded", "too_many_requests"}
	lastingCodes   = []string{
		"invalid_request_error", "invalid_prompt", "context_length_exceeded", "insufficient_quota", "billing_error",
		"authentication_error", "permission_error", "not_found_error",
	}
)

// status returns the status that an error within a reply or a stream stands for.
func (e errorObject) status() int {
	for _, code := range []string{strings.Trim(string(e.Code), `"`), string(e.Type)} {
		switch number, _ := strconv.Atoi(code); {
		case number >= http.StatusBadRequest && http.StatusText(number) != "":
			return number
		case slices.Contains(rateLimitCodes, code):
			return http.StatusTooManyRequests
		case slices.Contains(lastingCodes, code):
			return http.StatusBadRequest
		}
	}
	return http.StatusInternalServerError
}

// ReadComplaint reads an error response, or an error event under the status of its stream.
func ReadComplaint(status int, header http.Header, body []byte) Complaint {
	var said struct {
		errorObject
		Error    *errorObject `json:"error"`
		Response struct {
			Error *errorObject `json:"error"`
		} `json:"response"`
	}
	_ = json.Unmarshal(body, &said, anyText) // An error of another shape is quoted whole.
	object := cmp.Or(said.Error, said.Response.Error, &said.errorObject)
	if status < http.StatusMultipleChoices {
		status = object.status()
	}
	isRateLimit := status == http.StatusTooManyRequests && !bytes.Contains(body, []byte("insufficient_quota"))
	passing := isRateLimit || status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusConflict
	if advice, err := strconv.ParseBool(header.Get(shouldRetryHeader)); err == nil {
		passing = advice
	}
	return Complaint{Words: cmp.Or(string(object.Message), string(body)), Lasting: !passing, IsRateLimit: isRateLimit, RetryAfter: RetryAfter(header)}
}

// RetryAfter returns how long a response asks the caller to wait, or else zero.
func RetryAfter(header http.Header) time.Duration {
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
