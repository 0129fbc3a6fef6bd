// Package mutation shows that the tests can fail, by disabling the checks one at a time. It is all tests: run make test-mutants.
package mutation
