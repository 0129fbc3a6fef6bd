//go:build manual && unix

package manual

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/yuin/goldmark/ast"
)

// A step is a block of shell or Python, and the block of text after it, which is what it must print.
type step struct{ language, code, prints string }

func stepsOf(p page) (steps []step) {
	for _, block := range all[*ast.FencedCodeBlock](p.tree) {
		switch language, content := string(block.Language(p.source)), string(block.Lines().Value(p.source)); language {
		case "sh", "python":
			steps = append(steps, step{language: language, code: content})
		case "text":
			steps[len(steps)-1].prints = content
		}
	}
	return steps
}

// matches reports whether the output has the lines in that order. An ellipsis stands for any text, and a text
// without one must be all of the output.
func matches(lines, output string) bool {
	if !strings.Contains(lines, "…") {
		return output == lines
	}
	pattern := strings.NewReplacer(" … ", ".*", "… ", ".*", " …", ".*").Replace(regexp.QuoteMeta(lines))
	return regexp.MustCompile("(?s)" + strings.ReplaceAll(pattern, "\n", ".*")).MatchString(output)
}

func TestOtherOutputDoesNotMatch(t *testing.T) {
	for output, want := range map[string]bool{"paid 480\nheld: because of X.\n": true, "paid 481\nheld: X.\n": false, "held: X.\npaid 480\n": false} {
		if matches("paid 480\nheld: … X.\n", output) != want {
			t.Errorf("%q: want %t", output, want)
		}
	}
	if matches("billed 42\n", "billed 42\nbilled 42\n") {
		t.Error("a repeated effect matches")
	}
}

// inBackground finds the port of a server that a block starts.
var inBackground = regexp.MustCompile(`127\.0\.0\.1:(\d+)(?:.*\\\n)?.* &\n`)

// A reader's pause between blocks gives a server time to start. The script waits for its port.
// The check that runs this test has run "make test" already.
const preamble = `set -eo pipefail
trap 'jobs -p | xargs kill 2>/dev/null || true; wait' EXIT
await() { until (: </dev/tcp/127.0.0.1/$1) 2>/dev/null; do sleep 0.05; done; }
make() { [[ $1 == test ]] && command make --dry-run test || command make "$@"; }
`

func TestTheCommandsAndCodeRunAsTheyStand(t *testing.T) {
	clone := t.TempDir()
	copying := exec.Command("bash", "-c", `git ls-files -coz --exclude-standard | tar -c --null -T - | tar -xC "$0"`, clone)
	copying.Dir = root
	if out, err := copying.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, name := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(name, func(t *testing.T) { follow(t, clone, stepsOf(readPage(t, filepath.Join(root, name)))) })
	}
}

func follow(t *testing.T, clone string, steps []step) {
	for _, port := range []string{"7470", "7471", "7473", "7474", "7480"} {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatalf("the page needs this port for itself: %v", err)
		}
		listener.Close()
	}
	outputs, script := t.TempDir(), preamble
	for i, step := range steps {
		code := step.code
		if step.language == "python" {
			code = "cat >example.py <<'PYTHON'\n" + code + "PYTHON\npython example.py\n"
		}
		script += fmt.Sprintf("{\n%s} >%s/%d\n", code, outputs, i)
		for _, server := range inBackground.FindAllStringSubmatch(code, -1) {
			script += "await " + server[1] + "\n"
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.SysProcAttr = clone, &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	if out, err := shell.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	for i, step := range steps {
		output, err := os.ReadFile(fmt.Sprint(outputs, "/", i))
		if err != nil || step.prints != "" && !matches(step.prints, string(output)) {
			t.Fatalf("%s\nprinted:\n%s\nand not:\n%s\n%v", step.code, output, step.prints, err)
		}
	}
}
