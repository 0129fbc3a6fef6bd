package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// example is a request with the answer that the rules give in process.
type example struct {
	request *pb.ArbitrateRequest
	want    *pb.Decision
}

func (e example) check(got *pb.Decision) error {
	if got.GetDecisionId() == "" {
		return fmt.Errorf("no decision, or one without an id: %.500v", got)
	}
	if got.DecisionId = ""; !proto.Equal(got, e.want) {
		return fmt.Errorf("wrong answer %.500v; want %.500v", got, e.want)
	}
	return nil
}

type corpus struct{ worked, large []example }

func loadCorpus(dir string) (*corpus, error) {
	generated, err := os.ReadFile(filepath.Join(dir, "generated.jsonl"))
	if err != nil {
		return nil, err
	}
	var worked []*pb.ArbitrateRequest
	for line := range strings.Lines(string(generated)) {
		var file struct{ Request json.RawMessage }
		if err := json.Unmarshal([]byte(line), &file); err != nil {
			return nil, err
		}
		req := &pb.ArbitrateRequest{}
		if err := protojson.Unmarshal(file.Request, req); err != nil {
			return nil, err
		}
		// There are more workflows than the metrics keep.
		req.Workflow = fmt.Sprint("workflow-", len(worked))
		worked = append(worked, req)
	}
	c := &corpus{}
	if c.worked, err = answer(worked...); err != nil {
		return nil, err
	}
	c.large, err = answer(chain(3000, 1), chain(1, 100_000), chain(1, 1<<20))
	return c, err
}

func answer(requests ...*pb.ArbitrateRequest) ([]example, error) {
	rules, err := arbiter.New(nil, evidence.DefaultLimits())
	if err != nil {
		return nil, err
	}
	var examples []example
	for _, req := range requests {
		want, err := rules.Arbitrate(context.Background(), req)
		if err != nil {
			return nil, err
		}
		examples = append(examples, example{req, want})
	}
	return examples, nil
}

// chain is a line of unanimous nodes.
func chain(nodes, valueBytes int) *pb.ArbitrateRequest {
	req, value := &pb.ArbitrateRequest{}, strings.Repeat("v", valueBytes)
	for i := range nodes {
		node := &pb.Node{Id: fmt.Sprint("n", i), Isolation: pb.Isolation_ISOLATION_SEALED}
		if i > 0 {
			node.DependsOn = []string{req.MergeNode}
		}
		req.Nodes, req.MergeNode = append(req.Nodes, node), node.Id
		for j := range 3 {
			id := fmt.Sprint(node.Id, "-", j)
			req.Branches = append(req.Branches, &pb.Branch{Id: id, NodeId: node.Id, SampleId: id, Value: value})
		}
	}
	return req
}
