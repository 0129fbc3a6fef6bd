package decisionlog

import (
	"errors"
	"fmt"
	"io"
	"os"
)

type sink = io.WriteCloser

// file is a log file that begins its first record on a line of its own, whatever a crash left behind.
type file struct {
	*os.File
	regular bool // not a pipe or a device
	begun   bool
}

func openFile(path string) (sink, error) {
	opened, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("decision log: %w", err)
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, fmt.Errorf("decision log: %w", errors.Join(err, opened.Close()))
	}
	return &file{File: opened, regular: info.Mode().IsRegular()}, nil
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
