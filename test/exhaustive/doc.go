// Package exhaustive checks Sound and Live on every small graph. It is all tests; docs/evaluation.md gives the method.
package exhaustive
