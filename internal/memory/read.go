package memory

import (
	"errors"
	"io"
)

// ErrTooLong means that a body goes on past its limit.
var ErrTooLong = errors.New("it is past the limit on its length")

// Account pays for memory. A *Lease is one.
type Account interface {
	Grow(bytes int) error
	Shrink(bytes int)
}

const (
	// firstKnownBytes is the most that is set aside on the word of a sender, before any of its body has arrived.
	firstKnownBytes = 128 << 10
	// firstUnknownBytes is where the buffer for a body of unknown size starts.
	firstUnknownBytes = 4 << 10
)

// ReadAll reads a body of at most limit bytes. Its size is what the sender announced, or -1 if that is unknown.
// The account pays as the bytes arrive, so a sender gains little by announcing more than it sends.
//
// ReadAll returns what it has read even with an error, and the account holds the result's capacity either way.
// An error is ErrTooLong, the account's or the source's.
func ReadAll(account Account, source io.Reader, size int64, limit int) ([]byte, error) {
	if size > int64(limit) {
		return nil, ErrTooLong
	}
	next := firstUnknownBytes
	if size >= 0 {
		limit, next = int(size), firstKnownBytes
	}
	var data []byte
	for {
		if len(data) == cap(data) {
			// One byte to spare shows whether the body goes on past the limit.
			if next >= limit {
				next = limit + 1
			}
			if err := account.Grow(next); err != nil {
				return data, err
			}
			account.Shrink(cap(data))
			data, next = append(make([]byte, 0, next), data...), 4*next
		}
		n, err := source.Read(data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case len(data) > limit:
			return data, ErrTooLong
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return data, err
		}
	}
}
