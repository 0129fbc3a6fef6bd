//go:build compat

package compat

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func answersToOldArbiterctl(t *testing.T, v *tree) (facts []string) {
	address := v.startDaemon(t).Addr
	for _, mode := range []string{"--stream=false", "--stream=true"} {
		for _, answer := range answers(t, release, release, "--addr", address, mode) {
			facts = append(facts, "with "+mode+", "+answer)
		}
	}
	return facts
}

func routes(t *testing.T, v *tree) (facts []string) {
	const arbitrate = "/arbiter.v1.ArbiterService/Arbitrate"
	daemon := v.startDaemon(t, "--http-listen=127.0.0.1:0", "--pprof")
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/debug/pprof/"} {
		status, _ := fetch(t, http.MethodGet, daemon.AdminAddr+path, nil)
		facts = append(facts, fmt.Sprint("GET ", path, " answers ", status))
	}
	status, body := fetch(t, http.MethodPost, daemon.HTTPAddr+arbitrate, readFile(t, release.path("testdata/typical.json")))
	facts = append(facts, fmt.Sprint("a request to ", arbitrate, " gets ", status, " and ", verdictIn(t, body)))
	status, _ = fetch(t, http.MethodPost, daemon.HTTPAddr+arbitrate, []byte("{}"))
	return append(facts, fmt.Sprint("an empty request to ", arbitrate, " gets ", status))
}

// metrics lists each metric's type and series, with their labels and buckets, after the same traffic.
func metrics(t *testing.T, v *tree) (facts []string) {
	daemon := v.startDaemon(t)
	answers(t, release, release, "--addr", daemon.Addr)
	_, page := fetch(t, http.MethodGet, daemon.AdminAddr+"/metrics", nil)
	for _, line := range lines(page) {
		switch {
		case strings.HasPrefix(line, "# TYPE"):
			facts = append(facts, "the metrics have "+line)
		case !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "arbiter_build_info"):
			facts = append(facts, "the metrics have "+line[:strings.LastIndexByte(line, ' ')])
		}
	}
	return facts
}

func fetch(t *testing.T, method, address string, body []byte) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}
