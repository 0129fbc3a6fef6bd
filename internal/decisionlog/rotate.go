package decisionlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Rotation lets the log rotate itself, for places such as a pod where nothing else can. The zero value is off.
type Rotation struct {
	Bytes int64 // the size at which a file is full; one large record can take it past that
	Keep  int   // rotated files, from PATH.1, the newest
}

// rotating is a regular file that is moved aside between two records when it is full.
type rotating struct {
	Rotation
	path    string
	current sink
	midLine bool
}

// openSink rotates only a regular file. A pipe, a device or a link, such as /dev/stdout, is not the daemon's to rename.
func openSink(path string, rotation Rotation) (sink, error) {
	opened, err := openFile(path)
	if err != nil || rotation.Bytes == 0 || path == StandardOutput {
		return opened, err
	}
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return opened, nil
	}
	return &rotating{Rotation: rotation, path: path, current: opened}, nil
}

func (r *rotating) Write(data []byte) (int, error) {
	if !r.midLine {
		if err := r.makeRoom(len(data)); err != nil {
			return 0, fmt.Errorf("rotating: %w", err)
		}
	}
	n, err := r.current.Write(data)
	if n > 0 {
		r.midLine = data[n-1] != '\n'
	}
	return n, err
}

func (r *rotating) Close() error { return r.current.Close() }

// makeRoom may be tried again after any failure. Once the file has left its path, all that remains is to open the next.
func (r *rotating) makeRoom(bytes int) error {
	if info, err := os.Stat(r.path); err == nil && r.isCurrent(info) {
		if info.Size() == 0 || info.Size()+int64(bytes) <= r.Bytes {
			return nil
		}
		if err := r.moveAside(0); err != nil {
			return err
		}
	}
	next, err := openFile(r.path)
	if err != nil {
		return err
	}
	full := r.current
	r.current = next
	return full.Close()
}

func (r *rotating) isCurrent(info fs.FileInfo) bool {
	current, ok := r.current.(*file)
	if !ok {
		return false
	}
	own, err := current.Stat()
	return err == nil && os.SameFile(info, own)
}

// moveAside gives a file the next number. It stops at a gap, so that a second try loses no more than the first.
func (r *rotating) moveAside(number int) error {
	if _, err := os.Lstat(r.numbered(number + 1)); number+1 < r.Keep && !errors.Is(err, fs.ErrNotExist) {
		if err := r.moveAside(number + 1); err != nil {
			return err
		}
	}
	return os.Rename(r.numbered(number), r.numbered(number+1))
}

func (r *rotating) numbered(number int) string {
	if number == 0 {
		return r.path
	}
	return fmt.Sprint(r.path, ".", number)
}
