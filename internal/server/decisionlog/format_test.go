package decisionlog

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// The fixture holds every field of the evidence, and must never change: users keep such files.
func TestFormat1AlwaysOpensWhole(t *testing.T) {
	log := contents(t, "testdata/format-1.jsonl")
	records, bad := readAll(t, log)
	if len(records) != 6 || len(bad) > 0 {
		t.Fatalf("got %d records and %v", len(records), bad)
	}
	if got := records[2].Request.GetBranches()[0].GetValue(); got != "Café\n<ok>" {
		t.Errorf("the call's value is %q", got)
	}
	// Written out again, each record says all that its line said.
	for i, line := range slices.Collect(strings.Lines(log)) {
		d, err := newDraft(records[i])
		must(t, err)
		again, err := d.line()
		must(t, err)
		var want, got any
		must(t, json.Unmarshal([]byte(line), &want))
		must(t, json.Unmarshal(again, &got))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("line %d:\ngot  %swant %s", i+1, again, line)
		}
	}
}
