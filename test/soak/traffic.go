package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

// behaviour is one kind of client, of which several run at once.
type behaviour struct {
	name    string
	clients int
	pause   time.Duration // at most, between operations
	operate func(*client, context.Context) error
	done    atomic.Int64
}

type traffic struct {
	daemon     *daemontest.Daemon
	corpus     *corpus
	behaviours []*behaviour
	shed       atomic.Int64
}

func newTraffic(d *daemontest.Daemon, c *corpus) *traffic {
	return &traffic{daemon: d, corpus: c, behaviours: []*behaviour{
		{name: "calls", clients: 8, pause: 40 * time.Millisecond, operate: (*client).call},
		{name: "JSON calls", clients: 2, pause: 40 * time.Millisecond, operate: (*client).callJSON},
		{name: "streams", clients: 8, pause: 200 * time.Millisecond, operate: (*client).stream},
		{name: "large calls", clients: 4, pause: 4 * time.Second, operate: (*client).callLarge},
		{name: "invalid calls and streams", clients: 2, pause: 40 * time.Millisecond, operate: (*client).sendInvalid},
		{name: "bursts of huge messages", clients: 1, pause: 10 * time.Second, operate: (*client).sendHuge},
		{name: "cancelled calls", clients: 2, pause: 40 * time.Millisecond, operate: (*client).cancelCall},
		{name: "streams left open", clients: 1, pause: 100 * time.Millisecond, operate: (*client).leaveStream},
		{name: "dropped connections", clients: 1, pause: 200 * time.Millisecond, operate: (*client).dropConnection},
		{name: "clients that never read", clients: 1, pause: 2 * time.Second, operate: (*client).neverRead},
	}}
}

// client is one goroutine's state. What it abandons lasts until the end of the round.
type client struct {
	*traffic
	random *rand.Rand
	conn   *grpc.ClientConn
	web    *http.Client
	round  context.Context
}

// run returns the first thing that went wrong, and leaves no connection open.
func (t *traffic) run(ctx context.Context, duration time.Duration, seed uint64) error {
	round, endRound := context.WithCancelCause(ctx)
	defer endRound(nil)
	starting, stopStarting := context.WithTimeout(round, duration)
	defer stopStarting()
	web := &http.Client{Transport: &http.Transport{}}
	defer web.CloseIdleConnections()

	var clients sync.WaitGroup
	for i, b := range t.behaviours {
		conn, err := t.dial(round)
		if err != nil {
			return err
		}
		for j := range b.clients {
			c := &client{t, rand.New(rand.NewPCG(seed, uint64(i<<8|j))), conn, web, round}
			clients.Go(func() {
				if err := c.repeat(starting, b); err != nil {
					endRound(fmt.Errorf("%s: %w", b.name, err))
				}
			})
		}
	}
	clients.Wait()
	return context.Cause(round)
}

func (c *client) repeat(starting context.Context, b *behaviour) error {
	for {
		ctx, cancel := context.WithTimeout(c.round, time.Minute)
		err := b.operate(c, ctx)
		cancel()
		if isShed(err) {
			c.shed.Add(1)
		} else if err != nil {
			return err
		} else {
			b.done.Add(1)
		}
		if !pause(starting, time.Duration(c.random.Int64N(int64(b.pause)))) {
			return nil
		}
	}
}

// dial returns a connection that lasts as long as ctx.
func (t *traffic) dial(ctx context.Context, opts ...grpc.DialOption) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient(t.daemon.Addr, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

func isShed(err error) bool {
	for _, detail := range status.Convert(err).Details() {
		if _, ok := detail.(*errdetails.RetryInfo); ok {
			return true
		}
	}
	return false
}

func (t *traffic) total() (n int64) {
	for _, b := range t.behaviours {
		n += b.done.Load()
	}
	return n
}

// report prints the totals. A daemon that shed all of some kind of work has not been tested on it.
func (t *traffic) report() (err error) {
	for _, b := range t.behaviours {
		fmt.Printf("%9d %s\n", b.done.Load(), b.name)
		if b.done.Load() == 0 {
			err = fmt.Errorf("no %s were completed", b.name)
		}
	}
	return err
}
