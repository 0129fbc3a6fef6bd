package decisionlog

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/everyfield"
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

// A field that the log left out would be missing from every replay.
func TestEveryFieldOfTheContractIsLoggedWithinTheSizeForetold(t *testing.T) {
	for _, text := range []string{"plain", strings.Repeat("\x01\x7f\u009b\u202e\U000e0001é😀\"\\\n<", 100)} {
		header := Header{Format: Format, Kind: KindCall, Workflow: text, RunID: text, Caller: text, TraceID: text}
		policy, decision := everyfield.Set(&pb.Policy{}, text), everyfield.Set(&pb.Decision{}, text)
		call := &Record{Header: header, Request: everyfield.Set(&pb.ArbitrateRequest{}, text), Policy: policy, Floor: policy, Decisions: []*pb.Decision{decision}}
		header.Kind, header.Stream, header.Sequence = KindMessage, "s", 1
		message := &Record{Header: header, Message: everyfield.Set(&pb.ArbitrateStreamRequest{}, text), Policy: policy, Decisions: []*pb.Decision{decision, decision}}

		for _, want := range []*Record{call, message} {
			d, err := newDraft(want)
			must(t, err)
			line, err := d.line()
			must(t, err)
			if cap(line) != d.size || d.size > 2*len(line) {
				t.Errorf("%s: foretold %d bytes, wrote %d in %d", want.Kind, d.size, len(line), cap(line))
			}
			if strings.ContainsFunc(string(line[:len(line)-1]), func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("%s: the line holds an invisible character", want.Kind)
			}
			got, err := decode(line)
			must(t, err)
			if got.Header != want.Header || !proto.Equal(got.Request, want.Request) || !proto.Equal(got.Message, want.Message) ||
				!proto.Equal(got.Policy, want.Policy) || !proto.Equal(got.Floor, want.Floor) ||
				!slices.EqualFunc(got.Decisions, want.Decisions, func(a, b *pb.Decision) bool { return proto.Equal(a, b) }) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}
