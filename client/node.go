package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/sample"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// node is a declared step, whatever the type of its value.
type node struct {
	plan
	run  *Run
	id   string
	wake chan struct{} // a branch ended, or a decision came
	turn lock          // held by the one goroutine that drives the node

	state   state
	claim   claim
	failure error    // why it has failed
	chosen  *outcome // once it is approved: the proposal
	standIn *node    // and the given node that holds it, or a draft's accepted text
	budget  budget
	usage   Usage
	account account
	shared  sharing

	fewest    int  // the seats that the daemon's terms ask for
	hearsAll  bool // its stragglers are not cancelled
	fromState string
	advice    error // on why its branches last diverged

	lanes     map[int]*outcome // a draft's result for each lane
	single    bool             // the draft gives all lanes one result
	isCutOff  bool             // the draft is sent without its dependencies
	endorsers []*outcome       // set if the step's value has a rest, on which no vote was taken
	rest      *node            // the draft that holds it

	started     int // branches of the step and of its rest
	branches    []*Branch
	running     int
	owed        int // branches that are paid for and not yet launched
	memo        *memo
	copies      *sample.Copies
	lastFailure error    // of a branch
	stated      *outcome // a given node's latest result
	replaced    bool     // and whether it has had another

	decision   *pb.Decision // the latest
	committed  *pb.Decision // the latest COMMIT that was carried out in full
	winner     *outcome
	effectsRun int
	summary    *pb.Node // once it is folded
}

// plan is what a step's declaration says. It does not change once the step has started.
type plan struct {
	spec             *pb.Node
	deps             []*node
	checker, checked *node // a cross-check, and the step that it checks
	given, draft     bool
	isUnchecked      bool   // it is a given step that was made from a draft
	check            *check // of a draft
	isCheck, hasKey  bool
	source           *node  // the step whose rest this draft holds
	standsFor        string // the step whose value this given node holds
	domains          []string
	replicas         int // to start with; if the caller set none, it is 0 until the daemon's terms are known
	leastReplicas    int // what the terms are raised to
	timeout          time.Duration
	do               func(context.Context, *Branch) (product, error)
}

// sharing is what a node's branches did straight to the store.
type sharing struct {
	inTurns     bool            // they were entangled, so they now run one at a time
	touched     map[string]bool // keys that they wrote
	first, last uint64          // on the run's clock, around their accesses
}

// product is what a step's function returned.
type product struct {
	original any
	value    []byte // as JSON
	answer   string // the part that is voted on
}

// outcome is what a branch that ran to its end produced.
type outcome struct {
	product
	branch  *Branch
	ballot  string
	inputs  []*pb.Input
	writes  map[string]content
	effects []queuedEffect
	targets []Target

	isCopied  bool   // to the step's rest
	currentAt uint64 // when a draft's result was last found to stand
}

func (r *Run) newNode(id string, p plan) *node {
	return &node{
		plan: p, run: r, id: id, wake: make(chan struct{}, 1), turn: newLock(),
		lanes: map[int]*outcome{}, memo: &memo{}, copies: sample.NewCopies(id), shared: sharing{touched: map[string]bool{}},
	}
}

// isShared reports whether the node's branches write straight to the store.
func (n *node) isShared() bool {
	return !n.given && n.spec.GetIsolation() == pb.Isolation_ISOLATION_UNSPECIFIED
}

// reject keeps the first mistake found in a declaration.
func (n *node) reject(err error) {
	if err != nil && n.state != failed {
		_ = n.fail(fmt.Errorf("arbiter: step %q: %w", n.id, err))
	}
}

func (n *node) refusal(decision *pb.Decision, reason error) error {
	lastFailure := n.lastFailure
	if isMisuse(reason) {
		lastFailure = nil // it says the same
	}
	return &RefusedError{Node: n.id, Decision: proto.CloneOf(decision), Err: errors.Join(reason, n.advice, lastFailure)}
}

func (n *node) hear(decision *pb.Decision) {
	n.decision = decision
	n.account.addContamination(decision.GetContamination()...)
	n.nudge()
}

func (n *node) nudge() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

func (n *node) same(a, b string) bool {
	return a == b || normalize(a, n.spec.GetValueMatch()) == normalize(b, n.spec.GetValueMatch())
}

func (n *node) seated() []*Branch {
	return slices.DeleteFunc(slices.Clone(n.branches), func(b *Branch) bool { return !b.isSeated() })
}

// outcomes returns the results of the chosen branches, if they have a vote.
func (n *node) outcomes(chosen func(*Branch) bool) (outcomes []*outcome) {
	for _, b := range n.branches {
		if b.votes() && chosen(b) {
			outcomes = append(outcomes, b.outcome)
		}
	}
	return outcomes
}

func (n *node) outcomesOf(ids []string) []*outcome {
	return n.outcomes(func(b *Branch) bool { return slices.Contains(ids, b.id) })
}

func (n *node) agreeingWith(o *outcome) []*outcome {
	return n.outcomes(func(b *Branch) bool { return b.isSeated() && n.same(b.outcome.ballot, o.ballot) })
}

func (n *node) voters() []*outcome { return n.outcomes((*Branch).isSeated) }

// message returns the node as the daemon should know it.
func (n *node) message() *pb.Node {
	if n.state == folded {
		return n.summary
	}
	message := proto.CloneOf(n.spec)
	for _, dep := range n.deps {
		if !n.isCutOff && (!n.given || !dep.hasLanes()) { // a given step's own rest stands for the one text that it read
			message.DependsOn = append(message.DependsOn, dep.id)
		}
	}
	if n.given {
		message.Outcome = &pb.Node_Given{Given: &pb.Given{Value: n.stated.ballot, Inputs: n.stated.inputs, Replaced: n.replaced}}
		return message
	}
	n.budget.told = n.limit()
	message.MaxBranches, message.Launched, message.FirstSequence = new(uint32(n.budget.told)), uint32(len(n.branches)), n.shared.first
	return message
}
