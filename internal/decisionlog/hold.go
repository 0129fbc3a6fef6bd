package decisionlog

import "context"

// The kinds of record that tell of the gateway's holds. They have no evidence, and belong to no stream.
const (
	KindHold   Kind = "hold"
	KindAnswer Kind = "answer"
)

// IsOfHold reports whether the record tells of a hold or of its answer.
func (h Header) IsOfHold() bool { return h.Kind == KindHold || h.Kind == KindAnswer }

// Hold logs a record of one of those kinds. Errors are as for Call.
func (w *Writer) Hold(ctx context.Context, header Header) error {
	_, err := w.log(ctx, &Record{Header: header})
	return err
}
