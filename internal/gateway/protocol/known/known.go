// Package known lists the protocols that the gateway speaks, and tells which one a request is in.
package known

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/chat"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/messages"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol/responses"
)

// ByPath returns the protocol whose turns are sent to a path, or nil.
func ByPath(path string) protocol.Protocol {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return chat.Protocol{}
	case strings.HasSuffix(path, "/responses"):
		return responses.Protocol{}
	case strings.HasSuffix(path, "/messages"):
		return messages.Protocol{}
	}
	return nil
}

var (
	// modelList fits a list of models and one model, whose name may have a slash in it.
	modelList = regexp.MustCompile(`/models(/.+)?$`)
	// replyless paths never answer with a new tool call.
	replyless = []string{"/embeddings", "/messages/count_tokens", "/responses/input_tokens", "/responses/compact"}
)

// Paths says in words what ByPath and IsHarmless take.
const Paths = "the path must end in /chat/completions, /responses or /messages (POST). " +
	"Only lists of models, embeddings, token counts and compaction pass through besides"

// IsHarmless reports whether the answer to a request can hold no new tool call, so that it may pass through unread.
func IsHarmless(method, path string) bool {
	if method == http.MethodGet {
		return modelList.MatchString(path) && !strings.Contains(path, "/responses/") && ByPath(path) == nil
	}
	return method == http.MethodPost && slices.ContainsFunc(replyless, func(end string) bool { return strings.HasSuffix(path, end) })
}

// ByShape tells the protocol of a saved request, which has no path. Where Chat Completions and Messages cannot be
// told apart, they read alike.
func ByShape(body protocol.Body) protocol.Protocol {
	var sent []struct {
		Content protocol.List[protocol.Part] `json:"content"`
	}
	// What cannot be read is reported by the protocol that is chosen.
	_ = body.Read("messages", &sent)
	if !body.Has("messages") && !body.Has("system") && (body.Has("input") || body.Has("instructions")) {
		return responses.Protocol{}
	}
	isMessages := body.Has("system")
	for _, message := range sent {
		isMessages = isMessages || slices.ContainsFunc(message.Content, func(part protocol.Part) bool {
			return part.Type == "tool_use" || part.Type == "tool_result"
		})
	}
	if isMessages {
		return messages.Protocol{}
	}
	return chat.Protocol{}
}
