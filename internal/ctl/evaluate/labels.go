package evaluate

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/merge-arbiter/arbiterd/internal/ctl/requestfile"
)

// Labels says, by branch id, whether an attempt was right.
type Labels map[string]bool

const labelShape = `a label is one line like {"branch_id": "q-1", "correct": true}`

// ReadLabels reads JSON Lines, and stops at the first bad line with a *requestfile.Error.
func ReadLabels(name string, input io.Reader) (Labels, error) {
	labels := Labels{}
	lines := bufio.NewScanner(requestfile.Text(input))
	lines.Buffer(nil, 16<<20)
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.Trim(lines.Bytes(), " \t\r\ufeff")
		if len(line) == 0 {
			continue
		}
		if field, cause := labels.add(line); cause != "" {
			return nil, &requestfile.Error{File: name, Line: number, Field: field, Cause: cause}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, &requestfile.Error{File: name, Line: number, Cause: "the line is over 16 MiB; " + labelShape}
	case err != nil:
		return nil, err
	case len(labels) == 0:
		return nil, &requestfile.Error{File: name, Cause: "there is no label in it"}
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
