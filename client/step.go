package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	defaultReplicas = 3
	defaultTimeout  = 5 * time.Minute
)

// Step describes one step of a run. Only Name and Do are required.
type Step[T any] struct {
	// Name may repeat, as in a loop: the nodes are "name#1", "name#2" and so on.
	Name string
	// Do is one attempt. It is called concurrently, once for each branch, and should
	// return when ctx ends. An error, a panic or a blank string is no vote.
	Do func(ctx context.Context, b *Branch) (T, error)
	// After lists every step whose value or writes Do uses.
	After []Dependency
	// Replicas is the number of branches to start with. The default is 3, or more if the rules or a floor need more.
	Replicas int
	// Timeout bounds each branch. The default is 5 minutes.
	Timeout time.Duration
	// Budget is the most calls of Do, repairs included. The default is 4 times
	// Replicas and at least 12, but no more than the daemon's --max-branches.
	Budget int
	// Key picks what is voted on. Without it, a string is compared as text and any other value as canonical JSON.
	// The rest of the value is a draft: each branch of a later step gets that of another endorser.
	// Commit returns the rest unchecked, from one endorser.
	Key func(T) string
	// Rules say how the vote is judged.
	Rules Rules
	// FaultDomains names what each branch fails together with, such as its model. The branch whose
	// [Branch.Index] is i is in domain i of the list, which repeats. The branches of one domain share a seat.
	FaultDomains []string
	// Require lists tool calls that every voter must have made. See [Tool.Key].
	Require []string
	// Shared makes the branches' writes reach the store at once, for when something
	// outside must see them. Every access then goes into the ledger.
	Shared bool
	// CrossCheck computes the value by another route, if the arbiter asks for that. It takes this
	// step's Key and Rules.Match, and must queue the same effects. Its own writes and effects are dropped.
	CrossCheck *Step[T]
	// Check lets the text of a [Draft] leave the graph. It is a voted step on one text, and returns whether that text is
	// right. It may read the steps in After, and gets drafts of its own. Replicas, Rules and FaultDomains apply to its vote.
	// A text that is rejected is written again, within Budget.
	Check func(ctx context.Context, b *Branch, text T) (bool, error)
}

// Dependency is a [*Node] of any type.
type Dependency interface{ core() *node }

// All returns steps of one type, such as those of a map over documents, as a list for [Step.After].
func All[T any](nodes []*Node[T]) (all []Dependency) {
	for _, node := range nodes {
		all = append(all, node)
	}
	return all
}

// Node is a step that was declared in a run.
type Node[T any] struct{ node *node }

func (n *Node[T]) core() *node {
	if n == nil {
		return nil
	}
	return n.node
}

// Voted declares a step that is run several times and voted on. Nothing runs
// until [Node.Commit] is called on it, or on a step that comes after it.
func Voted[T any](run *Run, step Step[T]) *Node[T] {
	run.mu.Lock()
	defer run.mu.Unlock()
	n := declare(run, step)
	n.expectLanes()
	if step.Check != nil {
		n.reject(errors.New("only a draft takes a Check"))
	}
	if step.CrossCheck != nil {
		check := *step.CrossCheck
		if check.CrossCheck != nil {
			n.reject(errors.New("a CrossCheck cannot have a CrossCheck"))
		}
		check.Name, check.Key, check.Rules.Match = cmp.Or(check.Name, step.Name), step.Key, step.Rules.Match
		n.checker = declare(run, check)
		n.checker.checked = n
		n.checker.spec.CrossCheckOf = n.id
		n.reject(n.checker.failure)
	}
	return &Node[T]{n}
}

// Draft declares a step whose value is free text, such as a summary, a plan or a piece of code, on which samples
// cannot agree. It is written once for each branch of a later step, and the vote there counts branches that share
// a draft as one. Do may call a model or be plain code, and may change nothing. Only a draft with a Check can be committed.
func Draft[T any](run *Run, step Step[T]) *Node[T] {
	run.mu.Lock()
	defer run.mu.Unlock()
	n := declare(run, step)
	n.expectLanes()
	n.draft, n.spec.Draft, n.spec.ValueMatch, n.spec.Quorum, n.replicas = true, true, MatchExact, nil, 0
	switch {
	case step.Key != nil || step.Shared || step.CrossCheck != nil:
		n.reject(errors.New("a draft takes no Key, Shared or CrossCheck"))
	case step.Check != nil:
		n.check = newCheck(run, step)
	case step.Replicas > 0 || step.Rules.Quorum != nil:
		n.reject(errors.New("a draft with no Check has no vote, so it takes no Replicas or Quorum: set them on the step that reads it"))
	}
	return &Node[T]{n}
}

// Given declares a step that runs once and is taken at its word. It is for what no model wrote: the user's input, or
// plain code. It is committed once the steps before it are. Only Name, Do, After, Timeout and Budget apply.
func Given[T any](run *Run, step Step[T]) *Node[T] {
	run.mu.Lock()
	defer run.mu.Unlock()
	n := declare(run, step)
	n.given, n.replicas, n.spec.ValueMatch = true, 1, MatchExact
	n.budget.most = cmp.Or(n.budget.most, givenBudget)
	if step.Replicas > 1 || step.Key != nil || step.Rules != (Rules{}) || step.Require != nil || step.Shared ||
		step.CrossCheck != nil || step.Check != nil || step.FaultDomains != nil {
		n.reject(errors.New("a given step takes no options but After, Timeout and Budget"))
	}
	return &Node[T]{n}
}

// expectLanes keeps the stragglers of the keyed steps that the node reads, since each would have to be run again for its lane.
func (n *node) expectLanes() {
	for _, dep := range n.deps {
		dep.hearsAll = dep.hearsAll || dep.hasKey
	}
}

// Commit runs the step, after the steps that it depends on, and follows the arbiter's remedies.
// On COMMIT it applies the winner's writes, runs its effects and returns its value.
//
// It may be called again, after an error too: it asks the arbiter anew and carries on from
// the evidence so far. It never runs an effect twice, nor returns two different values.
func (n *Node[T]) Commit(ctx context.Context) (T, error) {
	winner, err := n.node.commit(ctx)
	if err != nil {
		var none T
		return none, err
	}
	if n.node.run.client.shadowed() {
		return originalOf[T](winner), nil
	}
	return thaw[T](winner.value)
}

// Usage returns what the step has cost so far, with its repairs and without its cross-check, its checks or
// the further branches that later steps needed of it.
func (n *Node[T]) Usage() Usage {
	n.node.run.mu.Lock()
	defer n.node.run.mu.Unlock()
	return n.node.usage
}

func originalOf[T any](result *outcome) T {
	value, _ := result.original.(T) // a nil interface is no T
	return value
}

// In returns a copy of the node's committed value to a branch of a later step. Of a draft, it returns
// the one in the branch's lane. It panics, which fails the branch, unless that step lists the node in After.
func (n *Node[T]) In(b *Branch) T {
	n.node.run.mu.Lock()
	i := max(slices.Index(b.node.deps, n.node.current()), slices.Index(b.node.deps, n.node.current().rest))
	n.node.run.mu.Unlock()
	if i < 0 {
		panic(fmt.Sprintf("arbiter: %q uses %q, but does not list it in After", b.node.id, n.node.id))
	}
	return valueIn[T](b, b.inputs[i])
}

func valueIn[T any](b *Branch, input *outcome) T {
	if b.isLive {
		return originalOf[T](input)
	}
	value, err := thaw[T](input.value)
	_ = b.spoil(err) // shadow mode passes on values that cannot be copied
	return value
}

// declare makes a node for the next turn of a step.
func declare[T any](run *Run, step Step[T]) *node {
	run.turns[step.Name]++
	return declareAs(run, fmt.Sprintf("%s#%d", step.Name, run.turns[step.Name]), step)
}

// declareAs turns a step into a node. A mistake in the step is kept for Commit to return.
func declareAs[T any](run *Run, id string, step Step[T]) *node {
	n := run.newNode(id, plan{
		spec: step.Rules.node(id, run.client.options.Policy), do: step.attempt,
		hasKey: step.Key != nil, domains: slices.Clone(step.FaultDomains),
		replicas: step.Replicas, leastReplicas: defaultReplicas, timeout: cmp.Or(step.Timeout, defaultTimeout),
	})
	n.budget = budget{most: min(step.Budget, maxCount), isDefault: step.Budget == 0}
	n.spec.RequiredObservations = slices.Clone(step.Require)
	if step.Key == nil && reflect.TypeFor[T]().Kind() != reflect.String {
		// A default of TEXT, meant for prose, must not join ids that differ in case.
		n.spec.ValueMatch = cmp.Or(step.Rules.Match, MatchExact)
	}
	// In shadow mode only the live branch may write to the store.
	if !step.Shared || run.client.shadowed() {
		n.spec.Isolation = pb.Isolation_ISOLATION_PRIVATE_STATE
	}
	n.reject(step.validate(run))
	for _, dependency := range step.After {
		if n.state != failed && !slices.Contains(n.deps, dependency.core()) {
			n.deps = append(n.deps, dependency.core())
		}
	}
	return n
}

func (s Step[T]) validate(run *Run) error {
	switch {
	case s.Do == nil:
		return errors.New("the function Do is nil")
	case s.Replicas < 0 || s.Replicas > maxCount:
		return fmt.Errorf("the number of Replicas must be 0 to %d", maxCount)
	case !fits(run.options.ID, maxIDBytes) || !fits(run.options.Workflow, maxIDBytes):
		return fmt.Errorf("the run's ID and Workflow must each be at most %d bytes of UTF-8", maxIDBytes)
	case s.Timeout < 0 || s.Budget < 0 || run.options.Budget < 0:
		return errors.New("neither Timeout nor a Budget may be negative")
	}
	for i, dependency := range s.After {
		if dependency == nil || dependency.core() == nil || dependency.core().run != run {
			return fmt.Errorf("the dependency After[%d] is not a step of this run", i)
		}
	}
	for i, key := range s.Require {
		if err := checkText(fmt.Sprintf("Require[%d]", i), key, maxKeyBytes); err != nil {
			return err
		}
	}
	return cmp.Or(checkText("Name", s.Name, maxNameBytes), s.Rules.check())
}

// attempt calls Do. A value that cannot be voted on spoils the branch.
func (s Step[T]) attempt(ctx context.Context, b *Branch) (product, error) {
	value, err := s.Do(ctx, b)
	if err != nil {
		return product{}, err
	}
	made := product{original: value}
	contain(func() (err error) {
		if made.value, err = freeze(value); err != nil {
			return fmt.Errorf("the step's value: %w", err)
		}
		made.answer, err = s.answer(b, value, made.value)
		return err
	}, func(err error) { _ = b.spoil(err) })
	return made, nil
}

// answer returns the part of a value that is voted on.
func (s Step[T]) answer(b *Branch, value T, data []byte) (string, error) {
	t := reflect.TypeFor[T]()
	switch {
	case s.Key != nil:
		key := s.Key(value)
		if strings.TrimSpace(key) == "" && !reflect.ValueOf(&value).Elem().IsZero() {
			return "", fmt.Errorf("%w: Key returned a blank string", ErrEmptyBallot)
		}
		return key, nil
	case t.Kind() == reflect.String:
		return reflect.ValueOf(value).String(), nil
	case string(data) == "{}" && isFieldless(t) && !b.node.given && b.onlyWrites():
		return "", fmt.Errorf("%w: a %v says nothing, and writes to the store are not voted on; return what is written", ErrEmptyBallot, t)
	}
	return canonical(data), nil
}
