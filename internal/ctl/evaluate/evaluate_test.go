package evaluate

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// vote labels as right the values that start with "r" or "R".
func vote(labels Labels, node string, values ...string) *pb.ArbitrateRequest {
	req := &pb.ArbitrateRequest{MergeNode: node, Nodes: []*pb.Node{{Id: node, Isolation: pb.Isolation_ISOLATION_SEALED}}}
	for i, value := range values {
		id := fmt.Sprint(node, i)
		req.Branches = append(req.Branches, &pb.Branch{Id: id, NodeId: node, Value: value, SampleId: id})
		labels[id] = strings.HasPrefix(strings.ToLower(value), "r")
	}
	return req
}

func TestScores(t *testing.T) {
	labels := Labels{}
	cachedRight, cachedWrong := vote(labels, "c", "r", "r", "w"), vote(labels, "d", "w", "w", "r")
	cachedRight.Branches[1].SampleId, cachedWrong.Branches[1].SampleId = "c0", "d0"
	halfRight := vote(labels, "e", "r", "r", "w")
	labels["e1"] = false
	evaluation := New(labels, &pb.Policy{ValueMatch: pb.ValueMatch_VALUE_MATCH_TEXT})
	for _, req := range []*pb.ArbitrateRequest{vote(labels, "a", "r", "r", "w"), vote(labels, "b", "r", "R", "w"), cachedRight, cachedWrong, halfRight} {
		if err := evaluation.Add(t.Context(), req); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range []Score{
		{"majority", 5, 4, 2, 0, 0, nil},
		{"arbiter", 5, 2, 1, 1, 1, map[string]Refusals{"TIE": {3, 1, 1}}},
		{"arbiter+flags", 5, 3, 1, 1, 1, map[string]Refusals{"TIE": {2, 1, 1}}},
	} {
		if got := *evaluation.Scores[i]; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAMajorityIsOfAllAttemptsNotDiscarded(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*pb.ArbitrateRequest)
		want   []string
	}{
		"half":      {func(*pb.ArbitrateRequest) {}, nil},
		"repeat":    {func(r *pb.ArbitrateRequest) { r.Branches = append(r.Branches, r.Branches[0]) }, nil},
		"failed":    {func(r *pb.ArbitrateRequest) { r.Branches[3].Status = pb.BranchStatus_BRANCH_STATUS_FAILED }, nil},
		"discarded": {func(r *pb.ArbitrateRequest) { r.Branches[3].Status = pb.BranchStatus_BRANCH_STATUS_DISCARDED }, []string{"n0", "n1"}},
		"pending":   {func(r *pb.ArbitrateRequest) { r.Branches, r.Nodes[0].Launched = r.Branches[:2], 4 }, nil},
		"text":      {func(r *pb.ArbitrateRequest) { r.Nodes[0].ValueMatch = pb.ValueMatch_VALUE_MATCH_TEXT }, []string{"n0", "n1", "n2"}},
	} {
		req := vote(Labels{}, "n", "a", "a", "A", "b")
		c.change(req)
		if got := majority(req); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestARequestThatCannotBeGradedIsNotScored(t *testing.T) {
	labels := Labels{}
	evaluation := New(labels, &pb.Policy{})
	if evaluation.Add(t.Context(), vote(labels, "a", "r")) != nil {
		t.Fatal("the good request was refused")
	}
	for want, req := range map[string]*pb.ArbitrateRequest{
		`branches[0].id: branch "b0" has no label`: vote(Labels{}, "b", "r"),
		"one label cannot stand for both":          vote(Labels{}, "a", "w"),
		"given, summarized or a draft":             {MergeNode: "g", Nodes: []*pb.Node{{Id: "g", Outcome: &pb.Node_Given{Given: &pb.Given{Value: "v"}}}}},
	} {
		if err := evaluation.Add(t.Context(), req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if len(evaluation.Scores) != 2 || evaluation.Scores[0].Requests != 1 || evaluation.Scores[1].Requests != 1 {
		t.Errorf("got\n%s", Table(evaluation.Scores))
	}
}

func TestReadLabels(t *testing.T) {
	const good = "\ufeff" + `{"branch_id":"a","correct":true,"grader":"x"}` + "\r\n\r\n" + `{"branchId":"b","Correct":false}` + "\n"
	if got, err := ReadLabels("l", strings.NewReader(good)); err != nil || !maps.Equal(got, Labels{"a": true, "b": false}) {
		t.Errorf("got %v, %v", got, err)
	}
	for text, want := range map[string]string{
		good + `{"branch_id":"c"}`:                 "l:4: correct: missing",
		good + `{"correct":true}`:                  "l:4: branch_id: missing",
		good + `{"branch_id":"c","correct":"no"}`:  "l:4: correct: found a JSON string",
		good + `{"branch_id":"a","correct":false}`: "l:4: correct: an earlier line says the opposite",
		good + `c,true`:                            "l:4: not valid JSON",
		"":                                         "l: there is no label",
	} {
		if _, err := ReadLabels("l", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
