package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/protocol"
	"github.com/merge-arbiter/arbiterd/internal/gateway/vote"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
)

var (
	// These mark the provider's own error under the status 200.
	errInReply  = errors.New("the reply is an error, or is empty")
	errInStream = errors.New("the stream ended with an error")
)

// reading is one call to a model, while its reply is read into a sample.
type reading struct {
	*turn
	ctx     context.Context
	cancel  context.CancelCauseFunc
	start   time.Time
	sample  *vote.Sample
	witness *config.Witness // nil for the agent's own call

	// The rest is for a stream.
	stream protocol.Stream
	source io.Reader
	// onEvent runs after each event is recorded, and beforeRead whenever all that has arrived has been read.
	onEvent    func(protocol.Kind)
	beforeRead func()
	// withheldFrom is the recording's length before the first event that must wait for the verdict, or else -1.
	withheldFrom int
	events       int
	// isPulsing is true once a stream that has begun is kept alive with events of the gateway's.
	isPulsing bool
	// passedSize is the sample's size when the agent last got all of it. That part is free of the limit on a reply.
	passedSize int
	// unparsed counts the bytes since the last event, and charged what the account has paid for the stream.
	unparsed, charged int
}

func (t *turn) newReading(ctx context.Context, s *vote.Sample) *reading {
	r := &reading{turn: t, start: time.Now(), sample: s, withheldFrom: -1, beforeRead: func() {}}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	return r
}

func (r *reading) close() {
	r.sample.Took = time.Since(r.start)
	// A call that was cancelled has not failed.
	if cause := context.Cause(r.ctx); cause == nil || errors.Is(cause, errTimedOut) {
		r.countFailure(r.witness, r.sample.Failure)
	}
	r.cancel(nil)
}

func (r *reading) fail(cause metrics.UpstreamCause, err error) {
	r.sample.Failure = &vote.Failure{Cause: cause, Err: err}
}

// failToRead records a transfer that broke off, or that the gateway had no room for.
func (r *reading) failToRead(err error) {
	switch {
	case errors.Is(err, memory.ErrTooLong):
		r.fail(metrics.TooLong, errors.New("the reply is longer than --gateway-reply-bytes"))
	case noMemory(err) != nil:
		r.fail(metrics.TooLong, err)
	case errors.Is(context.Cause(r.ctx), errTimedOut):
		r.fail(metrics.TimedOut, errTimedOut)
	default:
		r.fail(metrics.Unreachable, err)
	}
}

// statusFailure returns nil for a status that comes with a reply.
func statusFailure(status int) *vote.Failure {
	failure := &vote.Failure{Cause: metrics.ServerError, Err: fmt.Errorf("the status is %d", status)}
	switch {
	case status < http.StatusMultipleChoices:
		return nil
	case status < http.StatusBadRequest:
		failure.Cause, failure.Err = metrics.Redirected, fmt.Errorf("%w, and the gateway follows no redirect", failure.Err)
	case status == http.StatusTooManyRequests:
		failure.Cause = metrics.RateLimited
	case status < http.StatusInternalServerError:
		failure.Cause = metrics.ClientError
	}
	return failure
}

func (r *reading) isStream(response *http.Response) bool {
	mediaType := strings.ToLower(response.Header.Get("Content-Type"))
	return response.StatusCode < http.StatusMultipleChoices && !isPacked(response.Header) &&
		(strings.Contains(mediaType, "event-stream") || r.asked.Streamed && !strings.Contains(mediaType, "json"))
}

func (r *reading) read(response *http.Response) {
	s := r.sample
	r.memory.promote()
	s.Recording.Status, s.Recording.Header = response.StatusCode, response.Header
	if !r.isStream(response) {
		r.readBody(response)
	} else if r.readStream(response.Body); s.Failure == nil && (r.witness != nil || !r.isShadow()) {
		r.drain(response)
	}
	if s.Failure == nil && s.Failed {
		r.fail(metrics.ServerError, errInReply)
	}
	if s.Failure != nil && s.Recording.Body != nil {
		s.Failure.Complaint = protocol.ReadComplaint(response.StatusCode, response.Header, s.Recording.Body)
	}
	if s.Failure != nil && s.Failure.IsRateLimit { // It may have come under the status 200.
		s.Failure.Cause = metrics.RateLimited
		r.rateLimits.pause(response)
	}
	if s.Flaw == "" && s.Usage.Reaches(r.asked.SilentLimit) {
		s.Flaw = "it used all the tokens that the request allows"
	}
}

func (r *reading) readBody(response *http.Response) {
	body, err := memory.ReadAll(r.memory, response.Body, response.ContentLength, r.ReplyBytes)
	switch {
	case err != nil:
		r.failToRead(err)
	case response.StatusCode >= http.StatusMultipleChoices:
		r.sample.Failure, r.sample.Recording.Body = statusFailure(response.StatusCode), body
	case isPacked(response.Header):
		r.fail(metrics.Unreadable, fmt.Errorf("it is packed as %.20q, which was not asked for", response.Header.Get("Content-Encoding")))
	default:
		if err := r.memory.Grow(protocol.Footprint(body)); err != nil {
			r.failToRead(err)
		} else if err := r.protocol.Read(body, &r.sample.Reply); err != nil {
			r.failToParse(err)
		}
	}
}

// largeEvent is the size above which the decoding of an event is charged to the memory budget.
const largeEvent = 16 << 10

func (r *reading) readStream(body io.Reader) {
	recording := &r.sample.Recording
	r.stream, r.source, recording.ID = r.protocol.NewStream(&r.sample.Reply), body, strconv.FormatUint(rand.Uint64(), 36)
	// The added lines end a last event that lacks its own. One that was cut short is then no valid JSON.
	ended := io.MultiReader(readerFunc(r.readMore), strings.NewReader("\n\n"))
	for read, err := range sse.Read(ended, &sse.ReadConfig{MaxEventSize: 2*r.ReplyBytes + largeEvent}) {
		if r.unparsed = 0; err == nil && len(read.Data) > largeEvent {
			err = r.charge(protocol.Footprint([]byte(read.Data)))
		}
		if err != nil {
			r.failToRead(err)
			return
		}
		if read.Data != "" && !r.add(protocol.Event{Name: read.Type, ID: read.LastEventID, Data: read.Data}) {
			break
		}
	}
	if r.sample.Failure != nil {
		return
	}
	// The calls are about to be written anew, which takes a few copies of them.
	if err := r.charge(2 * r.sample.Unrecorded); err != nil {
		r.failToRead(err)
	} else if err := r.stream.End(); err != nil {
		r.failToParse(err)
	}
}

// failToParse tells a reply that broke off, which another try may mend, from one that cannot be read.
func (r *reading) failToParse(err error) {
	if errors.Is(err, protocol.ErrEndedEarly) {
		r.fail(metrics.Unreachable, err)
	} else {
		r.fail(metrics.Unreadable, err)
	}
}

// add takes an event, and reports whether more are to be read.
func (r *reading) add(event protocol.Event) bool {
	recording := &r.sample.Recording
	before := recording.Len()
	kind, err := r.stream.Add(event)
	if err != nil {
		r.failToParse(err)
		return false
	}
	if r.events++; kind >= protocol.Withheld && r.withheldFrom < 0 {
		r.withheldFrom = before
	}
	if kind == protocol.Failure {
		recording.Truncate(r.withheldFrom)
		recording.Add(event)
		r.fail(metrics.ServerError, errInStream)
		r.sample.Failure.Complaint = protocol.ReadComplaint(recording.Status, nil, []byte(event.Data))
		return false
	}
	if r.events == 1 && (r.offersEffect || r.withheldFrom >= 0) {
		recording.Pulse = r.stream.Pulse(false)
	}
	r.onEvent(kind)
	return kind != protocol.Last
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }

func (r *reading) readMore(buffer []byte) (int, error) {
	r.beforeRead()
	if err := r.charge(2 * r.unparsed); err != nil {
		return 0, err
	}
	n, err := r.source.Read(buffer)
	r.unparsed += n
	return n, err
}

// charge checks the limit on a reply, and has the account cover what the stream holds and a passing need beside that.
func (r *reading) charge(passing int) error {
	size := r.sample.Size()
	if size-r.passedSize > r.ReplyBytes || r.unparsed > r.ReplyBytes {
		return memory.ErrTooLong
	}
	// A buffer that grows may have up to twice the room that it uses.
	if more := 2*size + passing - r.charged; more > 0 {
		if err := r.memory.Grow(more); err != nil {
			return err
		}
		r.charged += more
	}
	return nil
}
