// Package compat tests the working tree against the last release, which it takes from git history.
// Run it with make test-compat. docs/development.md says what it covers.
package compat
