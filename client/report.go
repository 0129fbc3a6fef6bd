package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// reportWait is the longest that a caller is held up for a closing report, which only feeds the metrics.
const reportWait = time.Second

// account is what the daemon's metrics have yet to hear of a node.
type account struct {
	tokens        uint64
	modelCalls    uint32
	losses        []*pb.Loss
	contamination []pb.Contamination
	verdict       pb.Verdict // once the step has ended
	isCounted     bool       // it was reported as a step, so only further cost follows
}

func (a *account) addContamination(kinds ...pb.Contamination) {
	a.contamination = slices.Compact(slices.Sorted(slices.Values(append(a.contamination, kinds...))))
}

// inheritContamination counts what was wrong with a draft against the step that first reads it.
// A draft is repaired before it is read and is not counted as a step, so the metrics would miss it.
func (n *node) inheritContamination(draft *node) {
	if len(draft.account.contamination) > 0 {
		n.account.addContamination(pb.Contamination_CONTAMINATION_UPSTREAM)
		draft.account.contamination = nil
	}
}

// endTurn cancels the node's branches, and reports the step if err is a refusal or it has a verdict.
// A step that was only interrupted is reported when it does end, or when its run is closed.
func (n *node) endTurn(err error) {
	n.cancelBranches()
	for _, b := range n.branches {
		if !n.hasKey {
			b.calls = nil // tools' replies can be large, and only a step's rest needs them again
		}
	}
	if refused, ok := errors.AsType[*RefusedError](err); ok && n.state != declared {
		n.account.verdict = cmp.Or(refused.Decision.GetVerdict(), pb.Verdict_VERDICT_ESCALATE)
	} else if n.winner != nil {
		n.account.verdict = n.decision.GetVerdict()
	}
	n.report(n.account.verdict != pb.Verdict_VERDICT_UNSPECIFIED || n.winner != nil)
}

// report sends the node's account in the background.
// It makes a call of its own: after a stream breaks there is no telling whether a report on it was counted.
func (n *node) report(hasEnded bool) {
	r, a := n.run, &n.account
	isStep := !a.isCounted && !n.given && !n.draft && n.checked == nil
	if isStep && !hasEnded {
		return
	}
	delete(r.unreported, n)
	report := &pb.StepReport{NodeId: n.id, Tokens: a.tokens, ModelCalls: a.modelCalls, Losses: a.losses, CostOnly: !isStep}
	if isStep {
		report.Verdict, report.Contamination = cmp.Or(a.verdict, n.decision.GetVerdict()), slices.Clone(a.contamination)
	} else if a.tokens == 0 && a.modelCalls == 0 && a.losses == nil {
		return
	}
	a.tokens, a.modelCalls, a.losses, a.isCounted = 0, 0, nil, true

	ctx, earlier, sent := r.caller, r.reported, make(chan struct{})
	r.reported = sent
	go func() {
		defer close(sent)
		r.client.report(ctx, r.options.Workflow, r.id, report)
		<-earlier
	}()
}

// finishReports reports the steps that were interrupted, and waits a moment for all reports to arrive.
func (r *Run) finishReports() {
	r.mu.Lock()
	for n := range r.unreported {
		n.report(true)
	}
	reported := r.reported
	r.mu.Unlock()
	select {
	case <-reported:
	case <-time.After(reportWait):
	}
}

// report waits for a connection. It tries again only if an overloaded daemon has turned the report away, since
// the daemon counts each one that it takes. Any error is dropped, because the step's outcome does not depend on it.
func (c *Client) report(ctx context.Context, workflow, runID string, report *pb.StepReport) {
	request := &pb.ArbitrateRequest{Reports: []*pb.StepReport{report}, ReportsSteps: true, Workflow: workflow, RunId: runID}
	_ = c.retry(ctx, func(ctx context.Context) error {
		if _, err := c.service.Arbitrate(ctx, request, grpc.WaitForReady(!c.shadowed())); status.Code(err) == codes.ResourceExhausted {
			return err
		}
		return nil
	})
}
