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
	response, err := t.send(r.ctx, post(t.ownAddress(), t.header, [][]byte{t.raw}))
	if err != nil {
		r.failToRead(err)
		return
	}
	defer response.Body.Close()
	if t.isShadow() {
		// The reply is read all the same, to learn what enforcing would have done with it.
		s.Recording.Discard()
		defer t.mirror(response)()
	}
	r.beforeRead, r.onEvent = t.agent.flush, func(kind protocol.Kind) {
		switch {
		case r.withheldFrom >= 0:
			if s.Spoke && r.withheldEvents == 1 {
				t.agent.setPulse(r.stream.Pulse(true))
			}
		case s.Spoke || !t.offersEffect || t.workflow.Live && kind == protocol.Text || s.Words.TextCharacters > shortText:
			if !s.Spoke {
				t.agent.setPulse(protocol.Event{}) // The provider's own events get through now.
			}
			s.Spoke, r.passedSize = true, s.Size()
			t.agent.send(&s.Recording)
			return
		}
		if r.events == 1 {
			t.agent.keepAlive(&s.Recording)
		}
	}
	if r.isStream(response) {
		t.agent.keepAlive(&protocol.Recording{Header: response.Header})
	}
	r.read(response)
	t.firstStream = r.stream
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
	r.callWitness()
	// A stream may have begun, to keep the agent waiting. Only a stream can follow that.
	s.Fits = isPortable() && (t.firstStream == nil || r.stream != nil)
	if witness.IsKeyedApart() {
		s.Recording.Header.Del("Set-Cookie") // The agent would send it on to its own provider.
	}
	return s
}

func (r *reading) callWitness() {
	if err := r.memory.Grow(callBytes); err != nil {
		r.failToRead(err)
		return
	}
	defer r.memory.Shrink(callBytes)
	r.counters.ExtraCalls.Inc()
	response, err := r.send(r.ctx, r.furtherRequest(r.witness))
	if err != nil {
		r.failToRead(err)
		return
	}
	defer response.Body.Close()
	r.read(response)
}

// drainFor is how long the end of a response may trail its last event, for the connection to be used again.
const drainFor = 100 * time.Millisecond

func (r *reading) drain(response *http.Response) {
	defer time.AfterFunc(drainFor, func() { r.cancel(nil) }).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
}
