package decisionlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// DefaultQueueBytes is the queue's size if Options leaves it at 0.
const DefaultQueueBytes = 16 << 20

// ErrClosed is returned for a record that comes after Close.
var ErrClosed = errors.New("decision log: closed")

// Options configure a Writer. The callbacks may be nil. They are called from any goroutine and must not block.
type Options struct {
	Path    string
	Version string // the daemon's
	// QueueBytes bounds the records that wait for the disk. A larger record gets the queue to itself.
	QueueBytes int
	// Drop loses a record that finds the queue full, where the default is to wait for room.
	Drop bool
	// OnDrop is called for each record that is lost: to Drop, or to a Close while the disk fails.
	OnDrop func()
	// OnError is called for each failed write. The write is tried again every second.
	OnError func(error)
}

// Writer appends records to a file in the background. It is safe for concurrent use.
type Writer struct {
	options Options
	room    *semaphore.Weighted
	queue   *queue
}

// Open opens the log for appending, and creates it with mode 0600 if it is missing.
func Open(options Options) (*Writer, error) {
	first, err := openFile(options.Path)
	if err != nil {
		return nil, err
	}
	return newWriter(options, first, time.Second), nil
}

func newWriter(options Options, first sink, retryAfter time.Duration) *Writer {
	if options.QueueBytes <= 0 {
		options.QueueBytes = DefaultQueueBytes
	}
	if options.OnDrop == nil {
		options.OnDrop = func() {}
	}
	if options.OnError == nil {
		options.OnError = func(error) {}
	}
	return &Writer{
		options: options,
		room:    semaphore.NewWeighted(int64(options.QueueBytes)),
		queue:   startQueue(first, retryAfter, options.OnDrop, options.OnError),
	}
}

// Reopen switches to the file that is now at the path. If that fails, the old file stays in use.
func (w *Writer) Reopen() error {
	next, err := openFile(w.options.Path)
	if err != nil {
		return err
	}
	return w.queue.switchTo(next)
}

// Close writes what is queued, then syncs and closes the file. It does not wait for a full disk to clear.
func (w *Writer) Close(ctx context.Context) error { return w.queue.close(ctx) }

// Call logs a call and its decision. An error means that the decision is not
// logged and should be withheld; a record lost to Options.Drop is no error.
// The messages are not used after it returns.
func (w *Writer) Call(ctx context.Context, req *pb.ArbitrateRequest, effective *pb.Policy, d *pb.Decision) error {
	_, err := w.log(ctx, &Record{Header: Header{Kind: KindCall}, Request: req, Policy: effective, Decisions: []*pb.Decision{d}})
	return err
}

func (w *Writer) encode(record *Record) ([]byte, error) {
	record.Format, record.Time, record.Version = Format, time.Now().UTC(), w.options.Version
	return record.encode()
}

func (w *Writer) log(ctx context.Context, record *Record) (queued bool, err error) {
	line, err := w.encode(record)
	if err != nil {
		return false, err
	}
	weight := int64(min(len(line), w.options.QueueBytes))
	if !w.room.TryAcquire(weight) {
		if w.options.Drop {
			w.options.OnDrop()
			return false, nil
		}
		if err := w.room.Acquire(ctx, weight); err != nil {
			return false, fmt.Errorf("decision log: waiting for room in the queue: %w", err)
		}
	}
	err = w.queue.push(entry{line: line, release: func() { w.room.Release(weight) }})
	return err == nil, err
}

// Stream logs one stream. It is not safe for concurrent use.
type Stream struct {
	writer   *Writer
	id       string
	sequence uint64
	owesEnd  bool
}

// NewStream starts a stream. Nothing is written before its first message.
func (w *Writer) NewStream() *Stream { return &Stream{writer: w, id: rand.Text()} }

// Message logs a message that was applied and the decisions that answered it. It must be
// called for every such message, even one with no decisions. Errors are as for Call.
func (s *Stream) Message(ctx context.Context, msg *pb.ArbitrateStreamRequest, effective *pb.Policy, ds []*pb.Decision) error {
	queued, err := s.writer.log(ctx, &Record{Header: s.next(KindMessage), Message: msg, Policy: effective, Decisions: ds})
	s.owesEnd = s.owesEnd || queued
	return err
}

// End marks the stream's end, so that a reader can free its evidence and see whether its last records were lost.
// It never waits. The mark may exceed the queue's bound, but only a stream with a record in the log or the queue gets one.
func (s *Stream) End() {
	if !s.owesEnd {
		return
	}
	s.owesEnd = false
	line, err := s.writer.encode(&Record{Header: s.next(KindEnd)})
	if err != nil {
		s.writer.options.OnError(err)
		return
	}
	// After Close the mark is left out, as it would be after a crash.
	_ = s.writer.queue.push(entry{line: line, release: func() {}})
}

func (s *Stream) next(kind Kind) Header {
	s.sequence++
	return Header{Kind: kind, Stream: s.id, Sequence: s.sequence}
}
