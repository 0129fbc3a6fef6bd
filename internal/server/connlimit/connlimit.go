// Package connlimit bounds a listener's open connections. At the bound, the connection that has been idle for longest
// is closed to make room, so that clients' pools of unused connections cannot shut a new client out.
package connlimit

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// leastIdle gives a new connection the time to send its request, and an answered one the time to take its response.
	leastIdle = time.Second
	// lookAgain is how often a connection that waits looks for one that has become idle.
	lookAgain = 100 * time.Millisecond
)

// Events are told what happens at the bound.
type Events struct {
	ClosedIdle func() // an idle connection made room
	Full       func() // a new connection has to wait, as none is idle
}

type listener struct {
	net.Listener
	events Events
	slots  chan struct{}
	open   sync.Map // of *Conn
	closed atomic.Bool
}

// Listener returns a listener that keeps at most limit connections open. Each is a *Conn.
func Listener(inner net.Listener, limit int, events Events) net.Listener {
	return &listener{Listener: inner, events: events, slots: make(chan struct{}, limit)}
}

func (l *listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if !l.awaitSlot() {
		raw.Close()
		return nil, net.ErrClosed
	}
	conn := &Conn{Conn: raw, listener: l}
	conn.touch()
	l.open.Store(conn, nil)
	return conn, nil
}

// awaitSlot returns false if the listener is closed first.
func (l *listener) awaitSlot() bool {
	reportFull := sync.OnceFunc(l.events.Full)
	for !l.closed.Load() {
		if len(l.slots) == cap(l.slots) && !l.closeLongestIdle() {
			reportFull()
		}
		select {
		case l.slots <- struct{}{}:
			return true
		case <-time.After(lookAgain):
		}
	}
	return false
}

func (l *listener) closeLongestIdle() bool {
	var longest *Conn
	earliest := time.Now().Add(-leastIdle)
	for key := range l.open.Range {
		if conn := key.(*Conn); conn.users.Load() == 0 {
			if since := *conn.lastUsed.Load(); since.Before(earliest) {
				longest, earliest = conn, since
			}
		}
	}
	if longest != nil && longest.Close() == nil {
		l.events.ClosedIdle()
	}
	return longest != nil
}

func (l *listener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

// Conn is a connection, which is idle unless Use or Track says otherwise.
type Conn struct {
	net.Conn
	listener *listener
	users    atomic.Int32
	lastUsed atomic.Pointer[time.Time]
}

func (c *Conn) touch() { c.lastUsed.Store(new(time.Now())) }

// Use marks the connection as in use until done is called. Uses may overlap.
func (c *Conn) Use() (done func()) {
	c.users.Add(1)
	return func() {
		c.touch()
		c.users.Add(-1)
	}
}

// Close frees the connection's slot. It may be called more than once.
func (c *Conn) Close() error {
	if _, wasOpen := c.listener.open.LoadAndDelete(c); wasOpen {
		defer func() { <-c.listener.slots }()
	}
	return c.Conn.Close()
}

// Track is the ConnState hook of an HTTP/1 server on such a listener.
func Track(conn net.Conn, state http.ConnState) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	switch c := conn.(*Conn); state {
	case http.StateActive:
		c.users.Store(1)
	case http.StateIdle:
		c.touch()
		c.users.Store(0)
	}
}
