//go:build unix

package server

import "syscall"

// hideNewFiles keeps others from connecting to a socket before its mode is set.
func hideNewFiles() (restore func()) {
	before := syscall.Umask(0o077)
	return func() { syscall.Umask(before) }
}
