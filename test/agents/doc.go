// Package agents runs whole agents, built with stock frameworks, against the real daemon and a scripted model.
// The agents are in python/ and node/, and what each must do is in scenarios_test.go. Run it with make test-gateway.
package agents
