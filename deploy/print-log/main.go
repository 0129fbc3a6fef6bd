// Command print-log writes a directory of decision logs to standard output, the oldest file first.
//
// The image has no shell, cat or tar, so this is how kubectl exec gets the log out of a pod. The searching is left to
// arbiterctl on the operator's machine, because in the container it would share the daemon's memory limit.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "Usage: print-log DIRECTORY")
		os.Exit(2)
	}
	if err := printLog(os.Stdout, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "print-log:", err)
		os.Exit(1)
	}
}

type logFile struct {
	*os.File
	written time.Time
}

func printLog(out io.Writer, directory string) error {
	entries, err := os.ReadDir(directory)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// All are opened before any is copied, as a rotation during the copy renames them.
	var files []logFile
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		file, err := os.Open(filepath.Join(directory, entry.Name()))
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		files = append(files, logFile{file, info.ModTime()})
	}
	if len(files) == 0 {
		return fmt.Errorf("there is no file in %s: the decision log is off, or it goes to standard output", directory)
	}
	// Of two files with one time, log.1 is older than log.
	slices.SortFunc(files, func(a, b logFile) int { return cmp.Or(a.written.Compare(b.written), cmp.Compare(b.Name(), a.Name())) })
	for _, file := range files {
		// The line break keeps a torn last line from spoiling the next file's first record.
		if _, err := io.Copy(out, io.MultiReader(file, strings.NewReader("\n"))); err != nil {
			return err
		}
	}
	return nil
}
