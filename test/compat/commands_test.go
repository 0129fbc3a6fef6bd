//go:build compat

package compat

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

var (
	// The help shows a default after the equals sign or, if the flag has none, a placeholder in capitals.
	flagInHelp     = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)(=["\d]\S*)?`)
	variableInHelp = regexp.MustCompile(`\$ARBITERD_\w+`)
)

func flags(t *testing.T, v *tree) (facts []string) {
	for _, command := range []string{
		"arbiterd", "arbiterd serve", "arbiterd health",
		"arbiterctl", "arbiterctl check", "arbiterctl replay", "arbiterctl evaluate", "arbiterctl simulate",
		"arbiterctl show", "arbiterctl top", "arbiterctl tools", "arbiterctl audit", "arbiterctl calibrate",
	} {
		words := strings.Fields(command)
		help := v.run(v.binary(t, words[0]), append(words[1:], "--help")...).stdout
		for _, flag := range flagInHelp.FindAllStringSubmatch(help, -1) {
			short, name, byDefault := flag[1], flag[2], flag[3]
			facts = append(facts, command+" takes "+name)
			if short != "" {
				facts = append(facts, command+" takes "+short+" for "+name)
			}
			if byDefault != "" {
				facts = append(facts, command+" has the default "+name+byDefault)
			}
		}
		for _, variable := range variableInHelp.FindAllString(help, -1) {
			facts = append(facts, command+" reads "+variable)
		}
	}
	return facts
}

func exitCodes(t *testing.T, v *tree) (facts []string) {
	notReady := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer notReady.Close()
	daemon := v.startDaemon(t)
	places := strings.NewReplacer(
		"LOG", releasedLog(t, release), "NO_DAEMON", "unix://"+release.path("no-socket"), "EXAMPLES", "examples/requests",
		"NOT_READY", notReady.Listener.Addr().String(), "READY", daemon.AdminAddr,
	)
	for _, command := range []string{
		"arbiterd --version",
		"arbiterd --no-such-flag",
		"arbiterd health --admin-listen READY",
		"arbiterd health --admin-listen NOT_READY",
		"arbiterctl --version",
		"arbiterctl --no-such-flag",
		"arbiterctl check EXAMPLES/smallest.yaml",
		"arbiterctl check EXAMPLES/weak-ancestor.yaml",
		"arbiterctl check EXAMPLES/diverged.yaml --output dot",
		"arbiterctl check EXAMPLES/entangled.json EXAMPLES/smallest.yaml",
		"arbiterctl check EXAMPLES/history.labels.jsonl",
		"arbiterctl check no-such-file",
		"arbiterctl check EXAMPLES/smallest.yaml --addr NO_DAEMON",
		"arbiterctl replay LOG",
		"arbiterctl replay LOG --max-faults 3",
		"arbiterctl replay EXAMPLES/history.jsonl",
		"arbiterctl replay no-such-file",
		"arbiterctl evaluate EXAMPLES/history.jsonl --labels EXAMPLES/history.labels.jsonl",
		"arbiterctl evaluate EXAMPLES/history.jsonl --labels EXAMPLES/history.jsonl",
		"arbiterctl evaluate EXAMPLES/history.jsonl --labels no-such-file",
		"arbiterctl show LOG",
		"arbiterctl top LOG",
		"arbiterctl tools examples/tools/mcp-tools.json",
		"arbiterctl audit --config examples/tools/arbiter.yaml examples/tools/conversations.jsonl",
		"arbiterctl simulate --runs 2",
		"arbiterctl simulate --runs many",
	} {
		words := strings.Fields(command)
		for i := range words {
			words[i] = places.Replace(words[i])
		}
		facts = append(facts, fmt.Sprint(command, " exits with ", release.run(v.binary(t, words[0]), words[1:]...).status))
	}
	return append(facts, fmt.Sprint("after SIGTERM, arbiterd exits with the error ", daemon.Stop()))
}
