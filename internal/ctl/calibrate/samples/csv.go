package samples

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// separator returns the one that the header uses. Spreadsheets in many countries write semicolons.
func separator(text []byte) rune {
	header, _, _ := bytes.Cut(bytes.TrimLeft(text, " \n"), []byte("\n"))
	return slices.MaxFunc([]rune{',', ';', '\t'}, func(a, b rune) int {
		return strings.Count(string(header), string(a)) - strings.Count(string(header), string(b))
	})
}

func csvRows(text []byte) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		reader := csv.NewReader(bytes.NewReader(text))
		reader.Comma, reader.FieldsPerRecord = separator(text), -1
		reader.TrimLeadingSpace = reader.Comma != '\t'
		var header []string
		for {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
				yield(row{}, &textfile.Error{Line: bad.StartLine, Cause: "not valid CSV: " + bad.Err.Error()})
				return
			}
			r := row{cells: map[string]string{}}
			r.line, _ = reader.FieldPos(0)
			switch {
			case strings.TrimSpace(strings.Join(cells, "")) == "":
			case header == nil:
				if header, err = r.header(cells); err != nil {
					yield(r, err)
					return
				}
			case !yield(r, r.place(header, cells)):
				return
			}
		}
	}
}

// header returns the column of each cell.
func (r row) header(cells []string) ([]string, error) {
	for i, cell := range cells {
		column, known := columnOf(cell)
		if cells[i] = column; known && slices.Contains(cells[:i], column) {
			return nil, r.refuse(column, "the header has this column twice")
		}
	}
	for _, column := range required {
		if !slices.Contains(cells, column) {
			return nil, r.refuse(column, "this column is missing from the header, which must be the first line; "+shape)
		}
	}
	return cells, nil
}

func (r row) place(header, cells []string) error {
	if len(cells) > len(header) && strings.Join(cells[len(header):], "") != "" {
		return r.refuse("", fmt.Sprintf("the row has %d cells and the header has %d; put quotes around a value that holds the separator", len(cells), len(header)))
	}
	for i, cell := range cells[:min(len(cells), len(header))] {
		r.cells[header[i]] = cell
	}
	return nil
}
