package known

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

// SavedRequests returns the requests in a JSON value: itself, those of a list, or one made of a bare list of messages.
func SavedRequests(value []byte) [][]byte {
	var elements []jsontext.Value
	if json.Unmarshal(value, &elements, jsontext.AllowInvalidUTF8(true)) != nil || len(elements) == 0 {
		return [][]byte{value}
	}
	if first, err := protocol.SplitBody(elements[0]); err == nil && first.Has("role") {
		// Of the lists of messages, only that of the Responses API holds calls as items of their own.
		name := "messages"
		if slices.ContainsFunc(elements, func(element jsontext.Value) bool {
			item, _ := protocol.SplitBody(element) // The protocol reports what cannot be read.
			return item.Has("call_id")
		}) {
			name = "input"
		}
		return [][]byte{slices.Concat([]byte(`{"`+name+`":`), value, []byte("}"))}
	}
	requests := make([][]byte, len(elements))
	for i, element := range elements {
		requests[i] = element
	}
	return requests
}

// SavedConversation reads the messages and the tools of a saved request.
func SavedConversation(body protocol.Body) ([]tools.Message, []tools.Offer, error) {
	offers, offersErr := protocol.Offers(body)
	conversation, messagesErr := ByShape(body).Conversation(body)
	if err := cmp.Or(offersErr, messagesErr, checkRoles(body)); err != nil {
		return nil, nil, err
	}
	if len(conversation) == 0 {
		return nil, nil, errors.New(`it has no "messages" or "input"`)
	}
	return conversation, offers, nil
}

var roles = []string{"system", "developer", "user", "assistant", "tool", "function"}

// checkRoles refuses a framework's own record of a conversation, in which no reply would be found and nothing held.
func checkRoles(body protocol.Body) error {
	var sent []struct {
		Role string `json:"role"`
	}
	if err := body.Read("messages", &sent); err != nil {
		return err
	}
	for i, message := range sent {
		if !slices.Contains(roles, message.Role) {
			return fmt.Errorf("messages[%d].role: %.40q is not one of %s; save the messages as they are sent to the model",
				i, message.Role, strings.Join(roles, ", "))
		}
	}
	return nil
}
