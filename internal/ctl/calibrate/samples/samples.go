// Package samples reads labelled model answers from JSON Lines or CSV.
package samples

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// maxBytes bounds the unpacked text, which is held whole.
const maxBytes = 512 << 20

// Sample is one model's answer to one question.
type Sample struct {
	Question, Model, Value string
	Correct                bool
	Tokens                 float64 // 0 if unknown
	Line                   int
}

var (
	required = []string{"question", "model", "value", "correct"}
	columns  = append(slices.Clone(required), "tokens")
)

const shape = "a sample has question, model, value, correct and, if known, tokens"

// row has a sample's text, by column.
type row struct {
	cells map[string]string
	line  int
}

func columnOf(name string) (column string, known bool) {
	column = strings.ToLower(strings.TrimSpace(name))
	return column, slices.Contains(columns, column)
}

// Read returns a file's samples. It stops at the first bad line, with a *textfile.Error.
func Read(name string, input io.Reader) ([]Sample, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(input), maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if len(text) > maxBytes {
		return nil, &textfile.Error{File: name, Cause: fmt.Sprintf("it is over the limit of %d MiB; keep only the answers, not whole replies", maxBytes>>20)}
	}
	rows := csvRows(text)
	if first := bytes.TrimSpace(text); bytes.IndexAny(first, "{[") == 0 || strings.HasPrefix(filepath.Ext(strings.TrimSuffix(name, ".gz")), ".json") {
		rows = jsonRows(text)
	}
	var read []Sample
	for row, err := range rows {
		var sample Sample
		if err == nil {
			sample, err = row.sample()
		}
		if err != nil {
			return nil, textfile.In(name, err)
		}
		read = append(read, sample)
	}
	if len(read) == 0 {
		return nil, &textfile.Error{File: name, Cause: "there is no sample in it; " + shape}
	}
	return read, nil
}

func (r row) refuse(column, cause string) error {
	return &textfile.Error{Line: r.line, Field: column, Cause: cause}
}

// name keeps one question from passing for two.
func (r row) name(column string) string { return norm.NFC.String(strings.TrimSpace(r.cells[column])) }

func (r row) sample() (Sample, error) {
	for _, column := range required {
		if text, given := r.cells[column]; !given || column != "value" && strings.TrimSpace(text) == "" {
			return Sample{}, r.refuse(column, "missing; "+shape)
		} else if !utf8.ValidString(text) {
			return Sample{}, r.refuse(column, "the text is not valid Unicode; save the file as UTF-8")
		}
	}
	sample := Sample{Question: r.name("question"), Model: r.name("model"), Value: r.cells["value"], Line: r.line}
	switch label := strings.TrimSpace(r.cells["correct"]); strings.ToLower(label) {
	case "true", "1":
		sample.Correct = true
	case "false", "0":
	default:
		return Sample{}, r.refuse("correct", render.Quote(label, 40)+" is not true or false")
	}
	if text := strings.TrimSpace(r.cells["tokens"]); text != "" {
		var err error
		// 1.234 may be a spreadsheet's way to write 1234.
		if sample.Tokens, err = strconv.ParseFloat(text, 64); err != nil || sample.Tokens < 0 || sample.Tokens > 1e12 || sample.Tokens != math.Trunc(sample.Tokens) {
			return Sample{}, r.refuse("tokens", render.Quote(text, 40)+" is not a whole number in plain digits")
		}
	}
	return sample, nil
}
