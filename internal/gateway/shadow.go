package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// shadow passes a turn through untouched, and votes on a copy afterwards. Whatever stands in the way of that
// vote, the agent never learns of it.
func (t *turn) shadow() {
	request := t.request
	received := t.receive() == nil
	votable := received && t.inspect() == nil
	// The server closes a request's body once the response begins. To read it after that, if only to find its end,
	// would break the connection to the model.
	var body io.Reader = bytes.NewReader(t.raw)
	if !received {
		body = io.MultiReader(body, request.Body)
	}
	t.request = request.WithContext(t.ctx)
	t.request.Body = io.NopCloser(body)

	start := time.Now()
	var copied *replyCopy
	// An agent may hang up as soon as it has the last event, and the proxy then ends the handler with a panic.
	defer func() {
		switch {
		case copied == nil:
		case !votable || copied.err != nil:
			t.count(metrics.ShadowSkipped)
		default:
			t.voteBehind(copied, time.Since(start))
		}
	}()
	t.proxy(func(response *http.Response) {
		copied = &replyCopy{ReadCloser: response.Body, response: *response, account: t.memory, limit: t.ReplyBytes}
		if votable {
			response.Body = copied
		}
	})
}

// voteBehind reads the first reply and, if it has an effect, starts a vote that outlives the request.
func (t *turn) voteBehind(copied *replyCopy, took time.Duration) {
	first := &sample{took: took}
	copied.response.Body = io.NopCloser(&copied.bytes)
	t.read(t.ctx, first, &copied.response, nil)
	t.countFailure(first)
	switch {
	case !t.needsVote(first) && first.failure == nil:
		t.count(metrics.Passed)
	case !t.needsVote(first) || !t.shadowVotes.TryAcquire(1):
		t.count(metrics.ShadowSkipped)
	default:
		behind := *t
		behind.agent, behind.request, behind.memory = nil, nil, t.memory.handOver(t.daemon.Budget)
		go behind.voteAlone(first)
	}
}

func (t *turn) voteAlone(first *sample) {
	defer t.shadowVotes.Release(1)
	defer t.memory.release()
	defer func() {
		if cause := recover(); cause != nil {
			_ = t.daemon.Recovered(cause)
		}
	}()
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.ctx))
	defer cancel()
	defer context.AfterFunc(t.background, cancel)()
	t.ctx, t.span = t.daemon.StartSpan(ctx, "gateway.shadow_vote", t.name, t.runID)
	defer t.span.End()

	r := t.vote(t.ctx, first)
	switch {
	case r.outcome == metrics.Held:
		r.outcome = metrics.ShadowHeld
	case r.winner == first:
		r.outcome = metrics.ShadowCommitted
	case r.winner != nil:
		r.outcome = metrics.ShadowReplaced
	default:
		r.outcome = metrics.ShadowSkipped
	}
	t.record(r)
}

// replyCopy keeps a copy of a body as it is read. It gives the copy up, and not the body, when it runs out of room.
type replyCopy struct {
	io.ReadCloser
	response http.Response
	account  *account
	limit    int

	bytes bytes.Buffer
	err   error
}

func (c *replyCopy) Read(buffer []byte) (int, error) {
	n, err := c.ReadCloser.Read(buffer)
	if c.err == nil && c.bytes.Len()+n > c.limit {
		c.err = errTooLong
	}
	if c.err == nil {
		c.err = c.account.grow(2 * n) // A buffer grows by doubling.
	}
	if c.err == nil {
		c.bytes.Write(buffer[:n])
	}
	return n, err
}
