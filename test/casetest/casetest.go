// Package casetest loads the worked cases in testdata/cases, for the tests of every layer.
package casetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// Case is a request and the decision that it must get.
type Case struct {
	Name    string
	Request *pb.ArbitrateRequest
	want    *pb.Decision
}

// Load returns every case: one for each .json file, and one for each line of a .jsonl file.
func Load(t testing.TB) []Case {
	t.Helper()
	root, err := daemontest.Root()
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob(filepath.Join(root, "testdata", "cases", "*.json*"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases found: %v", err)
	}
	var cases []Case
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name, many := strings.CutSuffix(filepath.Base(path), ".jsonl")
		if !many {
			cases = append(cases, parse(t, strings.TrimSuffix(name, ".json"), content))
			continue
		}
		for i, line := range slices.Collect(bytes.Lines(content)) {
			cases = append(cases, parse(t, fmt.Sprintf("%s:%d", name, i+1), line))
		}
	}
	return cases
}

func parse(t testing.TB, name string, content []byte) Case {
	t.Helper()
	var parts struct{ Request, Decision json.RawMessage }
	if err := json.Unmarshal(content, &parts); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	c := Case{name, &pb.ArbitrateRequest{}, &pb.Decision{}}
	if err := protojson.Unmarshal(parts.Request, c.Request); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if err := protojson.Unmarshal(parts.Decision, c.want); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return c
}

// Check compares a decision with the expected one, which leaves out what the rules leave open:
// wording, subjects, the decision's id, the explanation, the latency note and margins' last digits.
func (c Case) Check(t testing.TB, decision *pb.Decision) {
	t.Helper()
	got := proto.CloneOf(decision)
	got.DecisionId, got.Explanation = "", nil
	got.Findings = slices.DeleteFunc(got.Findings, func(f *pb.Finding) bool { return f.Code == pb.FindingCode_FINDING_CODE_LATENCY_ANOMALY })
	for _, finding := range got.Findings {
		if finding.Message == "" {
			t.Errorf("%s: %v has no message", c.Name, finding.Code)
		}
		finding.Message, finding.Subjects = "", nil
	}
	if got.Count != nil {
		got.Count.Margin = math.Round(got.Count.Margin*1e9) / 1e9
	}
	if got.Path != nil {
		got.Path.Margin = math.Round(got.Path.Margin*1e9) / 1e9
	}
	if !proto.Equal(got, c.want) {
		t.Fatalf("%s:\n got %v\nwant %v", c.Name, got, c.want)
	}
}

// Shuffled returns the request with every list but the observations in another order, and some elements repeated.
func Shuffled(req *pb.ArbitrateRequest, rng *rand.Rand) *pb.ArbitrateRequest {
	req = proto.CloneOf(req)
	repeat(&req.Nodes, rng)
	repeat(&req.Branches, rng)
	repeat(&req.Checkpoints, rng)
	repeat(&req.Baselines, rng)
	if req.Policy != nil {
		repeat(&req.Policy.Enforce, rng)
	}
	for i, node := range req.Nodes {
		node = proto.CloneOf(node) // so that a repeat's own lists get another order
		req.Nodes[i] = node
		repeat(&node.DependsOn, rng)
		repeat(&node.RequiredObservations, rng)
		if given := node.GetGiven(); given != nil {
			repeat(&given.Inputs, rng)
		}
		if summary := node.GetSummary(); summary != nil {
			repeat(&summary.Inputs, rng)
		}
	}
	for i, branch := range req.Branches {
		branch = proto.CloneOf(branch)
		req.Branches[i] = branch
		repeat(&branch.Inputs, rng)
		repeat(&branch.SampleIds, rng)
		repeat(&branch.Targets, rng)
		if branch.Ledger != nil {
			repeat(&branch.Ledger.Reads, rng)
			repeat(&branch.Ledger.Writes, rng)
		}
	}
	return req
}

func repeat[T any](list *[]T, rng *rand.Rand) {
	for _, element := range *list {
		if rng.IntN(4) == 0 {
			*list = append(*list, element)
		}
	}
	rng.Shuffle(len(*list), func(i, j int) { (*list)[i], (*list)[j] = (*list)[j], (*list)[i] })
}

// AsStream returns the messages that send the nodes, then each branch, then ask for the merge node.
// The drafts' branches go with the nodes, because an input cannot name a branch that is yet to come.
func AsStream(req *pb.ArbitrateRequest) []*pb.ArbitrateStreamRequest {
	messages := []*pb.ArbitrateStreamRequest{{
		Nodes: req.Nodes, Checkpoints: req.Checkpoints, Baselines: req.Baselines, Policy: req.Policy, Workflow: req.Workflow,
		RunId: req.RunId,
	}}
	for _, branch := range req.Branches {
		if slices.ContainsFunc(req.Nodes, func(n *pb.Node) bool { return n.Draft && n.Id == branch.NodeId }) {
			messages[0].Branches = append(messages[0].Branches, branch)
		} else {
			messages = append(messages, &pb.ArbitrateStreamRequest{Branches: []*pb.Branch{branch}})
		}
	}
	return append(messages, &pb.ArbitrateStreamRequest{Decide: []string{req.MergeNode}, Explain: req.Explain})
}

// About returns the decision about one node.
func About(t testing.TB, decisions []*pb.Decision, nodeID string) *pb.Decision {
	t.Helper()
	i := slices.IndexFunc(decisions, func(d *pb.Decision) bool { return d.NodeId == nodeID })
	if i < 0 {
		t.Fatalf("no decision about %q in %v", nodeID, decisions)
	}
	return decisions[i]
}
