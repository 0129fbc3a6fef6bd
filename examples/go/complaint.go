package main

import (
	"context"
	"fmt"

	"github.com/merge-arbiter/arbiterd/client"
)

var (
	getOrder   = client.Tool[string, Order]{Name: "get_order", Func: fetchOrder, Volatile: []string{"FetchedAt"}}
	makeRefund = client.Effect[Refund]{Name: "refund", Func: sendRefund}
)

// settleComplaint gets the refund and the letter right, though one summary and the first letter are wrong.
func settleComplaint(ctx context.Context, arbiter *client.Client) error {
	run := arbiter.NewRun(client.RunOptions{ID: "ticket-7", Budget: 40})
	defer run.Close()

	// No model wrote the order's id, so it is given.
	orderID := client.Given(run, client.Step[string]{
		Name: "order",
		Do:   func(context.Context, *client.Branch) (string, error) { return "A-17", nil },
	})

	// A summary is free text, so it is a draft. Each branch of the next step gets summaries of its own.
	var summaries []*client.Node[string]
	for _, mail := range mails {
		summaries = append(summaries, client.Draft(run, client.Step[string]{
			Name: "summary",
			Do: func(_ context.Context, b *client.Branch) (string, error) {
				response := summarize(mail, b.Index())
				b.Sampled(response.ID)
				return response.Content, nil
			},
		}))
	}

	refund := client.Voted(run, client.Step[Refund]{
		Name:  "refund",
		After: append(client.All(summaries), orderID),
		Do: func(ctx context.Context, b *client.Branch) (Refund, error) {
			order, err := getOrder.Call(ctx, b, orderID.In(b))
			if err != nil {
				return Refund{}, err
			}
			var texts []string
			for _, summary := range summaries {
				texts = append(texts, summary.In(b))
			}
			response := assess(order, texts)
			b.Sampled(response.ID)
			makeRefund.Queue(b, response.Content)
			return response.Content, nil
		},
	})

	// The letter leaves the graph, so a vote of checks must accept it.
	letter := client.Draft(run, client.Step[string]{
		Name:  "letter",
		After: []client.Dependency{refund},
		Do: func(_ context.Context, b *client.Branch) (string, error) {
			response := writeLetter(refund.In(b), b.Index())
			b.Sampled(response.ID)
			return response.Content, nil
		},
		Check: func(_ context.Context, b *client.Branch, text string) (bool, error) {
			response := isFaithful(text, refund.In(b))
			b.Sampled(response.ID)
			return response.Content, nil
		},
	})

	text, err := letter.Commit(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("sending %q after %d calls\n", text, run.Calls())
	return nil
}
