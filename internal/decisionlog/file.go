package decisionlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

type sink = io.WriteCloser

// file is a log file that begins its first record on a line of its own, whatever a crash left behind.
type file struct {
	*os.File
	regular bool // not a pipe or a device
	begun   bool
}

func openFile(path string) (sink, error) {
	if path == StandardOutput {
		return standardOutput{os.Stdout}, nil
	}
	opened, err := openWithoutWaiting(path)
	if info, statErr := os.Stat(path); errors.Is(err, syscall.ENXIO) && statErr == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return &unreadPipe{path: path}, nil
	} else if err != nil {
		return nil, fmt.Errorf("decision log: %w", err)
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, fmt.Errorf("decision log: %w", errors.Join(err, opened.Close()))
	}
	return &file{File: opened, regular: info.Mode().IsRegular()}, nil
}

// openWithoutWaiting fails with ENXIO on a named pipe that has no reader, where a plain open would wait for one.
func openWithoutWaiting(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
}

func (f *file) Write(line []byte) (int, error) {
	// Looked at now and not on opening: after a SIGHUP with no rotation, the old handle may still have been writing.
	if !f.begun && f.regular && f.mayEndMidLine() {
		if _, err := f.WriteString("\n"); err != nil {
			return 0, err
		}
	}
	f.begun = true
	return f.File.Write(line)
}

// mayEndMidLine errs toward true, as a blank line does no harm.
func (f *file) mayEndMidLine() bool {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return err != nil
	}
	readable, err := os.Open(f.Name())
	if err != nil {
		return true
	}
	defer readable.Close()
	if other, err := readable.Stat(); err != nil || !os.SameFile(info, other) {
		return true
	}
	var last [1]byte
	_, err = readable.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}

func (f *file) Close() error {
	var err error
	if f.regular && f.begun {
		err = f.Sync()
	}
	if err = errors.Join(err, f.File.Close()); err != nil {
		return fmt.Errorf("decision log: %w", err)
	}
	return nil
}

type standardOutput struct{ io.Writer }

func (standardOutput) Close() error { return nil }

// unreadPipe is a named pipe that had no reader when it was opened. Until one comes, writes fail as on a full disk.
type unreadPipe struct {
	path   string
	opened *os.File
}

func (p *unreadPipe) Write(line []byte) (n int, err error) {
	if p.opened == nil {
		if p.opened, err = openWithoutWaiting(p.path); err != nil {
			return 0, fmt.Errorf("the pipe has no reader: %w", err)
		}
	}
	return p.opened.Write(line)
}

func (p *unreadPipe) Close() error {
	if p.opened == nil {
		return nil
	}
	return p.opened.Close()
}
