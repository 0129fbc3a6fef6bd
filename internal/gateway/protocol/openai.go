package protocol

import "net/http"

// OpenAI is what OpenAI's two protocols have in common.
type OpenAI struct{}

// Authorize implements Protocol.
func (OpenAI) Authorize(header http.Header, key string) { header.Set("Authorization", "Bearer "+key) }

// ErrorBody implements Protocol.
func (OpenAI) ErrorBody(problem Problem) []byte { return Encode(Object{"error": problem.Object()}) }
