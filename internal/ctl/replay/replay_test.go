package replay

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/casetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// record logs the streams, interleaved, as a daemon with the defaults would, and returns the log's lines.
func record(t *testing.T, defaults *pb.Policy, streams ...[]*pb.ArbitrateStreamRequest) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log")
	writer, rules := must(decisionlog.Open(decisionlog.Options{Path: path})), must(arbiter.New(defaults, evidence.DefaultLimits()))
	var sessions []*arbiter.Session
	var logs []*decisionlog.Stream
	for range streams {
		sessions, logs = append(sessions, rules.NewSession()), append(logs, writer.NewStream())
	}
	for turn, open := 0, len(streams); open > 0; turn++ {
		for i, messages := range streams {
			if turn == len(messages) {
				logs[i].End()
				open--
			} else if turn < len(messages) {
				decisions := must(sessions[i].Apply(t.Context(), messages[turn]))
				if err := logs[i].Message(t.Context(), &decisionlog.Record{Message: messages[turn], Policy: sessions[i].Policy(), Decisions: decisions}); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	if err := writer.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	return strings.SplitAfter(string(must(os.ReadFile(path))), "\n")
}

func play(t *testing.T, override *pb.Policy, lines ...string) (r *Replay, changes []Change, faults []error) {
	t.Helper()
	r = New(override)
	reader := decisionlog.NewReader(strings.NewReader(strings.Join(lines, "")))
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return r, changes, faults
		}
		changed, err := r.Apply(t.Context(), must(record, err))
		if changes = append(changes, changed...); err != nil {
			faults = append(faults, err)
		}
	}
}

func TestTheLoggedPolicyChangesNothing(t *testing.T) {
	var streams [][]*pb.ArbitrateStreamRequest
	for _, c := range casetest.Load(t)[:200] {
		streams = append(streams, casetest.AsStream(c.Request))
	}
	r, changes, faults := play(t, nil, record(t, &pb.Policy{MaxFaults: new(uint32)}, streams...)...)
	if len(changes) > 0 || len(faults) > 0 || r.Totals.Streams != 200 || r.Totals.Decisions < 200 || len(r.streams) > 0 {
		t.Errorf("got %+v, faults %v, %d streams still held", r.Totals, faults, len(r.streams))
	}
}

// vote asks for a decision after the third branch and, if there are more, not again.
func vote(values ...string) []*pb.ArbitrateStreamRequest {
	messages := []*pb.ArbitrateStreamRequest{{Workflow: "w", Nodes: []*pb.Node{{Id: "n", Isolation: pb.Isolation_ISOLATION_SEALED}}}}
	for i, value := range values {
		id := string(rune('a' + i))
		messages = append(messages, &pb.ArbitrateStreamRequest{Branches: []*pb.Branch{{Id: id, NodeId: "n", Value: value, SampleId: id}}})
	}
	messages[3].Decide = []string{"n"}
	return messages
}

func TestAStreamWithAGapIsNeverDecided(t *testing.T) {
	lines := record(t, &pb.Policy{}, vote("x", "x", "y"))
	for missing, want := range []string{"its start was dropped", "record 2 is missing", "record 3 is missing", "record 4 is missing"} {
		r, _, faults := play(t, nil, strings.Join(lines[:missing], ""), strings.Join(lines[missing+1:], ""))
		if len(faults) != 1 || !strings.Contains(faults[0].Error(), want) || r.Totals.Decisions != 0 || (r.Totals.Skipped == 1) != (missing < 3) {
			t.Errorf("without line %d: %+v, %v", missing+1, r.Totals, faults)
		}
	}
}

func TestARecordWrittenTwiceCountsOnce(t *testing.T) {
	lines := record(t, &pb.Policy{}, vote("x", "x", "y"))
	if r, _, faults := play(t, nil, strings.Join(lines[:4], ""), lines[3], lines[4]); len(faults) > 0 || r.Totals.Decisions != 1 {
		t.Errorf("got %+v, %v", r.Totals, faults)
	}
}

func TestAnAnswerThatWouldNowBeOverturnedIsAChange(t *testing.T) {
	// Exactly matched, the fourth value leaves the vote undecided, so the daemon said nothing.
	lines := record(t, &pb.Policy{}, vote("x", "y", "z", "X", " x"))
	_, changes, _ := play(t, &pb.Policy{ValueMatch: pb.ValueMatch_VALUE_MATCH_TEXT}, lines...)
	if len(changes) != 1 || !strings.HasPrefix(changes[0].Text("log", 6), "log:6: n: REEXPAND -> COMMIT") || changes[0].Workflow != "w" {
		t.Errorf("got %v", changes)
	}
}
