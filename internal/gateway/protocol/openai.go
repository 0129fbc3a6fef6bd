package protocol

import "net/http"

// OpenAI is what OpenAI's two protocols have in common.
type OpenAI struct{}

// Authorize implements Protocol.
func (OpenAI) Authorize(header http.Header, key string) { header.Set("Authorization", "Bearer "+key) }

// ErrorBody implements Protocol.
func (o OpenAI) ErrorBody(problem *Problem) []byte {
	return Encode(Object{"error": o.ErrorObject(problem)})
}

// ErrorObject gives a final problem the type that OpenAI gives its own. An error in a stream has no status, so the
// Vercel AI SDK goes by the type, and would retry one that it does not know.
func (OpenAI) ErrorObject(problem *Problem) Object {
	object := problem.Object()
	if problem.Final {
		object["type"] = "invalid_request_error"
	}
	return object
}
