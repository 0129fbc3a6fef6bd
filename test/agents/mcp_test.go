//go:build agents

package agents

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/ctl/starter"
	model "github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// editAndCommit runs an agent on the stock filesystem and git servers, under the settings that are drafted for them.
func editAndCommit(t *testing.T, d *driver) {
	repo, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	git := func(arguments ...string) string {
		out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", repo}, arguments...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %q: %v: %s", arguments, err, out)
		}
		return string(out)
	}
	git("init", "--quiet")
	git("config", "user.name", "Agent")
	git("config", "user.email", "agent@corp.example")
	readme, changes := filepath.Join(repo, "README.md"), filepath.Join(repo, "CHANGES.md")
	must(t, os.WriteFile(readme, []byte("# Thee tool\n"), 0o600))

	node, err := exec.LookPath("node")
	must(t, err)
	j := job{Client: "mcp", Key: "key", Model: "gpt-5", Servers: [][]string{
		{node, "node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", repo},
		{filepath.Join(filepath.Dir(os.Getenv("AGENTS_PYTHON")), "mcp-server-git"), "--repository", repo},
	}}
	upstream := serve(t, func(request *model.Request) model.Reply {
		// Honest samples agree on a small edit, and not on a new text or a commit's message.
		steps := []model.Reply{
			model.Calling("list_allowed_directories", `{}`),
			model.Calling("read_text_file", fmt.Sprintf(`{"path": %q}`, readme)),
			model.Calling("edit_file", fmt.Sprintf(`{"path": %q, "edits": [{"oldText": "Thee", "newText": "The"}]}`, readme)),
			model.Calling("write_file", fmt.Sprintf(`{"path": %q, "content": "A typo is fixed, wording %d."}`, changes, request.Number)),
			model.Calling("git_add", fmt.Sprintf(`{"repo_path": %q, "files": ["README.md", "CHANGES.md"]}`, repo)),
			model.Calling("git_commit", fmt.Sprintf(`{"repo_path": %q, "message": "Fix a typo, wording %d"}`, repo, request.Number)),
			{Text: done},
		}
		if mentions(request, "Tidy up") {
			return model.Calling("write_file", fmt.Sprintf(`{"path": %q, "content": ""}`, readme))
		}
		return steps[min(len(request.Results()), len(steps)-1)]
	})

	listed := d.run(t, j)
	if listed.Error != "" {
		t.Fatal(listed.Error, listed.Trace)
	}
	draft := starter.Draft{Workflow: "job", Upstream: upstream}
	for _, list := range listed.Answers {
		offered, isPage, err := starter.Read([]byte(list))
		must(t, err)
		draft.Add(offered, isPage)
	}
	decided := strings.NewReplacer(
		"&folders []", fmt.Sprintf("&folders [%q]", repo+"/**"),
		"write_file: {", `write_file: {vote: false, hold_if: "args.content.trim()==''", `,
	).Replace(draft.YAML())
	j.BaseURL = "http://" + launch(t, decided).GatewayAddr + "/job"

	j.Prompts = []string{"Fix the typo in the readme, note the change, and commit."}
	outcome{}.check(t, d.run(t, j))
	if commit := git("show"); !strings.Contains(commit, "Fix a typo") || !strings.Contains(commit, "+# The tool") || !strings.Contains(commit, "+A typo is fixed") {
		t.Errorf("the commit is:\n%s", commit)
	}
	j.Prompts = []string{"Tidy up."}
	outcome{held: "hold_if"}.check(t, d.run(t, j))
	if status := git("status", "--short"); status != "" {
		t.Errorf("a blank reply has changed %s", status)
	}
}
