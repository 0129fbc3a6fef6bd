package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// insideBranch marks the context of a step's function.
type insideBranch struct{}

// Branch is the recorder of one attempt at a step. It is safe for concurrent use.
// Once the attempt has ended, however it ended, its tools and store return [ErrBranchEnded].
type Branch struct {
	node      *node
	id        string
	index     int
	lane      int
	fromState string
	inputs    []*outcome // of node.deps, in order; in shadow mode a draft that failed is nil
	replayed  []toolCall // the replies that it gets in place of calls of its own
	memo      *memo
	live      *live // in shadow mode: that of the step's live branch
	isLive    bool  // it is that branch
	began     time.Time
	life      context.Context // it ends with the branch
	release   func()

	// The run's mutex guards the rest.
	forkPoint   string
	checkpoints []*pb.Checkpoint
	calls       []toolCall
	readText    bool // it read a write on which no vote was taken
	isCharged   bool // it was cancelled, and the model call that it was waiting for is already in the account

	samples []Sample
	targets []Target
	history pb.History
	ledger  pb.Ledger
	writes  map[string]content
	effects []queuedEffect
	spoiled error      // why it must not vote, whatever it returns
	report  *pb.Branch // set when it has ended
	outcome *outcome   // set if it ended with a value
}

// Index counts the step's branches from 0, repairs included. Use it to pick a seed or a model, or to get past a cache.
func (b *Branch) Index() int { return b.index }

func (b *Branch) isSeated() bool {
	return b.report.GetStatus() != pb.BranchStatus_BRANCH_STATUS_DISCARDED
}

func (b *Branch) votes() bool { return b.outcome != nil && b.outcome.ballot != "" }

func (b *Branch) domain() string {
	if domains := b.node.domains; len(domains) > 0 {
		return domains[b.index%len(domains)]
	}
	return ""
}

// start runs the node's function in a goroutine.
func (b *Branch) start(ctx context.Context) {
	ctx = context.WithValue(ctx, insideBranch{}, true)
	if b.isLive {
		b.life, b.release = context.WithCancel(context.Background())
	} else {
		timed, cancel := context.WithTimeout(ctx, b.node.timeout)
		// The branch ends on time even if its function never returns.
		stop := context.AfterFunc(timed, func() { b.finish(product{}, timed.Err()) })
		ctx, b.life, b.release = timed, timed, func() { stop(); cancel() }
	}

	var made product
	go contain(func() (err error) {
		if slices.Contains(b.inputs, nil) {
			return errors.New("the draft of its lane failed")
		}
		made, err = b.node.do(ctx, b)
		return err
	}, func(err error) {
		if err == nil && !b.isLive {
			err = ctx.Err() // an answer that was cut off is no vote
		}
		b.finish(made, err)
	})
}

// record changes the branch's evidence, unless that has been reported.
func (b *Branch) record(change func()) error {
	b.node.run.mu.Lock()
	defer b.node.run.mu.Unlock()
	if b.report != nil {
		return ErrBranchEnded
	}
	change()
	return nil
}

// spoil takes the branch's vote away if err is set, whatever the step's function then does with err.
func (b *Branch) spoil(err error) error {
	if err != nil {
		_ = b.record(func() { b.spoiled = cmp.Or(b.spoiled, err) })
	}
	return err
}

// disqualify is like spoil, but keeps the error from the live branch of shadow mode, which nothing may stop.
func (b *Branch) disqualify(err error) error {
	if err = b.spoil(err); b.isLive {
		return nil
	}
	return err
}

func (b *Branch) onlyWrites() (only bool) {
	_ = b.record(func() { only = len(b.writes) > 0 && len(b.effects) == 0 })
	return only
}

// question records what was asked, in its place in the history. The function that it returns records the answer.
func (b *Branch) question(key string) (func(digest string), error) {
	observation := &pb.Observation{Key: fit(key, maxKeyBytes), Unused: true}
	answer := func(digest string) {
		_ = b.record(func() { observation.Digest, observation.Unused = digest, false })
	}
	return answer, b.record(func() { b.history.Observations = append(b.history.Observations, observation) })
}

func (b *Branch) finish(made product, err error) {
	n := b.node
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	if b.report != nil {
		return
	}
	if !b.isLive {
		made.original = nil
	}
	result := &outcome{product: made, branch: b, inputs: b.consumed(), writes: maps.Clone(b.writes), effects: b.effects, targets: b.targets}
	b.spoiled = cmp.Or(b.spoiled, b.misuse())
	failure := cmp.Or(err, b.spoiled)
	switch {
	case n.given:
		result.ballot = givenBallot(made.value, b.effects)
	case failure != nil:
	case !n.draft:
		result.ballot = ballot(made.answer, effectsDigest(b.effects), n.spec.GetValueMatch())
	case !n.holdsKey(made):
		failure = errOtherKey
	case strings.TrimSpace(made.answer) != "":
		result.ballot = digest(string(made.value))
	}
	if n.draft && (result.ballot != "" || b.isLive && err == nil) {
		n.lanes[b.lane] = result
	}
	if b.isLive {
		b.live.outcome, b.live.err = result, err
		close(b.live.returned)
	}
	if failure != nil {
		n.lastFailure, result = fmt.Errorf("branch %q failed: %w", b.id, failure), nil
	}
	b.end(result)
}

// misuse returns what the branch did that its kind of step may not.
func (b *Branch) misuse() error {
	switch n := b.node; {
	case n.draft && n.source == nil && len(b.effects)+len(b.writes) > 0:
		return ErrDraftActs
	// Steps that took its earlier value for plain code's would not know to stop.
	case n.given && b.restsOnText() && (len(b.effects) > 0 || n.stated != nil && n.endorsers == nil):
		return ErrUnvotedText
	}
	return nil
}

// end closes the recorder and queues the report, unless that was done.
func (b *Branch) end(result *outcome) {
	if b.report != nil {
		return
	}
	n, r := b.node, b.node.run
	b.outcome = result
	b.report = b.message()
	b.release()
	n.hearsAll = n.hearsAll || b.votes() && b.passesForCode() // the slow ones may turn out to call a model
	n.running--
	r.evidence.version++
	r.evidence.addBranch(b)
	if n.isShared() {
		n.shared.last = r.tick()
		r.sharedRunning--
		close(r.sharedEnded)
		r.sharedEnded = make(chan struct{})
	}
	n.nudge()
}

// message returns the evidence of a branch that has ended.
func (b *Branch) message() *pb.Branch {
	inputs, parent := b.consumed(), []string{}
	for _, input := range inputs {
		parent = append(parent, input.GetValue()) // what came from a draft has none, since lanes differ by design
	}
	message := &pb.Branch{
		Id: b.id, NodeId: b.node.id, Status: pb.BranchStatus_BRANCH_STATUS_FAILED,
		ParentStateHash: cmp.Or(b.forkPoint, digest(parent...)), Inputs: inputs,
		History: proto.CloneOf(&b.history), Ledger: proto.CloneOf(&b.ledger),
		ModelCalls: uint32(min(len(b.samples), maxCount)), FaultDomain: fit(b.domain(), maxIDBytes),
	}
	message.SampleId, message.SampleIds = splitIDs(b.sampleIDs())
	for _, s := range b.samples {
		message.Tokens += uint64(max(s.Tokens, 0))
	}
	if b.outcome != nil {
		message.Status, message.Value = pb.BranchStatus_BRANCH_STATUS_VOTED, b.outcome.ballot
		message.Targets = targetMessages(b.targets)
		if !b.began.IsZero() {
			message.Latency = durationpb.New(time.Since(b.began))
		}
	}
	return message
}

func (b *Branch) consumed() (inputs []*pb.Input) {
	for i, input := range b.inputs {
		if dep := b.node.deps[i]; !dep.draft {
			inputs = append(inputs, &pb.Input{NodeId: dep.id, Value: input.ballot})
		} else if input != nil && (!b.node.given || !dep.hasLanes()) {
			inputs = append(inputs, &pb.Input{NodeId: dep.id, BranchId: input.branch.id})
		}
	}
	return inputs
}
