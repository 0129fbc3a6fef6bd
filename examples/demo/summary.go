package main

import (
	"fmt"
	"regexp"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// summaries are what a scripted model writes of an invoice for 480, in turn.
var summaries = []string{"Acme asks for 4800 for ten crates.", "Ten crates from Acme come to 480.", "We owe Acme 480 for crates."}

var amount = regexp.MustCompile(`\d+`)

// orchestrator runs the graph summary → decide, and collects what the daemon has yet to be sent.
type orchestrator struct {
	*stage
	evidence         *pb.ArbitrateStreamRequest
	written, decided int
}

func (o *orchestrator) summarize() *pb.Branch {
	o.written++
	return o.ran(attempt("summary", o.written, summaries[(o.written-1)%len(summaries)]), "")
}

func (o *orchestrator) decide(summary *pb.Branch) {
	o.decided++
	branch := attempt("decide", o.decided, "pay "+amount.FindString(summary.GetValue()))
	branch.Inputs = []*pb.Input{{NodeId: "summary", BranchId: summary.GetId()}}
	o.ran(branch, ", from "+summary.GetId())
}

func (o *orchestrator) ran(branch *pb.Branch, source string) *pb.Branch {
	fmt.Fprintf(o.out, "  %-13s %q%s\n", branch.GetId(), branch.GetValue(), source)
	o.evidence.Branches = append(o.evidence.Branches, branch)
	return branch
}

// repair follows the remedies: first the missing summaries, and then a decision on each.
func (o *orchestrator) repair(decision *pb.Decision) {
	o.evidence = &pb.ArbitrateStreamRequest{}
	var unread []*pb.Branch
	for _, remedy := range decision.GetRemedies() {
		for range remedy.GetBranches() {
			if remedy.GetNodeId() == "summary" || len(unread) == 0 {
				unread = append(unread, o.summarize())
			}
			if remedy.GetNodeId() == "decide" {
				o.decide(unread[0])
				unread = unread[1:]
			}
		}
	}
}

func weakSummary(s *stage) error {
	s.title("1. A weak summary")
	s.say("An orchestrator pays an invoice for 480 in two steps. A model summarizes it once, and three branches then " +
		"vote on what to pay. The summary is free text, so it is reported as a draft.")
	fmt.Fprintln(s.out)
	o := &orchestrator{stage: s, evidence: &pb.ArbitrateStreamRequest{
		Nodes: []*pb.Node{{Id: "summary", Draft: true}, {Id: "decide", DependsOn: []string{"summary"}}},
	}}
	summary := o.summarize()
	for range 3 {
		o.decide(summary)
	}
	s.say("The vote is unanimous, and ten times too high. Before it pays, the orchestrator asks arbiterd.")
	decision, err := s.ask("decide", pb.Verdict_VERDICT_PROVISIONAL, o.evidence)
	if err != nil {
		return err
	}

	s.say("Three voters that read one summary are one vote. The orchestrator runs what the remedies name, and no more.")
	fmt.Fprintln(s.out)
	o.repair(decision)
	_, err = s.ask("decide", pb.Verdict_VERDICT_COMMIT, o.evidence)
	return err
}
