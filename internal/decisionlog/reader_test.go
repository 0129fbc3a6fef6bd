package decisionlog

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

func readAll(t *testing.T, log string) (records []*Record, bad []*textfile.Error) {
	t.Helper()
	reader := NewReader(strings.NewReader(log))
	for {
		record, err := reader.Next()
		var lineError *textfile.Error
		switch {
		case errors.Is(err, io.EOF):
			return records, bad
		case errors.As(err, &lineError):
			bad = append(bad, lineError)
		default:
			must(t, err)
			records = append(records, record)
		}
	}
}

func TestABadLineIsNamedAndPassed(t *testing.T) {
	const good = `{"format":1,"kind":"call","added_later":1,"request":{},"policy":{},"decisions":[{"added_later":1}]}`
	for line, want := range map[string]string{
		`{"format":1,"kind":"ca`:                  "torn",
		`{"merge_node":"a"}`:                      "not a decision log",
		`{"format":2,"kind":"call"}`:              "newer arbiterctl",
		`{"time":5,"format":2}`:                   "newer arbiterctl",
		`{"format":1,"time":5}`:                   "damaged",
		`{"format":1,"kind":"other"}`:             `"other" is unknown`,
		`{"format":1,"kind":"end"}`:               "stream and sequence",
		`{"format":1,"kind":"call","request":{}}`: "policy: missing",
		`{"format":1,"kind":"call","request":{"merge_node":"n"},"policy":{}}`: "has one",
		`{"format":1,"kind":"call","request":{"veto":1},"policy":{}}`:         "newer daemon",
	} {
		records, bad := readAll(t, "\ufeff"+good+"\r\n\n"+line+"\n\x00\x00"+good)
		if len(records) != 2 || len(bad) != 1 || bad[0].Line != 3 || !strings.Contains(bad[0].Error(), want) {
			t.Errorf("%s: %d records and %v, want 2 and %q on line 3", line, len(records), bad, want)
		}
	}
}
