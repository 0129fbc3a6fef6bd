package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// series is one side's figure in each round.
type series []float64

func (s series) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

// over returns the median of the rounds' ratios, so that a slow spell of the machine falls on both sides.
func (s series) over(other series) float64 {
	ratios := make(series, len(s))
	for i := range s {
		ratios[i] = s[i] / other[i]
	}
	return ratios.median()
}

// alternate gives each side a turn in every round, starting with another side each time.
func (b *bench) alternate(sides ...func() (float64, error)) ([]series, error) {
	figures := make([]series, len(sides))
	for round := range b.Rounds {
		for turn := range sides {
			side := (round + turn) % len(sides)
			figure, err := sides[side]()
			if err != nil {
				return nil, err
			}
			figures[side] = append(figures[side], figure)
		}
	}
	return figures, nil
}

type target struct {
	bound  float64
	atMost bool
	unit   string
}

func atMost(ratio float64) target  { return target{ratio, true, "×"} }
func atLeast(ratio float64) target { return target{ratio, false, "×"} }

func (b *bench) report(what, measured string, result float64, t target) {
	relation, met := "≥", result >= t.bound
	if t.atMost {
		relation, met = "≤", result <= t.bound
	}
	outcome := "met"
	if !met {
		outcome = "**missed**"
		b.missed = append(b.missed, what)
	}
	fmt.Printf("| %s | %s | %.3g%s | %s %g%s | %s |\n", what, measured, result, t.unit, relation, t.bound, t.unit, outcome)
}

// show prints a ratio that has no goal.
func show(what, measured string, result float64) {
	fmt.Printf("| %s | %s | %.3g× | none | |\n", what, measured, result)
}

// rates shows two medians of calls a second.
func rates(a, b series) string { return fmt.Sprintf("%.0f against %.0f", a.median(), b.median()) }

// times shows two medians of nanoseconds.
func times(a, b series) string {
	return fmt.Sprintf("%s against %s", duration(a.median()), duration(b.median()))
}

func duration(nanoseconds float64) string {
	if nanoseconds >= float64(time.Second) {
		return fmt.Sprintf("%.3g s", nanoseconds/1e9)
	}
	if nanoseconds >= float64(time.Millisecond) {
		return fmt.Sprintf("%.3g ms", nanoseconds/1e6)
	}
	return fmt.Sprintf("%.3g µs", nanoseconds/1e3)
}

// verdict is an error if any goal was missed.
func (b *bench) verdict() error {
	if len(b.missed) == 0 {
		return nil
	}
	return fmt.Errorf("missed goals:\n- %s", strings.Join(b.missed, "\n- "))
}
