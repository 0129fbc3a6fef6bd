package samples

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/merge-arbiter/arbiterd/internal/input/requestfile"
)

// jsonRows takes objects one after another, or in a list.
func jsonRows(text []byte) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for value, err := range requestfile.Elements("", bytes.NewReader(text)) {
			r := row{cells: map[string]string{}, line: value.Line}
			if err == nil {
				err = r.fill(value.JSON)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

func (r row) fill(object jsontext.Value) error {
	var members map[string]jsontext.Value
	if object.Kind() != '{' {
		return r.refuse("", "expected an object; "+shape)
	} else if err := json.Unmarshal(object, &members); err != nil {
		return r.refuse("", "not valid JSON: "+err.Error())
	}
	for name, member := range members {
		column, known := columnOf(name)
		if _, repeated := r.cells[column]; repeated {
			return r.refuse(column, "it is given twice")
		} else if !known {
			continue
		}
		// A number or an object is taken as it is written, and null as no text.
		text := string(member)
		if member.Kind() == '"' || member.Kind() == 'n' {
			if err := json.Unmarshal(member, &text); err != nil {
				return r.refuse(column, err.Error())
			}
		}
		r.cells[column] = text
	}
	return nil
}
