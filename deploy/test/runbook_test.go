package test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	heading    = regexp.MustCompile(`(?m)^#+ `)
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
)

func runbookSection(t *testing.T, anchor string) string {
	t.Helper()
	for _, section := range heading.Split(read(t, "../../docs/runbook.md"), -1) {
		if title, _, _ := strings.Cut(section, "\n"); strings.ReplaceAll(strings.ToLower(title), " ", "-") == anchor {
			return section
		}
	}
	t.Fatalf("the runbook has no section #%s", anchor)
	return ""
}

func runbookCommands(t *testing.T, anchor string) (script string) {
	t.Helper()
	for _, block := range shellBlock.FindAllStringSubmatch(runbookSection(t, anchor), -1) {
		script += block[1]
	}
	return script
}

// cluster is the directory in which testdata/kubectl finds pods.
type cluster string

const namespace = "shop"

// addPod gives a pod the program that the Dockerfile puts beside the daemon, and returns the pod's root.
func (c cluster) addPod(t *testing.T, name string) string {
	if !regexp.MustCompile(`(?m)^COPY --from=build .*/out/print-log /$`).MatchString(read(t, "../../Dockerfile")) {
		t.Fatal("the image has no /print-log")
	}
	root := filepath.Join(string(c), namespace, name)
	run(t, "go", "-C", "../..", "build", "-o", root+"/", "./deploy/print-log")
	return root
}

// terminal is an operator's shell, with the variables that the runbook has them take from an alert.
type terminal struct {
	dir string
	env []string
}

func (c cluster) terminal(t *testing.T, a alert) terminal {
	here, err := os.Getwd()
	must(t, err)
	namespace, pod, named := strings.Cut(a.Annotations["pod"], "/")
	if !named {
		namespace, pod = a.Labels["namespace"], a.Labels["pod"]
	}
	return terminal{t.TempDir(), []string{
		fmt.Sprintf("PATH=%s/testdata:%[1]s/../../bin:%s", here, os.Getenv("PATH")), "PODS=" + string(c),
		"NAMESPACE=" + namespace, "POD=" + pod, "WORKFLOW=" + a.Labels["workflow"],
	}}
}

// run stops at the first command that fails. Its error holds all that the commands wrote.
func (term terminal) run(script string) (string, error) {
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = term.dir, term.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = errors.Join(err, errors.New(script+string(out)))
	}
	return string(out), err
}

// follow does what the runbook says for an alert: it gets the log as the section getLog says, and runs the entry's commands.
// It wants each of the patterns in what they print.
func (c cluster) follow(t *testing.T, a alert, getLog string, patterns ...string) {
	t.Helper()
	_, anchor, _ := strings.Cut(a.Annotations["runbook_url"], "#")
	script := runbookCommands(t, anchor)
	if getLog != "" {
		script = runbookCommands(t, getLog) + script
	}
	out, err := c.terminal(t, a).run(script)
	must(t, err)
	t.Logf("%s\n%s%s", a.Annotations["summary"], script, out)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("the commands of #%s printed no %q", anchor, pattern)
		}
	}
}

// tryEveryEntry runs the commands of all alerts, firing or not. They may find nothing, but must not be refused.
func (c cluster) tryEveryEntry(t *testing.T, a alert) {
	term := c.terminal(t, a)
	_, err := term.run(runbookCommands(t, "from-a-volume"))
	must(t, err)
	for _, name := range alertNames(t) {
		for command := range strings.Lines(runbookCommands(t, strings.ToLower(name))) {
			if out, err := term.run(command); err != nil && out != "" && out != "No decision fits.\n" {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
