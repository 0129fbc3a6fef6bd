package evaluate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// Labels says, by branch id, whether an attempt was right.
type Labels map[string]bool

const labelShape = `a label is one line like {"branch_id": "q-1", "correct": true}`

// ReadLabels reads JSON Lines, and stops at the first bad line with a *textfile.Error.
func ReadLabels(name string, input io.Reader) (Labels, error) {
	labels := Labels{}
	lines := textfile.NewLines(input, 16<<20)
	for line, err := range lines.Filled() {
		if err != nil {
			return nil, textfile.In(name, err)
		}
		if field, cause := labels.add(line); cause != "" {
			return nil, &textfile.Error{File: name, Line: lines.Number(), Field: field, Cause: cause}
		}
	}
	if len(labels) == 0 {
		return nil, &textfile.Error{File: name, Cause: "there is no label in it"}
	}
	return labels, nil
}

func (l Labels) add(line []byte) (field, cause string) {
	var label struct {
		BranchID  string `json:"branch_id"`
		CamelCase string `json:"branchId"`
		Correct   *bool  `json:"correct"`
	}
	err := json.Unmarshal(line, &label)
	if label.BranchID == "" {
		label.BranchID = label.CamelCase
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return wrongType.Field, fmt.Sprintf("found a JSON %s; %s", wrongType.Value, labelShape)
	}
	switch earlier, seen := l[label.BranchID]; {
	case err != nil:
		return "", fmt.Sprintf("not valid JSON (%v); %s", err, labelShape)
	case label.BranchID == "":
		return "branch_id", "missing; " + labelShape
	case label.Correct == nil:
		return "correct", "missing; " + labelShape
	case seen && earlier != *label.Correct:
		return "correct", fmt.Sprintf("an earlier line says the opposite of branch %q", label.BranchID)
	}
	l[label.BranchID] = *label.Correct
	return "", ""
}
