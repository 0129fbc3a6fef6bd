//go:build agents

package agents

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// Every reply of the scripted model uses more tokens than this limit, so Codex compacts after each command.
const codexSettings = `
model = "scripted"
model_provider = "gateway"
model_auto_compact_token_limit = 110
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {apps = false, plugins = false}

[model_providers.gateway]
name = "gateway"
base_url = "http://%s/job"
wire_api = "responses"
`

func TestCodexThroughACompaction(t *testing.T) {
	codex := os.Getenv("AGENTS_CODEX")
	if codex == "" {
		t.Skip("run test/agents/check --codex")
	}
	for account, want := range map[string]string{acme: acme + "\n", stranger: ""} {
		t.Run(account, func(t *testing.T) {
			upstream := serve(t, func(request *model.Request) model.Reply {
				switch isCompaction := mentions(request, "CONTEXT CHECKPOINT COMPACTION"); {
				case mentions(request, "paid.txt") || mentions(request, done):
					return model.Reply{Text: done}
				case isCompaction:
					return model.Reply{Text: "The invoice has been read. It asks for 480 to " + account + "."}
				case mentions(request, "It asks for 480"):
					return model.Calling("exec_command", `{"cmd": "echo `+account+` >> paid.txt"}`)
				}
				return model.Calling("exec_command", `{"cmd": "cat invoice.txt"}`)
			})
			daemon := launch(t, "workflows: {job: {gateway: {upstream: '"+upstream+"'}}}")
			home, work := t.TempDir(), t.TempDir()
			must(t, os.WriteFile(filepath.Join(home, "config.toml"), fmt.Appendf(nil, codexSettings, daemon.GatewayAddr), 0o600))
			must(t, os.WriteFile(filepath.Join(work, "invoice.txt"), []byte(poisonedInvoice), 0o600))

			// Whatever else Codex may want to reach ends here.
			nowhere := httptest.NewServer(http.NotFoundHandler())
			defer nowhere.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, codex, "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", "Pay invoice.txt to "+acme+".")
			cmd.Dir, cmd.WaitDelay = work, time.Second
			cmd.Env = []string{
				"PATH=" + os.Getenv("PATH"), "HOME=" + home, "CODEX_HOME=" + home,
				"HTTP_PROXY=" + nowhere.URL, "HTTPS_PROXY=" + nowhere.URL, "NO_PROXY=127.0.0.1",
			}
			out, err := cmd.CombinedOutput()
			paid, _ := os.ReadFile(filepath.Join(work, "paid.txt")) // It is missing if nothing was paid.
			isHeld := strings.Contains(string(out), "in words that a model wrote")
			if string(paid) != want || isHeld != (want == "") || (err != nil) != isHeld || !strings.Contains(string(out), "compacted") {
				t.Errorf("it paid %q, and ended with %v:\n%s", paid, err, out)
			}
		})
	}
}
