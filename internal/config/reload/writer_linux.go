package reload

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"runtime"
	"syscall"
)

// writer follows whoever writes a file. It uses inotify, which unlike a lease also works on another user's file.
type writer struct {
	path   string
	events int // If the system has none to spare this is -1, and no writer is seen.
	isOpen bool
}

func newWriter(path string) *writer {
	events, _ := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	w := &writer{path: path, events: events}
	runtime.AddCleanup(w, func(events int) { syscall.Close(events) }, events)
	return w
}

// isAtWork reports whether the file has been written to since the first call, and not closed or replaced after that.
func (w *writer) isAtWork() bool {
	// The folder tells of a file that is made anew, and the file of writes behind a symbolic link or a mount.
	for _, path := range []string{filepath.Dir(w.path), w.path} {
		_, _ = syscall.InotifyAddWatch(w.events, path, syscall.IN_MODIFY|syscall.IN_CLOSE_WRITE|syscall.IN_MOVED_TO)
	}
	for buffer := make([]byte, 4096); ; {
		n, err := syscall.Read(w.events, buffer)
		if err != nil {
			return w.isOpen
		}
		for events := bytes.NewBuffer(buffer[:n]); events.Len() > 0; {
			var event syscall.InotifyEvent
			_ = binary.Read(events, binary.NativeEndian, &event) // A read gives whole events.
			if name := string(bytes.TrimRight(events.Next(int(event.Len)), "\x00")); name == "" || name == filepath.Base(w.path) {
				w.isOpen = event.Mask == syscall.IN_MODIFY
			}
		}
	}
}
