package protocol

import (
	"bytes"
	"compress/flate"
	"io"
	"net/http"
	"slices"
	"sync"
)

// Recording is a reply as the agent is to get it: a body, or a stream's events as they go over the wire.
// It can be stored as JSON, and handed on later.
type Recording struct {
	// Status and Header are the provider's. They are not stored, since a header may hold a cookie.
	Status int         `json:"-"`
	Header http.Header `json:"-"`

	// Body is nil for a stream.
	Body []byte `json:"body,omitzero"`

	// ID tells one stream from another, so that an agent which has the start of one can get the rest.
	ID string `json:"id,omitempty"`
	// Packed is the start of the stream, in compressed blocks, and Tail is the rest. An event takes some fifty times the
	// room of the token in it, so long reasoning would otherwise take tens of megabytes.
	Packed [][]byte `json:"packed,omitempty"`
	Tail   []byte   `json:"tail,omitempty"`
	// Opening is the length of the first event, if that is one which must come before any other, and only once.
	Opening int `json:"opening,omitempty"`
	// Pulse keeps a client waiting for the stream. See [Stream].
	Pulse Event `json:"pulse,omitzero"`

	packedBytes int
	discarded   bool
}

// blockBytes is the length of each packed block when it is unpacked.
const blockBytes = 32 << 10

// packers are shared because each takes about a megabyte.
var packers = sync.Pool{New: func() any {
	packer, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	return packer
}}

// Add appends events.
func (r *Recording) Add(events ...Event) {
	if r.discarded {
		return
	}
	for _, event := range events {
		isFirst := r.Len() == 0
		if cap(r.Tail)-len(r.Tail) < len(event.Data)+len(event.Name)+len("event: \ndata: \n\n") {
			r.Tail = slices.Grow(r.Tail, max(len(r.Tail), 4<<10)) // append would grow in many small steps.
		}
		if r.Tail = event.AppendTo(r.Tail); isFirst && event.Opens {
			r.Opening = len(r.Tail)
		}
	}
	r.pack()
}

func (r *Recording) pack() {
	if len(r.Tail) < blockBytes {
		return
	}
	packer := packers.Get().(*flate.Writer)
	defer packers.Put(packer)
	for ; len(r.Tail) >= blockBytes; r.Tail = r.Tail[blockBytes:] {
		var block bytes.Buffer
		packer.Reset(&block)
		_, _ = packer.Write(r.Tail[:blockBytes]) // A buffer takes all that it is given.
		_ = packer.Close()
		r.Packed, r.packedBytes = append(r.Packed, block.Bytes()), r.packedBytes+block.Cap()
	}
	r.Tail = bytes.Clone(r.Tail)
}

// Len returns the length of the stream.
func (r *Recording) Len() int { return len(r.Packed)*blockBytes + len(r.Tail) }

// Discard forgets a stream that no agent will get, and any events that are added later.
func (r *Recording) Discard() { r.Packed, r.Tail, r.packedBytes, r.discarded = nil, nil, 0, true }

// Copy writes the part of the stream between two offsets.
func (r *Recording) Copy(to io.Writer, from, until int) error {
	for until = min(until, r.Len()); from < until; {
		index, block := min(from/blockBytes, len(r.Packed)), r.Tail
		if index < len(r.Packed) {
			block = make([]byte, blockBytes)
			if _, err := io.ReadFull(flate.NewReader(bytes.NewReader(r.Packed[index])), block); err != nil {
				return err
			}
		}
		start := index * blockBytes
		n, err := to.Write(block[from-start : min(until-start, len(block))])
		if from += n; err != nil {
			return err
		}
	}
	return nil
}

// Truncate drops the stream from an offset on.
func (r *Recording) Truncate(length int) {
	whole := min(length/blockBytes, len(r.Packed))
	var tail bytes.Buffer
	_ = r.Copy(&tail, whole*blockBytes, length) // It reads what this process has packed.
	r.Packed, r.Tail = r.Packed[:whole], tail.Bytes()
}
