package main

import (
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"strings"
	"time"
)

// byteSize is a positive size such as 4096, 64KiB, 16Mi or 1GB.
type byteSize int

var units = map[string]int{
	"": 1, "b": 1,
	"k": 1e3, "kb": 1e3, "ki": 1 << 10, "kib": 1 << 10,
	"m": 1e6, "mb": 1e6, "mi": 1 << 20, "mib": 1 << 20,
	"g": 1e9, "gb": 1e9, "gi": 1 << 30, "gib": 1 << 30,
}

func (b *byteSize) UnmarshalText(text []byte) error {
	spelling := strings.ToLower(strings.TrimSpace(string(text)))
	suffix := strings.TrimLeft(spelling, "0123456789")
	n, err := strconv.Atoi(strings.TrimSuffix(spelling, suffix))
	unit := units[strings.TrimSpace(suffix)]
	// The bound leaves room for sums and multiples of a size.
	if err != nil || n == 0 || unit == 0 || n > math.MaxInt/2/unit {
		return fmt.Errorf("%q is not a size above zero, such as 65536, 512KiB or 16MiB", text)
	}
	*b = byteSize(n * unit)
	return nil
}

// count is a positive number.
type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || n <= 0 {
		return fmt.Errorf("%q is not a whole number from 1 to %d", text, math.MaxInt32)
	}
	*c = count(n)
	return nil
}

// period is a positive duration.
type period time.Duration

func (p *period) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(strings.TrimSpace(string(text)))
	if err != nil || d <= 0 {
		return fmt.Errorf("%q is not a time above zero, such as 30s or 5m", text)
	}
	*p = period(d)
	return nil
}

// fileMode is permission bits in octal, with or without a leading zero.
type fileMode fs.FileMode

func (m *fileMode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(strings.TrimSpace(string(text)), 8, 9)
	if err != nil {
		return fmt.Errorf("%q is not a mode in octal, such as 0660", text)
	}
	*m = fileMode(bits)
	return nil
}
