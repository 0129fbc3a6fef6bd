package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

const gatewaySettings = `
workflows:
  shop:
    gateway:
      upstream: %s
      tools:
        get_*:  {read: true, vouches: [order_id]}
        refund: {targets: [order_id], prose: [reason]}
`

type object = map[string]any

// conversation returns a Chat Completions request of about that size: 12 tools, and calls to one of them with their
// results in JSON. Only the last result names the order A-LAST, so a search for what vouches for it reads them all.
func conversation(size int, stream bool) []byte {
	var tools []object
	for i := range 11 {
		tools = append(tools, toolNamed(fmt.Sprint("get_record_", i)))
	}
	tools = append(tools, toolNamed("refund"))
	messages := []object{
		{"role": "system", "content": strings.Repeat("You help the customers of a shop. Check an order before you change it.\n", 20)},
		{"role": "user", "content": "My last order came broken. Please refund it."},
	}
	for length := len(encode(tools)) + len(encode(messages)); ; {
		order, last := fmt.Sprint("A-", len(messages)), length+len(encode(lookUp("A-LAST"))) >= size
		if last {
			order = "A-LAST"
		}
		messages, length = append(messages, lookUp(order)...), length+len(encode(lookUp(order)))
		if last {
			return encode(object{"model": "model", "stream": stream, "tools": tools, "messages": messages})
		}
	}
}

func toolNamed(name string) object {
	return object{"type": "function", "function": object{
		"name": name, "description": "Works on one record of the shop. Ask the customer for anything that is missing.",
		"parameters": object{"type": "object", "required": []string{"order_id"}, "properties": object{
			"order_id": object{"type": "string", "description": "The order's number, such as A-17."},
			"reason":   object{"type": "string", "description": "Why the customer wants this."},
		}},
	}}
}

func lookUp(order string) []object {
	call := object{"id": "call_" + order, "type": "function", "function": object{"name": "get_record_0", "arguments": `{"page":1}`}}
	var items []object
	for i := range 6 {
		items = append(items, object{"sku": 1000 + i, "price": 19.99, "name": "Stoneware mug, blue", "note": "Wrapped in paper and left with a neighbour at number 12."})
	}
	return []object{
		{"role": "assistant", "content": "I will look at the next order.", "tool_calls": []object{call}},
		{"role": "tool", "tool_call_id": call["id"], "content": string(encode(object{"order_id": order, "status": "delivered", "items": items}))},
	}
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // It is made of maps, lists, strings and numbers.
	return data
}
