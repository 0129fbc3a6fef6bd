//go:build agents

package agents

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// job asks a driver to run one agent.
type job struct {
	Client   string            `json:"client"`
	Protocol string            `json:"protocol"`
	Stream   bool              `json:"stream"`
	BaseURL  string            `json:"base_url"`
	Key      string            `json:"key"`
	Model    string            `json:"model"`
	Prompts  []string          `json:"prompts"`
	Supplier map[string]string `json:"supplier"`
	Invoice  string            `json:"invoice"`
	// Servers has the command that starts each of the agent's MCP servers.
	Servers [][]string `json:"servers,omitempty"`
}

// report is what the agent did, and the error that its program saw.
type report struct {
	Paid, Answers []string
	Error, Trace  string
}

// driver is a process that runs agents, one at a time. The frameworks take seconds to load, so it is kept.
type driver struct {
	jobs    *json.Encoder
	reports *json.Decoder
	log     string
}

func startDriver(t *testing.T, command ...string) *driver {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	home := t.TempDir()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	// None of the user's keys, proxies or tracing settings reaches a framework.
	cmd.Env = []string{
		"HOME=" + home, "DO_NOT_TRACK=1", "OTEL_SDK_DISABLED=true", "LANGSMITH_TRACING=false", "OPENAI_AGENTS_DISABLE_TRACING=1",
	}
	log, err := os.Create(filepath.Join(home, "stderr"))
	must(t, err)
	defer log.Close()
	cmd.Stderr = log
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test has killed it.
	return &driver{json.NewEncoder(stdin), json.NewDecoder(stdout), log.Name()}
}

func (d *driver) run(t *testing.T, j job) (r report) {
	t.Helper()
	err := d.jobs.Encode(j)
	if err == nil {
		err = d.reports.Decode(&r)
	}
	if err != nil {
		log, _ := os.ReadFile(d.log)
		t.Fatalf("the driver failed: %v. Its log ends:\n%s", err, log[max(0, len(log)-2000):])
	}
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
