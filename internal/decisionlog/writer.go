package decisionlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
)

// DefaultQueueBytes is the queue's size if Options leaves it at 0.
const DefaultQueueBytes = 8 << 20

// StandardOutput is the path that stands for standard output.
const StandardOutput = "-"

// ErrClosed is returned for a record that comes after Close, or after Drain gave up on the file.
var ErrClosed = errors.New("decision log: closed")

// Options configure a Writer. The callbacks may be nil. They are called from any goroutine and must not block.
type Options struct {
	Path     string
	Version  string // the daemon's
	Rotation Rotation
	// QueueBytes bounds the records that wait for the disk. One record of more than half this size may wait beside them.
	QueueBytes int
	// Reserve pays for the memory of such a record until it is written. Its error is returned as it is.
	Reserve func(bytes int) (release func(), err error)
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
	large   *semaphore.Weighted
	queue   *queue
}

// Open opens the log for appending, and creates it with mode 0600 if it is missing.
func Open(options Options) (*Writer, error) {
	first, err := openSink(options.Path, options.Rotation)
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
	if options.Reserve == nil {
		options.Reserve = func(int) (func(), error) { return func() {}, nil }
	}
	return &Writer{
		options: options,
		room:    semaphore.NewWeighted(int64(options.QueueBytes)),
		large:   semaphore.NewWeighted(1),
		queue:   startQueue(first, retryAfter, options.OnDrop, options.OnError),
	}
}

// Reopen switches to the file that is now at the path. If that fails, the old file stays in use.
func (w *Writer) Reopen() error {
	if w.options.Path == StandardOutput {
		return nil
	}
	next, err := openSink(w.options.Path, w.options.Rotation)
	if err != nil {
		return err
	}
	return w.queue.switchTo(next)
}

// Drain announces a shutdown. From now on, nobody waits for a file that has taken nothing for as long as patience.
func (w *Writer) Drain(patience time.Duration) { go w.queue.abandonIfStalled(patience) }

// Close writes what is queued, then syncs and closes the file. It does not wait for a full disk to clear.
func (w *Writer) Close(ctx context.Context) error { return w.queue.close(ctx) }

// Call logs a call and its decision. It fills in the record's format, kind, time and version, and does not keep it.
// An error means that the decision is not logged and should be withheld; a record lost to Options.Drop is no error.
func (w *Writer) Call(ctx context.Context, record *Record) error {
	record.Kind = KindCall
	_, err := w.log(ctx, record)
	return err
}

func (w *Writer) draft(record *Record) (*draft, error) {
	record.Format, record.Time, record.Version = Format, time.Now().UTC(), w.options.Version
	return newDraft(record)
}

func (w *Writer) log(ctx context.Context, record *Record) (queued bool, err error) {
	d, err := w.draft(record)
	if err != nil {
		return false, err
	}
	release, err := w.makeRoom(ctx, d.size)
	if err != nil && w.options.Drop {
		w.options.OnDrop()
		return false, nil
	} else if err != nil {
		return false, err
	}
	line, err := d.line()
	if err != nil {
		release()
		return false, err
	}
	err = w.queue.push(entry{line: line, release: release})
	return err == nil, err
}

var errQueueFull = errors.New("decision log: the queue is full")

// makeRoom lets large records pass one at a time beside the queue, so that one of them does not hold up all the small ones.
func (w *Writer) makeRoom(ctx context.Context, size int) (release func(), err error) {
	if size <= w.options.QueueBytes/2 {
		return w.acquire(ctx, w.room, int64(size))
	}
	leave, err := w.acquire(ctx, w.large, 1)
	if err != nil {
		return nil, err
	}
	free, err := w.options.Reserve(size)
	if err != nil {
		leave()
		return nil, err
	}
	return func() {
		free()
		leave()
	}, nil
}

func (w *Writer) acquire(ctx context.Context, room *semaphore.Weighted, weight int64) (release func(), err error) {
	release = func() { room.Release(weight) }
	if room.TryAcquire(weight) {
		return release, nil
	}
	if w.options.Drop {
		return nil, errQueueFull
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.queue.abandoned, func() { cancel(ErrClosed) })()
	if room.Acquire(ctx, weight) != nil {
		return nil, fmt.Errorf("decision log: waiting for room in the queue: %w", context.Cause(ctx))
	}
	return release, nil
}

// Stream logs one stream. It is not safe for concurrent use.
type Stream struct {
	writer   *Writer
	id       string
	sequence uint64
	owesEnd  bool
	failure  error
}

// NewStream starts a stream. Nothing is written before its first message.
func (w *Writer) NewStream() *Stream { return &Stream{writer: w, id: rand.Text()} }

// Message logs a message that was applied and the decisions that answered it. It must be
// called for every such message, even one with no decisions. Errors are as for Call, and are final.
func (s *Stream) Message(ctx context.Context, record *Record) error {
	if s.failure != nil {
		return s.failure
	}
	queued, err := s.writer.log(ctx, s.next(KindMessage, record))
	s.owesEnd = s.owesEnd || queued
	if s.failure = err; err != nil {
		// The answer is withheld and the stream ends, so nobody acted on this message. It leaves no gap.
		s.sequence--
	}
	return err
}

// End marks the stream's end, so that a reader can free its evidence and see whether its last records were lost.
// It never waits. The mark may exceed the queue's bound, but only a stream with a record in the log or the queue gets one.
func (s *Stream) End() {
	if !s.owesEnd {
		return
	}
	s.owesEnd = false
	var line []byte
	d, err := s.writer.draft(s.next(KindEnd, &Record{}))
	if err == nil {
		line, err = d.line()
	}
	if err != nil {
		s.writer.options.OnError(err)
		return
	}
	// After Close the mark is left out, as it would be after a crash.
	_ = s.writer.queue.push(entry{line: line, release: func() {}})
}

func (s *Stream) next(kind Kind, record *Record) *Record {
	s.sequence++
	record.Kind, record.Stream, record.Sequence = kind, s.id, s.sequence
	return record
}
