package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
)

// This file stands in for a model's API and a shop.

var mails = []string{"The lamp of order A-17 came broken. It cost 480 cents.", "And the bulb, for 120 cents, was missing."}

type Order struct {
	ID        string
	Cents     int
	FetchedAt time.Time
}

type Refund struct {
	Order string
	Cents int
}

func fetchOrder(_ context.Context, id string) (Order, error) {
	return Order{ID: id, Cents: 9000, FetchedAt: time.Now()}, nil
}

func sendRefund(ctx context.Context, refund Refund) error {
	fmt.Printf("refunding %d cents for order %s, under the key %s\n", refund.Cents, refund.Order, client.IdempotencyKey(ctx))
	return nil
}

// Response carries the id that a model's provider gives each completion.
type Response[T any] struct {
	ID      string
	Content T
}

func respond[T any](content T) Response[T] { return Response[T]{"chatcmpl-" + rand.Text(), content} }

// scripted returns a model that gives the replies in order, and then repeats the last.
func scripted(replies ...string) client.Model {
	var calls atomic.Int32
	return func(context.Context, string) (client.Sample, error) {
		response := respond(replies[min(int(calls.Add(1)), len(replies))-1])
		return client.Sample{ID: response.ID, Text: response.Content, StopReason: "stop", Tokens: 20}, nil
	}
}

func classify(seed int) Response[string] {
	if seed == 3 {
		return respond("deny")
	}
	return respond("refund")
}

var amount = regexp.MustCompile(`(\d+) cents`)

func centsIn(texts ...string) (total int) {
	for _, match := range amount.FindAllStringSubmatch(strings.Join(texts, " "), -1) {
		cents, _ := strconv.Atoi(match[1])
		total += cents
	}
	return total
}

// summarize words each summary anew. With seed 0 it gets the lamp's price wrong.
func summarize(mail string, seed int) Response[string] {
	cents := centsIn(mail)
	if seed == 0 && strings.Contains(mail, "lamp") {
		cents *= 10
	}
	wordings := []string{"The customer wants %d cents back.", "A refund of %d cents is asked for.", "They claim %d cents."}
	return respond(fmt.Sprintf(wordings[seed%len(wordings)], cents))
}

// assess believes whatever the summaries say.
func assess(order Order, summaries []string) Response[Refund] {
	return respond(Refund{order.ID, min(order.Cents, centsIn(summaries...))})
}

// writeLetter promises too much with seed 0.
func writeLetter(refund Refund, seed int) Response[string] {
	if seed == 0 {
		return respond("We are sorry. Your whole order is refunded.")
	}
	return respond(fmt.Sprintf("We are sorry. %d cents are on their way to you.", refund.Cents))
}

func isFaithful(letter string, refund Refund) Response[bool] {
	return respond(centsIn(letter) == refund.Cents)
}
