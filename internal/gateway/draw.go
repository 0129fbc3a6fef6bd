package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// shortText is the most characters of a stream that wait for the verdict. Nine in ten replies with an effect have fewer.
const shortText = 500

// drawFirst makes the agent's own call, once. Whether to repeat it is for the agent to decide.
func (t *turn) drawFirst() {
	s := &vote.Sample{IsOwn: true, Fits: true}
	t.first = s
	r := t.newReading(t.ctx, s)
	defer r.close()
	r.beforeRead, r.onEvent = t.agent.flush, r.passOn
	r.call(post(t.ownAddress(), t.header, [][]byte{t.raw}))
	t.firstStream = r.stream
}

// passOn gives the agent as much of its own stream as need not wait for the verdict, and keeps it waiting for the rest.
func (r *reading) passOn(protocol.Kind) {
	s := r.sample
	isDue := s.Spoke || !r.offersEffect || r.workflow.Live && s.Words.Characters > 0 || s.Words.TextCharacters > shortText
	switch {
	case isDue && r.withheldFrom < 0:
		s.Spoke, r.passedSize = true, s.Size()
		r.agent.send(&s.Recording)
	case r.events == 1:
		r.agent.keepAlive(&s.Recording)
	case s.Spoke && !r.isPulsing:
		r.isPulsing = true
		r.agent.setPulse(r.stream.Pulse(true))
	}
}

// ownModel stands for the witnesses of a workflow that lists none.
var ownModel = []*config.Witness{{}}

func (t *turn) witnesses() []*config.Witness {
	if len(t.workflow.Witnesses) == 0 {
		return ownModel
	}
	return t.workflow.Witnesses
}

var errTimedOut = errors.New("no reply came within --gateway-sample-timeout")

// drawFurther calls a witness. It runs side by side with itself.
func (t *turn) drawFurther(ctx context.Context, number int) *vote.Sample {
	witness := t.witnesses()[number]
	// Another key is another account, and a provider keeps one account's state from another.
	s := &vote.Sample{IsOwn: !witness.IsKeyedApart() && cmp.Or(witness.Model, t.asked.Model) == t.asked.Model}
	if t.isShadow() && t.isRateLimited(witness) {
		s.Failure = &vote.Failure{Cause: metrics.RateLimited, Err: errors.New("the provider is near its rate limit")}
		return s
	}
	r := t.newReading(ctx, s)
	r.witness = witness
	defer r.close()
	defer func() {
		if cause := recover(); cause != nil {
			r.fail(metrics.Unreadable, t.daemon.Recovered(cause))
		}
	}()

	deadline := time.Now().Add(t.first.Took + t.SampleTimeout)
	timer := time.AfterFunc(time.Until(deadline), func() { r.cancel(errTimedOut) })
	defer timer.Stop()
	isPortable := func() bool { return s.IsOwn || !s.HasState && (t.asked.Chained == "" || !witness.IsKeyedApart()) }
	r.onEvent = func(kind protocol.Kind) {
		if kind != protocol.Idle && time.Until(deadline) < t.SampleTimeout {
			timer.Reset(t.SampleTimeout)
		}
		if t.isShadow() || !isPortable() {
			s.Recording.Discard()
		}
	}
	if err := r.memory.Grow(callBytes); err != nil {
		r.failToRead(err)
		return s
	}
	defer r.memory.Shrink(callBytes)
	r.counters.ExtraCalls.Inc()
	r.call(t.furtherRequest(witness))
	// A stream may have begun, to keep the agent waiting. Only a stream can follow that.
	s.Fits = isPortable() && (t.firstStream == nil || r.stream != nil)
	if witness.IsKeyedApart() {
		s.Recording.Header.Del("Set-Cookie") // The agent would send it on to its own provider.
	}
	return s
}

// call sends a request, and reads what comes of it into the sample.
func (r *reading) call(request *http.Request) {
	response, err := r.send(r.ctx, request)
	if err != nil {
		r.failToRead(err)
		return
	}
	defer response.Body.Close()
	if r.witness == nil && r.isShadow() {
		// The reply is read all the same, to learn what enforcing would have done with it.
		r.sample.Recording.Discard()
		defer r.mirror(response)()
	} else if r.witness == nil && r.isStream(response) {
		r.agent.keepAlive(&protocol.Recording{Header: response.Header})
	}
	r.read(response)
}

// drainFor is how long the end of a response may trail its last event, for the connection to be used again.
const drainFor = 100 * time.Millisecond

func (r *reading) drain(response *http.Response) {
	defer time.AfterFunc(drainFor, func() { r.cancel(nil) }).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
}
