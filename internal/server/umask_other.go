//go:build !unix

package server

// hideNewFiles does nothing where there is no umask.
func hideNewFiles() (restore func()) { return func() {} }
