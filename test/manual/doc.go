// Package manual checks the README and the pages under docs: their links, their line lengths and, with the build
// tag "manual", their commands and code. It is all tests.
package manual
