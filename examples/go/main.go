// This example votes on plain samples, asks three models until one answer leads, and runs a refund agent.
// Its model is scripted, so it needs only a daemon:
//
//	bin/arbiterd &
//	go run ./examples/go
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
)

func main() {
	address := flag.String("addr", "localhost:7470", "the daemon's address")
	flag.Parse()
	if err := play(context.Background(), *address); err != nil {
		log.Fatal(err)
	}
}

func play(ctx context.Context, address string) error {
	arbiter, err := client.New(address, client.Options{Workflow: "refund", Patience: 5 * time.Second})
	if err != nil {
		return err
	}
	defer arbiter.Close()
	if err := vote(ctx, arbiter); err != nil {
		return err
	}
	if err := ask(ctx, arbiter); err != nil {
		return err
	}
	return agent(ctx, arbiter)
}

func vote(ctx context.Context, arbiter *client.Client) error {
	var answers []client.Answer
	for seed := range 5 {
		response := classify(seed)
		answers = append(answers, client.Answer{Value: response.Content, SampleID: response.ID})
	}
	result, err := arbiter.Vote(ctx, answers, client.Rules{Match: client.MatchText})
	if err != nil {
		return err
	}
	fmt.Printf("five samples: %q, tally %v\n", result.Value, result.Tally)

	_, err = arbiter.Vote(ctx, []client.Answer{answers[0], answers[0], answers[0]}, client.Rules{})
	if refused, ok := errors.AsType[*client.RefusedError](err); ok {
		fmt.Println("one cached sample, three times: refused,", refused.Decision.GetVerdict())
		return nil
	}
	return err
}

func ask(ctx context.Context, arbiter *client.Client) error {
	result, err := arbiter.Ask(ctx, client.Question{
		Prompt: "What share of the order is refunded?",
		Models: []client.Model{scripted("0.5"), scripted("1/3", "1/2."), scripted("0.5")},
		Lead:   3, MaxBranches: 8,
		Rules: client.Rules{Match: client.MatchAnswer},
	})
	if err != nil {
		return err
	}
	fmt.Printf("three models: %q, after %d samples and %d tokens\n", result.Value, result.Samples, result.Tokens)
	return nil
}

func agent(ctx context.Context, arbiter *client.Client) error {
	getOrder := client.Tool[string, Order]{Name: "get_order", Func: fetchOrder, Volatile: []string{"FetchedAt"}}
	refund := client.Effect[Refund]{Name: "refund", Func: sendRefund}

	run := arbiter.NewRun(client.RunOptions{Budget: 30})
	defer run.Close()

	plan := client.Given(run, client.Step[string]{
		Name: "plan",
		Do:   func(context.Context, *client.Branch) (string, error) { return "A-17", nil },
	})
	research := client.Voted(run, client.Step[Refund]{
		Name:    "research",
		After:   []client.Dependency{plan},
		Timeout: 30 * time.Second,
		Do: func(ctx context.Context, b *client.Branch) (Refund, error) {
			order, err := getOrder.Call(ctx, b, plan.In(b))
			if err != nil {
				return Refund{}, err
			}
			response := assess(order, b.Index())
			b.Sampled(response.ID)
			return response.Content, nil
		},
	})
	act := client.Voted(run, client.Step[string]{
		Name:  "act",
		After: []client.Dependency{research},
		Do: func(_ context.Context, b *client.Branch) (string, error) {
			response := chooseCall(research.In(b))
			b.Sampled(response.ID)
			refund.Queue(b, response.Content)
			return "refunded " + response.Content.Order, nil
		},
	})

	value, err := act.Commit(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("committed %q after %d calls\n", value, run.Calls())
	return nil
}
