package gateway

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/input/enum"
)

// answer is what the agent gets. It ignores failed writes: an agent that has left cancels the turn's context.
type answer struct {
	w        timedWriter
	interval time.Duration
	// isMirrored is true once the agent gets the provider's response as it comes, and so nothing else.
	isMirrored bool
	// isBroken is true if that response broke off, which the agent must not take for its end.
	isBroken bool
	// holdID is empty unless the answer comes of a hold.
	holdID string

	// mu guards the rest, and w, for as long as the keep-alive timer runs.
	mu                             sync.Mutex
	timer                          *time.Timer
	begun, unflushed, sentThisTick bool
	// These are what a keep-alive sends: the headers and the opening event once, and the pulse each time after that.
	header  http.Header
	opening []byte
	pulse   protocol.Event
	opened  bool
	// The agent has the first sent bytes of the recording with this id.
	sentID string
	sent   int
}

// keepAlive keeps the agent waiting for a stream, of which the recording may have only the headers yet.
// It sends nothing that would keep another reply from taking that stream's place.
func (a *answer) keepAlive(stream *protocol.Recording) {
	if a.isMirrored {
		return
	}
	var opening bytes.Buffer
	_ = stream.Copy(&opening, 0, stream.Opening) // An opening that cannot be read is left out.
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.header, a.opening, a.pulse = stream.Header, opening.Bytes(), stream.Pulse; a.timer == nil {
		a.timer = time.AfterFunc(a.interval, a.tick)
	}
}

func (a *answer) setPulse(pulse protocol.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pulse = pulse
}

// tick sends a comment for the proxies on the way, and an event for the clients that time out on events alone.
func (a *answer) tick() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer == nil {
		return
	}
	if !a.sentThisTick {
		wire := []byte(": keep-alive\n\n")
		if !a.opened && len(a.opening) > 0 {
			wire, a.opened = append(wire, a.opening...), true
		} else if a.pulse.Data != "" {
			wire = a.pulse.AppendTo(wire)
		}
		a.begin(a.header)
		_, _ = a.w.Write(wire)
		_ = a.w.FlushError()
	}
	a.sentThisTick = false
	a.timer.Reset(a.interval)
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
		a.w.Header().Set("Content-Type", "text/event-stream") // for a reply that has no headers of its own
		copyHeaders(a.w.Header(), header)
		a.w.WriteHeader(http.StatusOK)
	}
}

// canTake reports whether a reply can still be handed on. It cannot if the agent has the start of another.
func (a *answer) canTake(reply *vote.Reply) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.begun || reply.Body == nil && (a.sentID == "" || a.sentID == reply.ID)
}

// send writes what the agent lacks of a stream so far.
func (a *answer) send(stream *protocol.Recording) {
	if a.isMirrored {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	from := 0
	if a.sentID != "" && a.sentID == stream.ID {
		from = a.sent
	} else if a.opened {
		from = stream.Opening
	}
	if a.begin(stream.Header); !a.unflushed {
		a.w.extend()
	}
	_ = stream.Copy(a.w.ResponseWriter, from, stream.Len())
	a.sentID, a.sent = stream.ID, stream.Len()
	a.opened, a.unflushed, a.sentThisTick = true, true, true
	a.pulse = protocol.Event{} // The provider's own events get through now.
}

func (a *answer) flush() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unflushed {
		a.unflushed = false
		_ = a.w.FlushError()
	}
}

// give ends the answer with an outcome's reply, or what is left of it, or else with its problem.
func (a *answer) give(speaking protocol.Protocol, outcome vote.Outcome) {
	if a.isMirrored {
		return
	}
	begun := a.stopKeepAlive()
	a.label(outcome, begun)
	switch reply := outcome.Reply; {
	case reply != nil && reply.Body == nil:
		a.send(&reply.Recording)
	case reply != nil:
		a.whole(cmp.Or(reply.Status, http.StatusOK), reply.Header, reply.Body)
	case begun:
		_, _ = a.w.Write(speaking.ErrorEvent(outcome.Problem).AppendTo(nil))
	default:
		a.whole(outcome.Problem.Status, outcome.Problem.Header(), speaking.ErrorBody(outcome.Problem))
	}
}

// label sets the gateway's own headers or, if the stream has begun, its trailers.
func (a *answer) label(outcome vote.Outcome, begun bool) {
	set := func(name, value string) {
		if begun {
			name = http.TrailerPrefix + name
		}
		a.w.Header().Set(name, value)
	}
	if decision := outcome.Decision; decision != nil {
		set(VerdictHeader, enum.Name(decision.Verdict))
		set(DecisionIDHeader, decision.DecisionId)
	}
	if outcome.Branches > 0 {
		set(BranchesHeader, strconv.Itoa(outcome.Branches))
		set(TokensHeader, strconv.FormatUint(outcome.Tokens, 10))
	}
	if a.holdID != "" {
		set(HoldIDHeader, a.holdID)
	}
	if outcome.Hold != nil {
		set(HeldHeader, string(outcome.Hold.Reason))
	}
}

// whole writes a response that is not a stream.
func (a *answer) whole(status int, header http.Header, body []byte) {
	a.w.Header().Set("Content-Type", "application/json") // for a reply that has no headers of its own
	copyHeaders(a.w.Header(), header)
	a.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	a.w.WriteHeader(status)
	_, _ = a.w.Write(body)
}

func (a *answer) close() {
	a.stopKeepAlive()
	if a.w.extend(); a.isBroken {
		panic(http.ErrAbortHandler)
	}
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
