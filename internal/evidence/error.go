package evidence

import "fmt"

// Error is a refusal of evidence. It never quotes a value.
type Error struct {
	// Field is the path within the message, such as "branches[2].inputs[0].node_id".
	// It is empty if the message as a whole is at fault.
	Field string
	Cause string
	// TooLarge marks a limit in bytes on a message or a stream.
	TooLarge bool
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Cause
	}
	return e.Field + ": " + e.Cause
}

// Invalid refuses a field.
func Invalid(field, format string, args ...any) *Error {
	return &Error{Field: field, Cause: fmt.Sprintf(format, args...)}
}

// TooLarge refuses a message or a stream for its size in bytes.
func TooLarge(format string, args ...any) *Error {
	return &Error{Cause: fmt.Sprintf(format, args...), TooLarge: true}
}

// within prefixes the path. Paths are built on the way out, so valid evidence never pays for them.
func (e *Error) within(parent string) *Error {
	if e.Field != "" {
		parent += "." + e.Field
	}
	e.Field = parent
	return e
}

func (e *Error) at(list string, index int) *Error {
	return e.within(Element(list, index))
}

// Element returns the path of a list's element.
func Element(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }
