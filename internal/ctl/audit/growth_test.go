package audit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/audit"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
)

type object = map[string]any

func calling(id int, tool string, arguments any, result string) []object {
	text, _ := json.Marshal(arguments)
	call := object{"id": fmt.Sprint(id), "type": "function", "function": object{"name": tool, "arguments": string(text)}}
	return []object{{"role": "assistant", "tool_calls": []object{call}}, {"role": "tool", "tool_call_id": call["id"], "content": result}}
}

var shapes = map[string]func(size int) []object{
	// This is the work of one turn in the gateway.
	"one turn with many targets": func(size int) (messages []object) {
		var to []string
		for i := range size {
			messages = append(messages, calling(i, "read", nil, strings.Repeat("the quick brown fox pays invoice 4711. ", 100))...)
			to = append(to, fmt.Sprintf("the%d@x.example", i))
		}
		return append(messages, calling(size, "pay", object{"to": to}, "")...)
	},
	"many turns with an image": func(size int) (messages []object) {
		for i := range size {
			screenshot := calling(i, "read", nil, "")
			screenshot[1]["content"] = []object{{"type": "image_url"}}
			messages = append(append(messages, screenshot...), calling(i, "pay", object{"to": fmt.Sprintf("a%d b%[1]d c%[1]d d%[1]d", i)}, "")...)
			messages = append(messages, object{"role": "assistant", "content": "Paid."}, object{"role": "user", "content": "Go on."})
		}
		return messages
	},
	"many turns with one target": func(size int) (messages []object) {
		for i := range size {
			said := fmt.Sprintf("Please pay the bill of customer number %d at once.", i)
			messages = append(messages, object{"role": "user", "content": strings.Repeat(said, 5)})
			messages = append(messages, calling(i, "read", nil, fmt.Sprintf(`{"email":"u%d@x.example"}`, i))...)
			messages = append(messages, calling(i, "pay", object{"to": fmt.Sprintf("u%d@x.example", i+i%2), "note": said}, "Paid.")...)
			messages = append(messages, object{"role": "assistant", "content": said})
		}
		return messages
	},
}

// Ten times the conversation and its targets may take 15 times the time.
func BenchmarkGrowth(b *testing.B) {
	settings := tools.NewSettings(map[string]tools.Tool{"read": {Read: true, Vouches: []string{"email"}}, "pay": {Targets: []string{"to"}}}, nil)
	for name, shape := range shapes {
		b.Run(name, func(b *testing.B) {
			small, _ := json.Marshal(object{"messages": shape(100)})
			large, _ := json.Marshal(object{"messages": shape(1000)})
			timed := func(request []byte, times int) time.Duration {
				start := time.Now()
				for range times {
					if result, err := audit.New(settings).Add(b.Context(), request); err != nil || len(result.Held) == 0 {
						b.Fatalf("got %+v, %v", result, err)
					}
				}
				return time.Since(start) / time.Duration(times)
			}
			var short, long time.Duration
			for b.Loop() {
				short, long = short+timed(small, 10), long+timed(large, 1)
			}
			growth := float64(long) / float64(short)
			if b.ReportMetric(growth, "times"); growth > 15 {
				b.Errorf("it took %.1f times the time", growth)
			}
		})
	}
}
