package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/merge-arbiter/arbiterd/client"
)

// This file stands in for a model's API and a shop.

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
	return Order{ID: id, Cents: 4000, FetchedAt: time.Now()}, nil
}

func sendRefund(_ context.Context, refund Refund) error {
	fmt.Printf("refunding %d cents for order %s\n", refund.Cents, refund.Order)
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

// assess gets the amount wrong with seed 0.
func assess(order Order, seed int) Response[Refund] {
	if seed == 0 {
		return respond(Refund{order.ID, 100 * order.Cents})
	}
	return respond(Refund{order.ID, order.Cents})
}

func chooseCall(owed Refund) Response[Refund] { return respond(owed) }
