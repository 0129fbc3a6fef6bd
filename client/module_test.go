package client_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

const module = "github.com/merge-arbiter/arbiterd"

func goTool(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	// All that the client needs was fetched to build this test.
	cmd.Env = append(os.Environ(), "GOWORK=off", "GOPROXY=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %v: %v\n%s", args, err, &stderr)
	}
	return string(output)
}

func TestImportsOnlyGRPCAndProtobuf(t *testing.T) {
	imports := func(packages ...string) []string {
		return strings.Fields(goTool(t, ".", append([]string{"list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}"}, packages...)...))
	}
	allowed := append(imports("google.golang.org/grpc", "google.golang.org/grpc/balancer/leastrequest"), module+"/client", module+"/internal/dial", module+"/internal/sample", module+"/proto/arbiter/v1")
	for _, path := range imports(".") {
		isProtobuf := strings.HasPrefix(path, "google.golang.org/protobuf/") || strings.HasPrefix(path, "github.com/planetscale/vtprotobuf/")
		if !slices.Contains(allowed, path) && !isProtobuf {
			t.Errorf("the client imports %s", path)
		}
	}
}

func TestExampleWorksFromAnotherModule(t *testing.T) {
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../examples/go")); err != nil {
		t.Fatal(err)
	}
	// Starting from the project's versions and checksums keeps the test off the network.
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), data, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	goTool(t, dir, "mod", "edit", "-module=example.com/agent", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)

	want(t, "output", goTool(t, dir, "run", ".", "-addr", daemontest.Start(t).Addr), `refunding 600 cents for order A-17, under the key ticket-7/refund#1/0
sending "We are sorry. 600 cents are on their way to you." after 18 calls
five samples: "refund", tally [{refund 4} {deny 1}]
one cached sample, three times: refused, VERDICT_REEXPAND
three models: "0.5", after 5 samples and 100 tokens
`)
}
