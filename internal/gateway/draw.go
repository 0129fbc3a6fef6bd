package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

// drainFor is how long the end of a response may trail its last event, for the connection to be used again.
const drainFor = 100 * time.Millisecond

// draw calls a model and reads its reply. If listener is not nil, a stream's text goes to it as it arrives.
func (t *turn) draw(ctx context.Context, s *sample, listener *answer) {
	start := time.Now()
	defer func() { s.took = time.Since(start) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := t.memory.grow(callBytes); err != nil {
		s.failToRead(ctx, err)
		return
	}
	defer t.memory.shrink(callBytes)

	response, err := t.send(ctx, s.witness)
	if err != nil {
		s.failToRead(ctx, err)
		return
	}
	defer response.Body.Close()
	t.memory.promote()
	t.read(ctx, s, response, listener)
	if s.stream != nil && s.failure == nil {
		defer time.AfterFunc(drainFor, cancel).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	}
}

// staleRetries is how often a further sample may meet a connection that the server has closed.
const staleRetries = 2

// send makes the agent's own call if witness is nil. Whether to repeat that call is for the agent to decide.
//
// A further sample is sent again if a connection from the pool fails it. llama.cpp closes the connection after each
// stream without notice, which is just when the further samples are sent.
func (t *turn) send(ctx context.Context, witness *config.Witness) (*http.Response, error) {
	if witness == nil {
		return t.transport.RoundTrip(t.firstRequest(ctx))
	}
	for retries := 0; ; retries++ {
		var reused atomic.Bool
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { reused.Store(c.Reused) }})
		response, err := t.transport.RoundTrip(t.furtherRequest(traced, witness))
		if err == nil || !reused.Load() || ctx.Err() != nil || retries == staleRetries {
			return response, err
		}
	}
}

func (t *turn) read(ctx context.Context, s *sample, response *http.Response, listener *answer) {
	s.status, s.header, s.failure = response.StatusCode, response.Header, statusFailure(response.StatusCode)
	mediaType := strings.ToLower(s.header.Get("Content-Type"))
	switch {
	case s.failure == nil && isPacked(s.header):
		s.fail(metrics.Unreadable, fmt.Errorf("it is packed as %.20q, which was not asked for", s.header.Get("Content-Encoding")))
	case s.failure == nil && (strings.Contains(mediaType, "event-stream") || t.body.IsTrue("stream") && !strings.Contains(mediaType, "json")):
		t.readStream(ctx, s, response.Body, listener)
	default:
		t.readBody(ctx, s, response)
	}
}

func (t *turn) readBody(ctx context.Context, s *sample, response *http.Response) {
	body, err := t.memory.readAll(response.Body, response.ContentLength, t.ReplyBytes)
	if err != nil {
		s.failToRead(ctx, err)
		return
	}
	if s.body = body; s.failure != nil {
		return
	}
	footprint := protocol.Footprint(body)
	if err := t.memory.grow(footprint); err != nil {
		s.failToRead(ctx, err)
		return
	}
	if s.reply, err = t.protocol.Reply(body); err != nil {
		s.fail(metrics.Unreadable, err)
	}
}

// errInStream marks a stream whose last event is the provider's own error.
var errInStream = errors.New("the stream ended with an error")

// largeEvent is the size above which the decoding of an event is charged to the memory budget.
const largeEvent = 16 << 10

func (t *turn) readStream(ctx context.Context, s *sample, body io.Reader, listener *answer) {
	s.stream = t.protocol.NewStream()
	source := &meter{source: body, account: t.memory, limit: t.ReplyBytes, beforeRead: func() {}}
	if listener != nil {
		source.beforeRead = listener.flush
		listener.keepAlive(s.header)
	}
	withheldFrom := -1
	// The added lines end a last event that lacks its own. One that was cut short is then no valid JSON.
	ended := io.MultiReader(source, strings.NewReader("\n\n"))
	for read, err := range sse.Read(ended, &sse.ReadConfig{MaxEventSize: 2 * t.ReplyBytes}) {
		if err == nil && len(read.Data) > largeEvent {
			err = t.memory.grow(protocol.Footprint([]byte(read.Data)))
		}
		if err != nil {
			s.failToRead(ctx, err)
			return
		}
		if read.Data == "" {
			continue
		}
		event := protocol.Event{Name: read.Type, ID: read.LastEventID, Data: read.Data}
		kind, err := s.stream.Add(event)
		if err != nil {
			s.fail(metrics.Unreadable, err)
			return
		}
		if kind >= protocol.Withheld && withheldFrom < 0 {
			withheldFrom = len(s.events)
		}
		if kind == protocol.Failure {
			s.events = append(s.events[:withheldFrom], event)
			s.fail(metrics.ServerError, errInStream)
			return
		}
		s.events = append(s.events, event)
		if listener != nil && withheldFrom < 0 && (s.spoke || kind == protocol.Text) {
			listener.send(s.header, s.events...)
			if s.events, s.spoke = s.events[:0], true; kind == protocol.Text {
				source.giveBack(len("event: \ndata: \n\n") + len(event.Name) + len(event.Data))
			}
		}
		if kind == protocol.Last {
			break
		}
	}
	var err error
	if s.reply, err = s.stream.Reply(); errors.Is(err, protocol.ErrEndedEarly) {
		s.fail(metrics.Unreachable, err)
	} else if err != nil {
		s.fail(metrics.Unreadable, err)
	}
}
