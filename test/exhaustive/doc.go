// Package exhaustive checks the promises on every small graph and stream. It is all tests; docs/evaluation.md gives the method.
package exhaustive
