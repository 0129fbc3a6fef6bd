package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// agent is an ordinary tool loop over Chat Completions. It knows nothing of arbiterd.
type agent struct {
	baseURL string
	tools   []tool
}

type tool struct {
	name       string
	parameters []string
	run        func(arguments map[string]string) string
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// apiError is an error that the model's address answered with.
type apiError struct {
	Status        int
	Code, Message string
}

func (e *apiError) Error() string { return fmt.Sprintf("%d %s: %s", e.Status, e.Code, e.Message) }

// run returns the agent's last words.
func (a agent) run(ctx context.Context, task string) (string, error) {
	messages := []message{{Role: "user", Content: task}}
	for {
		reply, err := a.complete(ctx, messages)
		if err != nil || len(reply.ToolCalls) == 0 {
			return reply.Content, err
		}
		messages = append(messages, reply)
		for _, call := range reply.ToolCalls {
			result, err := a.call(call)
			if err != nil {
				return "", err
			}
			messages = append(messages, message{Role: "tool", ToolCallID: call.ID, Content: result})
		}
	}
}

func (a agent) call(call toolCall) (string, error) {
	var arguments map[string]string
	if err := json.Unmarshal([]byte(call.Function.Arguments), &arguments); err != nil {
		return "", err
	}
	for _, tool := range a.tools {
		if tool.name == call.Function.Name {
			return tool.run(arguments), nil
		}
	}
	return "", fmt.Errorf("the model called %q, which is not a tool", call.Function.Name)
}

func (a agent) complete(ctx context.Context, messages []message) (message, error) {
	type object = map[string]any
	var offers []object
	for _, tool := range a.tools {
		properties := object{}
		for _, name := range tool.parameters {
			properties[name] = object{"type": "string"}
		}
		schema := object{"type": "object", "properties": properties}
		offers = append(offers, object{"type": "function", "function": object{"name": tool.name, "parameters": schema}})
	}
	body, err := json.Marshal(object{"model": "scripted", "messages": messages, "tools": offers})
	if err != nil {
		return message{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.baseURL+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return message{}, err
	}
	defer response.Body.Close()
	var answer struct {
		Choices []struct{ Message message }
		Error   apiError
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return message{}, err
	}
	if answer.Error.Status = response.StatusCode; len(answer.Choices) == 0 {
		return message{}, &answer.Error
	}
	return answer.Choices[0].Message, nil
}
