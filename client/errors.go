package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var (
	// ErrUnavailable means that no daemon answered within [Options.Patience].
	ErrUnavailable = errors.New("arbiter: no daemon answered")
	// ErrClosed means that the run or its client was closed.
	ErrClosed = errors.New("arbiter: closed")
	// ErrBudget is in a [RefusedError] if the next calls would pass the step's or the run's budget.
	ErrBudget = errors.New("the budget of calls is spent")
	// ErrOverturned is in a [RefusedError] if a value that was returned or acted on no longer stands.
	ErrOverturned = errors.New("an earlier COMMIT was overturned")
	// ErrProse is in a [RefusedError] if the branches voted on prose and no two agreed, so more would not agree either.
	ErrProse = errors.New("the branches wrote different prose, which cannot agree: vote on a short answer " +
		"with Key or Extract, list an effect's prose in Volatile, or declare the step with Draft")
	// ErrUnvotedText stops a vote or an effect that would rest on one sample, by way of a given step.
	ErrUnvotedText = errors.New("a given step runs once, and this one holds a model's text on which no vote was taken, " +
		"so all that follows would rest on one sample: declare it with Draft, and queue effects in a voted step after it")
	// ErrUnvotedWrite fails a branch that reads from the store what only some of an earlier step's winners wrote there.
	ErrUnvotedWrite = errors.New("that step's branches did not all write the same, so every reader would rest on one sample: " +
		"return the text from a Draft, or from the step with a Key, and read it with In")
	// ErrNoCheck is what [Node.Commit] returns for a draft with no Check.
	ErrNoCheck = errors.New("a draft has one text for each lane and no vote has chosen among them: " +
		"give the draft a Check, or read it in a voted step")
	// ErrDraftActs fails a branch of a draft that queues an effect, writes to the store or reports a target.
	ErrDraftActs = errors.New("a draft has no vote, so it may not queue an effect, write to the store " +
		"or name a target that is not vouched: do that in a voted step after it")
	// ErrRejected is in a [RefusedError] if the checks rejected the last text that a draft's budget allowed.
	ErrRejected = errors.New("the checks rejected the text")
	// ErrEqualText is in a [RefusedError] if the winner leads only because another value's replies were taken for copies.
	ErrEqualText = errors.New("another value would have led, but its replies had the same reasoning and counted as one: " +
		"if a cache gave them, go around it, and otherwise raise the temperature")
	// ErrNoSampleID is in a [RefusedError] if a step's voter has no sample, or has one without an id.
	ErrNoSampleID = errors.New("pass the id of each model response to Branch.Sampled or Branch.Record, " +
		"or declare the step with Given if it is plain code")
	// ErrEmptyBallot fails a branch that has a result, but nothing of it that can be voted on.
	ErrEmptyBallot = errors.New("nothing is left to vote on")
	// ErrCallAfterEffect fails a branch that calls a tool after it has queued an effect.
	ErrCallAfterEffect = errors.New("the effect runs only after COMMIT, so the tool would not see it: " +
		"call the tool before queueing the effect, or in a later step")
	// ErrFailedReply fails a branch whose model was cut off, filtered, refused or blocked.
	ErrFailedReply = errors.New("the model's reply is not known to be whole")
	// ErrBranchEnded is what a branch gets from its tools and store once it has timed out, was cancelled or has returned.
	ErrBranchEnded = errors.New("arbiter: the branch has ended")
)

// isMisuse reports whether a branch failed for what its code does, so that another would fail alike.
func isMisuse(err error) bool {
	return errors.Is(err, ErrCallAfterEffect) || errors.Is(err, ErrEmptyBallot) || errors.Is(err, ErrDraftActs) || errors.Is(err, ErrUnvotedWrite)
}

// isInterrupted reports whether the caller has given up, which ends even what shadow mode would let go on.
func isInterrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, ErrClosed)
}

// RefusedError reports a vote or step that did not reach COMMIT.
type RefusedError struct {
	// Node is the id of the node that was refused, which may be upstream of the one asked for.
	Node string
	// Decision is the arbiter's last word on it. It is nil if the arbiter was not asked.
	Decision *pb.Decision
	// Err joins why the client stopped, if the decision does not say, and the last failure of a branch. It may be nil.
	Err error
}

func (e *RefusedError) Error() string {
	parts := []string{fmt.Sprintf("arbiter: %q was not committed", e.Node)}
	if e.Decision != nil {
		parts[0] += ": " + strings.TrimPrefix(e.Decision.GetVerdict().String(), "VERDICT_")
	}
	for _, finding := range e.Decision.GetFindings() {
		if finding.GetCode() == pb.FindingCode_FINDING_CODE_BUDGET_EXHAUSTED && errors.Is(e.Err, errGaveUp) {
			continue // it advises a larger budget
		}
		parts = append(parts, strings.TrimPrefix(finding.GetCode().String(), "FINDING_CODE_")+": "+finding.GetMessage())
	}
	if e.Err != nil {
		parts = append(parts, e.Err.Error())
	}
	return strings.Join(parts, "\n")
}

func (e *RefusedError) Unwrap() error { return e.Err }

// EffectError reports an effect that failed. It may have happened
// in part, so it is never tried again, and the effects queued after it are not run.
type EffectError struct {
	Node   string
	Effect string
	Err    error
}

func (e *EffectError) Error() string {
	return fmt.Sprintf("arbiter: %q was committed, but its effect %q failed: %v", e.Node, e.Effect, e.Err)
}

func (e *EffectError) Unwrap() error { return e.Err }

// contain runs the user's code and hands its error to done, even if it panics or exits the goroutine.
func contain(code func() error, done func(error)) {
	err := errors.New("the goroutine exited")
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		done(err)
	}()
	err = code()
}
