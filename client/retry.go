package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/merge-arbiter/arbiterd/internal/dial"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
)

// call makes a single call, and tries again for as long as the client's patience lasts. It lets go of the mutex.
func (r *Run) call(ctx context.Context, request *pb.ArbitrateRequest) (response *pb.ArbitrateResponse, err error) {
	r.mu.Unlock()
	defer r.mu.Lock()
	request.Policy, request.Workflow, request.RunId, request.ReportsSteps = r.client.options.Policy, r.options.Workflow, r.id, true
	err = r.client.retry(ctx, func(ctx context.Context) (err error) {
		response, err = r.client.service.Arbitrate(ctx, request)
		return err
	})
	return response, err
}

// retry repeats attempt until it succeeds, fails for good or uses up the client's patience.
func (c *Client) retry(ctx context.Context, attempt func(context.Context) error) error {
	patient, cancel := context.WithTimeout(ctx, c.options.Patience)
	defer cancel()

	// The first retry is immediate: a stream that was idle has often just been closed.
	for pause := time.Duration(0); ; pause = min(max(2*pause, firstPause), longestPause) {
		// A daemon that has gone silent gets half the time, which leaves half for another.
		bounded, stop := context.WithTimeout(patient, c.options.Patience/2)
		err := attempt(bounded)
		stop()
		switch {
		case err == nil:
			return nil
		case c.life.Err() != nil:
			return ErrClosed
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case isPermanent(err):
			return fmt.Errorf("arbiter: request refused: %w", err)
		case c.shadowed() && pause > 0:
			// An outage must not hold up work that the arbiter does not gate.
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		case <-patient.Done():
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w; %w: %w", context.Cause(ctx), ErrUnavailable, err)
		}
		if patient.Err() != nil {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
}

// isPermanent lists what is not worth a retry, because proxies report a lost daemon under many codes.
func isPermanent(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented:
		return true
	case codes.ResourceExhausted:
		return !dial.IsOverload(err)
	}
	return false
}
