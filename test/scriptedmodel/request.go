package scriptedmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Protocol is a model API, named by the end of its path.
type Protocol string

// The protocols.
const (
	Chat      Protocol = "/chat/completions"
	Responses Protocol = "/responses"
	Messages  Protocol = "/messages"
)

// Protocols lists them all.
var Protocols = []Protocol{Chat, Responses, Messages}

// Request is one call to the model.
type Request struct {
	HTTP     *http.Request // its body has been read
	Body     []byte
	Protocol Protocol
	Number   int // counts the server's calls from 1
	Model    string
	Stream   bool
	// Further is true of the samples that the gateway adds, which ask caches not to answer.
	Further bool
}

func readRequest(r *http.Request) (*Request, error) {
	request := &Request{HTTP: r, Further: r.Header.Get("Cache-Control") == "no-cache"}
	for _, protocol := range Protocols {
		if strings.HasSuffix(r.URL.Path, string(protocol)) {
			request.Protocol = protocol
		}
	}
	if request.Protocol == "" {
		return nil, fmt.Errorf("the path must end in one of %q", Protocols)
	}
	var err error
	if request.Body, err = io.ReadAll(r.Body); err != nil {
		return nil, err
	}
	var fields struct {
		Model  string
		Stream bool
	}
	err = json.Unmarshal(request.Body, &fields)
	request.Model, request.Stream = fields.Model, fields.Stream
	return request, err
}

// Results returns the text of each tool result in the conversation, in order.
func (r *Request) Results() []string { return r.texts("tool") }

// UserTexts returns what the user has said, in order.
func (r *Request) UserTexts() []string { return r.texts("user") }

func (r *Request) texts(role string) []string {
	var body struct{ Messages, Input any }
	_ = json.Unmarshal(r.Body, &body) // readRequest has shown that it is an object.
	found := map[string][]string{}
	collect(found, "user", body.Messages)
	collect(found, "user", body.Input)
	return found[role]
}

// collect sorts the texts within a value by who wrote them. The three protocols nest them alike.
func collect(found map[string][]string, role string, value any) {
	switch value := value.(type) {
	case string:
		found[role] = append(found[role], value)
	case []any:
		for _, element := range value {
			collect(found, role, element)
		}
	case object:
		if value["type"] == "tool_result" || value["type"] == "function_call_output" {
			role = "tool"
		} else if own, ok := value["role"].(string); ok {
			role = own
		} else if value["type"] == "reasoning" {
			return
		}
		for _, name := range []string{"content", "text", "output"} {
			collect(found, role, value[name])
		}
	}
}
