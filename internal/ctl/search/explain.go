package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/ctl/logfile"
	"github.com/merge-arbiter/arbiterd/internal/ctl/picture"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const missingEvidence = "part of its stream is missing: give all the rotated files, and on a busy log add --run or --workflow"

// Explain decides the evidence again, for the explanation and the details that the daemon's answer left out.
// If that does not give the logged outcome, the entry stays as it was.
func (e *Entry) Explain(ctx context.Context) error {
	if e.evidence.partial {
		return errors.New(missingEvidence)
	} else if e.Decision.GetExplanation() != nil && !e.Decision.GetAbridged() {
		return nil
	}
	rules, err := logfile.Rules(e.Floor)
	if err != nil {
		return err
	}
	session, ask := rules.NewSession(), &pb.ArbitrateStreamRequest{Decide: []string{e.Decision.GetNodeId()}}
	var decisions []*pb.Decision
	for _, sent := range append(slices.Clip(e.evidence.messages), ask) {
		message := proto.CloneOf(sent)
		// Decide stays in, because a given node may be replaced once an answer has told it to run again.
		message.Policy, message.Explain = e.Policy, sent == ask
		if decisions, err = session.Apply(ctx, message); err != nil {
			return fmt.Errorf("this build refuses its evidence: %w", err)
		}
	}
	again := decisions[slices.IndexFunc(decisions, func(d *pb.Decision) bool { return d.GetNodeId() == e.Decision.GetNodeId() })]
	if again.GetVerdict() != e.ruled.GetVerdict() || again.GetValue() != e.ruled.GetValue() {
		return fmt.Errorf("this build would answer %s, and the daemon was %s", render.Outcome(again), e.Version)
	}
	again.DecisionId = e.ruled.GetDecisionId()
	e.setDecision(again)
	return nil
}

// Text says when and for whom the decision was made, and explains it as check does.
func (e *Entry) Text() string {
	origin := []string{e.Time.UTC().Format(time.RFC3339), "decision " + e.Decision.GetDecisionId(), "workflow " + e.WorkflowName()}
	for _, field := range [][2]string{{"run", e.RunID}, {"caller", e.Caller}, {"trace", e.TraceID}} {
		if field[1] != "" {
			origin = append(origin, field[0]+" "+field[1])
		}
	}
	text := printable.Text(strings.Join(origin, ", ")) + "\n" +
		printable.Text(fmt.Sprintf("%s:%d: ", e.File, e.Line)) + render.Decision(e.Decision, e.evidence.request(e.Decision, e.Policy))
	if len(e.Decision.GetRaised()) > 0 && e.Floor != nil {
		text += render.Section("Floor", render.Policy(e.Floor))
	}
	if e.isHeld() {
		text += render.Section("Turn", fmt.Sprintf("The gateway held it as %s. Of its vote alone, the rules said %s.", printable.Text(e.Turn.Held), render.Outcome(e.ruled)))
	} else if e.Turn != nil {
		text += render.Section("Turn", "The gateway's turn ended as "+printable.Text(e.Turn.Outcome)+".")
	}
	if e.Overturns != "" {
		text += render.Section("Undoes", "This takes back the COMMIT in decision "+e.Overturns+". Check what was done with that value.")
	}
	if e.evidence.partial {
		text += render.Section("Gap", "Values and targets may be left out, as "+missingEvidence+".")
	}
	return text
}

// DOT draws a decision that has an explanation.
func (e *Entry) DOT() string {
	return picture.DOT(e.evidence.request(e.Decision, e.Policy), e.Decision)
}

// JSON returns the decision and where it comes from, in one line.
func (e *Entry) JSON() (string, error) {
	return render.JSONLine(struct {
		File      string            `json:"file"`
		Line      int               `json:"line"`
		Time      time.Time         `json:"time"`
		Workflow  string            `json:"workflow,omitempty"`
		RunID     string            `json:"run_id,omitempty"`
		Caller    string            `json:"caller,omitempty"`
		TraceID   string            `json:"trace_id,omitempty"`
		Overturns string            `json:"overturns,omitempty"`
		Turn      *decisionlog.Turn `json:"turn,omitempty"`
		Decision  any               `json:"decision"`
	}{e.File, e.Line, e.Time, e.Workflow, e.RunID, e.Caller, e.TraceID, e.Overturns, e.Turn, render.Proto{Message: e.Decision}})
}
