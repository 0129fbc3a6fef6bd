package match

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type shape struct {
	name     string
	rule     pb.ValueMatch
	spelling string
}

// worstShapes returns values of about size bytes that are the hardest for each kind of matching.
func worstShapes(size int) []shape {
	fill := func(part string) string { return strings.Repeat(part, size/len(part)) }
	var keys strings.Builder
	for i := 0; keys.Len() < size; i++ {
		fmt.Fprintf(&keys, `"%x":1,`, i*7919%1000003)
	}
	return []shape{
		{"repeated keys", asJSON, "{" + fill(`"":0,`) + `"":0}`},
		{"distinct keys", asJSON, "{" + keys.String() + `"":0}`},
		{"deep objects", asJSON, strings.Repeat(`{"b":0,"a":`, 99) + `"` + fill("x") + `"` + strings.Repeat("}", 99)},
		{"many deep objects", asJSON, "[" + fill(strings.Repeat(`{"":`, 99)+"0"+strings.Repeat("}", 99)+",") + "0]"},
		{"small objects", asJSON, "[" + fill("{},") + "0]"},
		{"numbers", asJSON, "[" + fill("10,") + "0]"},
		{"words", text, fill("A ")},
		{"letters that triple", text, fill("\u0390")},
		{"syllables", text, fill("각")},
		{"marks", text, "a" + fill("\u0344")},
		{"deep emphasis", asAnswer, fill("*_") + "1" + fill("_*")},
		{"deep boxes", asAnswer, fill(`\boxed{`) + "1" + strings.Repeat("}", size/7)},
		{"long fraction", asAnswer, fill("7") + "/" + fill("3")},
		{"long number", asAnswer, "1" + fill(",000") + "e9999"},
		{"spacing marks", asAnswer, "1" + fill(`\,\left(`)},
		{"spaced operators", asAnswer, fill("1, 2 + ")},
		{"long unit", asAnswer, "1" + fill("\u0390")},
	}
}

func TestMemoryIsInLineWithTheValue(t *testing.T) {
	for _, s := range worstShapes(128 << 10) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Of(s.spelling, s.rule)
		runtime.ReadMemStats(&after)
		// This counts garbage too. A request may take 64 times its size.
		if times := int(after.TotalAlloc-before.TotalAlloc) / len(s.spelling); times > 32 {
			t.Errorf("%s: allocated %d times the value's size", s.name, times)
		}
	}
}

func BenchmarkWorstShapes(b *testing.B) {
	for _, s := range worstShapes(1 << 20) {
		b.Run(s.name, func(b *testing.B) {
			b.SetBytes(int64(len(s.spelling)))
			b.ReportAllocs()
			for b.Loop() {
				Of(s.spelling, s.rule)
			}
		})
	}
}
