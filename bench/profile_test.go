package main

import (
	"fmt"
	"testing"
)

// These are for profiling: go test ./bench -bench Typical -cpuprofile cpu.prof

func loaded(tb testing.TB) *bench {
	b := &bench{Request: "../testdata/typical.json"}
	if err := b.load(); err != nil {
		tb.Fatal(err)
	}
	return b
}

func repeat(tb *testing.B, work func() error) {
	tb.ReportAllocs()
	for tb.Loop() {
		if err := work(); err != nil {
			tb.Fatal(err)
		}
	}
}

func BenchmarkTypical(tb *testing.B) {
	b := loaded(tb)
	repeat(tb, b.deciding(tb.Context(), b.typical, commit))
}

func BenchmarkShapes(tb *testing.B) {
	b := loaded(tb)
	for _, s := range shapes {
		for _, n := range []int{s.small, 10 * s.small} {
			tb.Run(fmt.Sprint(n, " ", s.name), func(tb *testing.B) { repeat(tb, b.deciding(tb.Context(), s.build(n), s.want)) })
		}
	}
}

// A shape that stopped early at some refusal would measure nothing.
func TestShapesGetTheirVerdicts(t *testing.T) {
	b := loaded(t)
	for _, s := range shapes {
		if err := b.deciding(t.Context(), s.build(s.small), s.want)(); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
	if _, err := b.branchCost(t.Context(), 100, true, true); err != nil {
		t.Error(err)
	}
}
