package gateway

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
)

// answer is what the agent gets. It ignores failed writes: an agent that has left cancels the turn's context.
//
// A stream's events are written anew from what the gateway has read, so no SDK can find in it an event that the
// gateway did not see.
type answer struct {
	w        timedWriter
	interval time.Duration

	// mu guards the rest, and w, for as long as the keep-alive timer runs.
	mu               sync.Mutex
	timer            *time.Timer
	begun, unflushed bool
	sentSinceTick    bool
}

// keepAlive sends a comment whenever the stream has been silent for an interval, until stopKeepAlive.
func (a *answer) keepAlive(header http.Header) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timer = time.AfterFunc(a.interval, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.timer == nil {
			return
		}
		if !a.sentSinceTick {
			a.begin(header)
			_, _ = a.w.Write([]byte(": keep-alive\n\n"))
			_ = a.w.FlushError()
		}
		a.sentSinceTick = false
		a.timer.Reset(a.interval)
	})
}

// stopKeepAlive reports whether the stream has begun, which nothing but the caller can change afterwards.
func (a *answer) stopKeepAlive() (begun bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
	return a.begun
}

func (a *answer) begin(header http.Header) {
	if !a.begun {
		a.begun = true
		copyHeaders(a.w.Header(), header)
		a.w.WriteHeader(http.StatusOK)
	}
}

// send writes events, after the headers if they are the first.
func (a *answer) send(header http.Header, events ...protocol.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.begin(header)
	if !a.unflushed {
		a.w.extend()
	}
	for _, event := range events {
		var message sse.Message
		if event.Name != "" {
			message.Type, _ = sse.NewType(event.Name) // It was read from one line.
		}
		if event.ID != "" {
			message.ID, _ = sse.NewID(event.ID)
		}
		message.AppendData(event.Data)
		_, _ = message.WriteTo(a.w.ResponseWriter)
	}
	a.unflushed, a.sentSinceTick = true, true
}

func (a *answer) flush() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unflushed {
		a.unflushed = false
		_ = a.w.FlushError()
	}
}

// whole writes a response that is not a stream.
func (a *answer) whole(status int, header http.Header, body []byte) {
	copyHeaders(a.w.Header(), header)
	a.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	a.w.WriteHeader(status)
	_, _ = a.w.Write(body)
}

// relay hands on a sample as it came, or what is left of it.
func (a *answer) relay(s *sample) {
	if a.stopKeepAlive(); s.stream != nil {
		a.send(s.header, s.events...)
	} else {
		a.whole(s.status, s.header, s.body)
	}
}

// fail writes an error: as a response or, if the stream has begun, as its last event.
func (a *answer) fail(speaking protocol.Protocol, p *problem) {
	if a.stopKeepAlive() {
		a.send(nil, speaking.ErrorEvent(p.Problem))
		return
	}
	header := http.Header{"Content-Type": {"application/json"}, "X-Content-Type-Options": {"nosniff"}}
	if p.retryAfter != "" {
		header.Set("Retry-After", p.retryAfter)
	}
	if p.Code == codeHeld {
		header.Set("X-Should-Retry", "false")
	}
	a.whole(p.status, header, speaking.ErrorBody(p.Problem))
}

// label sets one of the gateway's own headers or, if the stream has begun, a trailer.
func (a *answer) label(name, value string) {
	if a.stopKeepAlive() {
		name = http.TrailerPrefix + name
	}
	a.w.Header().Set(name, value)
}

func (a *answer) close() {
	a.stopKeepAlive()
	a.w.extend()
}

// timedWriter gives the agent a time to take each write in. A limit on the whole response would cut off a long reply.
type timedWriter struct {
	http.ResponseWriter
	timeout time.Duration
}

func (w timedWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.timeout))
}

func (w timedWriter) Write(data []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(data)
}

// FlushError is what http.ResponseController looks for.
func (w timedWriter) FlushError() error {
	w.extend()
	return http.NewResponseController(w.ResponseWriter).Flush()
}
