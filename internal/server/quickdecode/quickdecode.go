// Package quickdecode is a short cut past proto.Unmarshal for what makes up most of a call: its branches' ids, inputs,
// histories and ledgers. It takes a handful of allocations where the library makes one for every string and message.
//
// The daemon must serve 0.85 of an empty server's calls. By `make bench BENCHFLAGS="--only cpu"` it serves about 1.0
// with this package, 0.8 with a short cut that reuses no memory, and 0.79 with proto.Unmarshal alone.
//
// Every field that is not named here goes to proto.Unmarshal, so a field that is added to the contract needs no line.
// Nothing is refused here either: a request that is out of the ordinary is declined, and left to the library whole.
package quickdecode

import (
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/slab"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// largestSpare bounds the memory that a decoder keeps between requests.
const largestSpare = 32 << 10

var spare = sync.Pool{New: func() any { return &decoder{} }}

// Request returns what proto.Unmarshal would, or nil if it declines. The result does not refer to data.
//
// Calling release, once, gives up the request's messages and lists for the next request to use. Its strings
// stay valid, but they are parts of one copy, so keeping any keeps all. That suits a call, and not a stream.
func Request(data []byte) (req *pb.ArbitrateRequest, release func()) {
	d := spare.Get().(*decoder)
	req = &pb.ArbitrateRequest{}
	if d.request(string(data), req); d.declined {
		return nil, nil
	}
	if len(data) > largestSpare {
		return req, func() {}
	}
	return req, func() {
		d.recycle()
		spare.Put(d)
	}
}

// A tag is a field's number times eight, plus one of these.
const (
	number    = 0
	delimited = 2
)

// fields walks through one message.
type fields struct {
	*decoder
	rest    string
	from    string // the current field and the rest
	tag     byte
	number  uint64
	content string
}

func (d *decoder) fields(message string) fields { return fields{decoder: d, rest: message} }

func (f *fields) next() bool {
	if f.rest == "" || f.declined {
		return false
	}
	if f.from, f.tag = f.rest, f.rest[0]; f.tag >= 0x80 || f.tag&7 != number && f.tag&7 != delimited {
		f.declined = true // Fields below 16 have a tag of one byte.
		return false
	}
	f.number, f.rest = f.varint(f.rest[1:])
	if f.tag&7 == delimited {
		if f.number > uint64(len(f.rest)) {
			f.declined = true
			return false
		}
		f.content, f.rest = f.rest[:f.number], f.rest[f.number:]
	}
	return true
}

// varint reads at most 63 bits, which leaves out only negative numbers and sequences beyond any clock.
func (d *decoder) varint(data string) (value uint64, rest string) {
	for i := range min(len(data), 9) {
		value |= uint64(data[i]&0x7f) << (7 * i)
		if data[i] < 0x80 {
			return value, data[i+1:]
		}
	}
	d.declined = true
	return 0, ""
}

func (f *fields) text() string {
	if !utf8.ValidString(f.content) {
		f.declined = true
	}
	return f.content
}

// viaLibrary merges the current field into its message.
func (f *fields) viaLibrary(m proto.Message) {
	viaLibrary(f.decoder, f.from[:len(f.from)-len(f.rest)], m)
}

func viaLibrary[M proto.Message](d *decoder, data string, m M) {
	if (proto.UnmarshalOptions{Merge: true}).Unmarshal([]byte(data), m) != nil {
		d.declined = true
	}
}

// blocks hands out messages and lists of them.
type blocks[T any] struct {
	messages slab.Slab[T]
	pointers slab.Slab[*T]
}

func (b *blocks[T]) recycle() { b.messages, b.pointers = b.messages.Recycled(), b.pointers.Recycled() }

// single decodes a field that holds one message.
func single[T any](f *fields, from *blocks[T], into **T, decode func(*decoder, string, *T)) {
	if *into != nil {
		f.declined = true
	}
	*into = from.messages.One()
	decode(f.decoder, f.content, *into)
}

// list decodes the current field and those with the same tag that follow it, as encoders keep a list together.
func list[T any](f *fields, from *blocks[T], into *[]*T, decode func(*decoder, string, *T)) {
	if *into != nil {
		f.declined = true
	}
	n := 1
	for ahead := *f; ahead.rest != "" && ahead.rest[0] == f.tag && ahead.next(); {
		n++
	}
	if f.declined {
		return
	}
	messages, pointers := from.messages.Take(n), from.pointers.Take(n)
	for i := range n {
		if i > 0 && !f.next() {
			return
		}
		pointers[i] = &messages[i]
		decode(f.decoder, f.content, pointers[i])
	}
	*into = pointers
}
