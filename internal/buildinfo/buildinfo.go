// Package buildinfo says which build is running.
package buildinfo

import "runtime/debug"

// Version is set by the linker (see the Makefile). Otherwise it is the module's version, which `go install` records.
var Version string

func init() {
	if Version != "" {
		return
	}
	Version = "devel"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		Version = info.Main.Version
	}
}
