package textfile

import (
	"errors"
	"strconv"
)

// Error is bad input, and where it is.
type Error struct {
	File  string
	Line  int    // 0 if the whole file is at fault
	Field string // such as "branches[2].node_id"; may be empty
	Cause string
	Err   error // the error behind Cause, if any
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Field != "" {
		place += ": " + e.Field
	}
	return place + ": " + e.Cause
}

// In returns err, with the file's name filled in if it is an *Error.
func In(file string, err error) error {
	if bad, ok := errors.AsType[*Error](err); ok {
		bad.File = file
	}
	return err
}
