// This example runs a task graph that summarizes complaints, refunds an order and writes a letter. It then votes on
// plain samples, and asks three models until one answer leads. Its models are scripted, so it needs only a daemon:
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
	if err := settleComplaint(ctx, arbiter); err != nil {
		return err
	}
	if err := vote(ctx, arbiter); err != nil {
		return err
	}
	return ask(ctx, arbiter)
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
