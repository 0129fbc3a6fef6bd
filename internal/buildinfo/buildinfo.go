// Package buildinfo says which build is running.
package buildinfo

// Version is set by the linker; see the Makefile.
var Version = "devel"
