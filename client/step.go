package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	defaultReplicas = 3
	defaultTimeout  = 5 * time.Minute
	defaultRounds   = 4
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
	// Replicas is the number of branches to start with. The default is 3.
	Replicas int
	// Timeout bounds each branch. The default is 5 minutes.
	Timeout time.Duration
	// Budget is the most calls of Do, repairs included. The default is 4 times Replicas, and at least 12.
	Budget int
	// Key picks what is voted on. The rest of the value comes unchecked from one endorser.
	// Without it, a string is compared as it is and any other value as canonical JSON.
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
		n.checker.checked, n.checker.samples = n, n.samples
		n.checker.spec.CrossCheckOf = n.id
		n.failure = cmp.Or(n.failure, n.checker.failure)
	}
	return &Node[T]{n}
}

// Given declares a step that runs once and is taken at its word: prose, or plain
// code. It is committed once the steps before it are. Only Name, Do, After,
// Timeout and Budget apply.
func Given[T any](run *Run, step Step[T]) *Node[T] {
	n := declare(run, step)
	n.given, n.replicas, n.spec.ValueMatch = true, 1, MatchExact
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
	data, err := n.node.commit(ctx)
	if err != nil {
		var none T
		return none, err
	}
	return thaw[T](data)
}

// In returns a copy of the node's committed value to a branch of a later step.
// It panics, which fails the branch, unless that step lists the node in After.
func (n *Node[T]) In(b *Branch) T {
	i := slices.Index(b.node.deps, n.node)
	if i < 0 {
		panic(fmt.Sprintf("arbiter: %q uses %q, but does not list it in After", b.node.id, n.node.id))
	}
	value, _ := thaw[T](b.inputs[i].value) // freeze has tried this
	return value
}

// declare turns a step into a node. A fault in the step is kept for Commit to return.
func declare[T any](run *Run, step Step[T]) *node {
	n := run.newNode(step.Name)
	n.replicas = cmp.Or(step.Replicas, defaultReplicas)
	n.budget = cmp.Or(step.Budget, defaultRounds*max(n.replicas, defaultReplicas))
	n.timeout = cmp.Or(step.Timeout, defaultTimeout)
	n.shared = step.Shared
	n.do = step.attempt
	n.spec = step.Rules.node(n.id, run.client.options.Policy)
	n.spec.RequiredObservations = slices.Clone(step.Require)
	if step.Key == nil && reflect.TypeFor[T]().Kind() != reflect.String {
		// A default of TEXT, meant for prose, must not join ids that differ in case.
		n.spec.ValueMatch = cmp.Or(step.Rules.Match, MatchExact)
	}
	if !step.Shared {
		n.spec.Isolation = pb.Isolation_ISOLATION_PRIVATE_STATE
	}
	n.reject(step.check(run))
	for _, dependency := range step.After {
		if n.failure == nil && !slices.Contains(n.deps, dependency.core()) {
			n.deps = append(n.deps, dependency.core())
			n.spec.DependsOn = append(n.spec.DependsOn, dependency.core().id)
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

// attempt calls Do, and returns its value as JSON and the answer to vote on.
func (s Step[T]) attempt(ctx context.Context, b *Branch) ([]byte, string, error) {
	value, err := s.Do(ctx, b)
	if err != nil {
		return nil, "", err
	}
	data, err := freeze(value)
	switch {
	case err != nil:
		return nil, "", fmt.Errorf("the step's value: %w", err)
	case s.Key != nil:
		return data, s.Key(value), nil
	case reflect.TypeFor[T]().Kind() == reflect.String:
		return data, reflect.ValueOf(value).String(), nil
	}
	return data, canonical(data, nil), nil
}
