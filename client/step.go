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
	// Key picks what is voted on. The rest of the value comes unchecked from one endorser.
	// Without it, a string is compared as text and any other value as canonical JSON.
	Key func(T) string
	// Rules say how the vote is judged.
	Rules Rules
	// Require lists tool calls that every voter must have made. See [Tool.Key].
	Require []string
	// Shared makes the branches' writes reach the store at once, for when something
	// outside must see them. Every access then goes into the ledger.
	Shared bool
	// CrossCheck computes the value by another route, if the arbiter asks for that. It takes this
	// step's Key and Rules.Match, and must queue the same effects. Its own writes and effects are dropped.
	CrossCheck *Step[T]
}

// Dependency is a [*Node] of any type.
type Dependency interface{ core() *node }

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
	n := declare(run, step)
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

// Given declares a step that runs once and is taken at its word: prose, or plain
// code. It is committed once the steps before it are. Only Name, Do, After,
// Timeout and Budget apply.
func Given[T any](run *Run, step Step[T]) *Node[T] {
	n := declare(run, step)
	n.given, n.replicas, n.spec.ValueMatch = true, 1, MatchExact
	n.budget.most = cmp.Or(n.budget.most, givenBudget)
	if step.Replicas > 1 || step.Key != nil || step.Rules != (Rules{}) || step.Require != nil || step.Shared || step.CrossCheck != nil {
		n.reject(errors.New("a given step takes no Replicas, Key, Rules, Require, Shared or CrossCheck"))
	}
	return &Node[T]{n}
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

// Usage returns what the step has cost so far, with its repairs and without its cross-check.
func (n *Node[T]) Usage() Usage {
	n.node.run.mu.Lock()
	defer n.node.run.mu.Unlock()
	return n.node.usage
}

func originalOf[T any](result *outcome) T {
	value, _ := result.original.(T) // a nil interface is no T
	return value
}

// In returns a copy of the node's committed value to a branch of a later step.
// It panics, which fails the branch, unless that step lists the node in After.
func (n *Node[T]) In(b *Branch) T {
	n.node.run.mu.Lock()
	i := slices.Index(b.node.deps, n.node.current())
	n.node.run.mu.Unlock()
	if i < 0 {
		panic(fmt.Sprintf("arbiter: %q uses %q, but does not list it in After", b.node.id, n.node.id))
	}
	if b.isLive {
		return originalOf[T](b.inputs[i])
	}
	value, err := thaw[T](b.inputs[i].value)
	_ = b.spoil(err) // shadow mode passes on values that cannot be copied
	return value
}

// declare turns a step into a node. A mistake in the step is kept for Commit to return.
func declare[T any](run *Run, step Step[T]) *node {
	id := run.nextID(step.Name)
	n := run.newNode(id, plan{
		spec: step.Rules.node(id, run.client.options.Policy), do: step.attempt,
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
	n.reject(step.check(run))
	for _, dependency := range step.After {
		if n.state != failed && !slices.Contains(n.deps, dependency.core()) {
			n.deps = append(n.deps, dependency.core())
		}
	}
	return n
}

func (s Step[T]) check(run *Run) error {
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
	return canonical(data, nil), nil
}
