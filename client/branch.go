package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	node    *node
	id      string
	index   int
	inputs  []*outcome // of node.deps, in order
	memo    *memo
	began   time.Time
	done    <-chan struct{}
	release func()

	// The run's mutex guards the rest.
	responses []string
	history   pb.History
	ledger    pb.Ledger
	writes    map[string]content
	effects   []queuedEffect
	spoiled   error      // something went unrecorded, so it must not vote
	report    *pb.Branch // set when it has ended
	outcome   *outcome   // set if it ended with a value
}

// Index counts the step's branches from 0, repairs included. Use it to pick a seed or a model, or to get past a cache.
func (b *Branch) Index() int { return b.index }

// Sampled records the id of a model response that the branch's answer rests on. Call it for each.
// Branches that share an id count as one, and one with no id cannot be committed without a
// cross-check. Never make an id up: it is how a cached answer is told from a fresh one.
func (b *Branch) Sampled(responseID string) {
	if responseID != "" {
		_ = b.record(func() { b.responses = append(b.responses, responseID) })
	}
}

// startBranch runs the node's function in a goroutine. The caller holds the run's mutex.
func startBranch(ctx context.Context, n *node, inputs []*outcome) *Branch {
	index := len(n.branches)
	b := &Branch{
		node: n, id: fmt.Sprintf("%s/%d", n.id, index), index: index,
		inputs: inputs, memo: n.memo, began: time.Now(), writes: map[string]content{},
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, insideBranch{}, true), n.timeout)
	// The branch ends on time even if its function never returns.
	stop := context.AfterFunc(ctx, func() { b.finish(nil, "", ctx.Err()) })
	b.done, b.release = ctx.Done(), func() { stop(); cancel() }

	var value []byte
	var answer string
	go contain(func() (err error) {
		value, answer, err = n.do(ctx, b)
		return err
	}, func(err error) {
		if err == nil {
			err = ctx.Err() // an answer that was cut off is no vote
		}
		b.finish(value, answer, err)
	})
	return b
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
		_ = b.record(func() { b.spoiled = err })
	}
	return err
}

// ask records a question in its place in the history. The function that it returns records the answer.
func (b *Branch) ask(key string) (func(digest string), error) {
	observation := &pb.Observation{Key: fit(key, maxKeyBytes), Unused: true}
	answer := func(digest string) {
		_ = b.record(func() { observation.Digest, observation.Unused = digest, false })
	}
	return answer, b.record(func() { b.history.Observations = append(b.history.Observations, observation) })
}

func (b *Branch) finish(value []byte, answer string, err error) {
	n := b.node
	n.run.mu.Lock()
	defer n.run.mu.Unlock()
	if b.report != nil {
		return
	}
	if err == nil {
		err = b.spoiled
	}
	if _, single := b.sampleID(); err == nil && !single {
		err = errors.New("it replays the responses of two other branches")
	}
	if err != nil {
		n.lastFailure = fmt.Errorf("branch %q failed: %w", b.id, err)
		b.end(nil)
		return
	}
	effects := effectsDigest(b.effects)
	cast := ballot(answer, effects, n.spec.GetValueMatch())
	if n.given {
		cast = digest(string(value), effects) // it is only ever compared with itself
	}
	b.end(&outcome{value: value, ballot: cast, inputs: b.consumed(), writes: maps.Clone(b.writes), effects: b.effects})
}

// end closes the recorder and queues the report, unless that was done. The caller holds the run's mutex.
func (b *Branch) end(result *outcome) {
	if b.report != nil {
		return
	}
	n, r := b.node, b.node.run
	var parent []string
	for _, input := range b.inputs {
		parent = append(parent, string(input.value))
	}
	sample, _ := b.sampleID()
	for _, response := range b.responses {
		if n.samples[response] == "" {
			n.samples[response] = sample
		}
	}
	b.outcome = result
	b.report = &pb.Branch{
		Id: b.id, NodeId: n.id, Status: pb.BranchStatus_BRANCH_STATUS_FAILED,
		SampleId: sample, ParentStateHash: digest(parent...), Inputs: b.consumed(),
		History: proto.CloneOf(&b.history), Ledger: proto.CloneOf(&b.ledger),
	}
	if result != nil {
		b.report.Status, b.report.Value = pb.BranchStatus_BRANCH_STATUS_VOTED, result.ballot
		b.report.Latency = durationpb.New(time.Since(b.began))
	}
	b.release()
	n.running--
	if !n.given {
		r.evidence.addBranch(b.report)
	}
	if n.shared {
		n.last = r.tick()
		r.sharedRunning--
		close(r.sharedEnded)
		r.sharedEnded = make(chan struct{})
	}
	n.nudge()
}

func (b *Branch) consumed() []*pb.Input {
	inputs := make([]*pb.Input, len(b.inputs))
	for i, input := range b.inputs {
		inputs[i] = &pb.Input{NodeId: b.node.deps[i].id, Value: input.ballot}
	}
	return inputs
}

// sampleID is that of an earlier branch with which this one shares any response, so that one fresh call
// cannot disguise a replayed one. It is not single if the branch shares responses with two samples.
func (b *Branch) sampleID() (id string, single bool) {
	for _, response := range b.responses {
		if earlier := b.node.samples[response]; earlier != "" {
			if id != "" && id != earlier {
				return id, false
			}
			id = earlier
		}
	}
	if id == "" && len(b.responses) > 0 {
		id = fit(b.responses[0], maxIDBytes)
	}
	return id, true
}
