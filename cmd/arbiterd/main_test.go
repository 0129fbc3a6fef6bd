package main_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestStartsWithNoSettingsAndPassesItsProbes(t *testing.T) {
	t.Parallel()
	d := daemontest.Start(t)
	for _, service := range []string{"", "arbiter.v1.ArbiterService"} {
		got, err := healthpb.NewHealthClient(d.Dial(t)).Check(deadline(t), &healthpb.HealthCheckRequest{Service: service})
		if got.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Errorf("health of %q = %v, %v", service, got, err)
		}
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 200, "/debug/pprof/": 404} {
		if got := get(t, d.AdminAddr, path).code; got != want {
			t.Errorf("%s: status %d; want %d", path, got, want)
		}
	}
	if output, err := run(t, "health", "--admin-listen", d.AdminAddr); err != nil {
		t.Errorf("arbiterd health: %v, %s", err, output)
	}
	check(t, d.Stop())
}

func TestPprofIsServedOnRequest(t *testing.T) {
	t.Parallel()
	if r := get(t, daemontest.Start(t, "--pprof").AdminAddr, "/debug/pprof/goroutine?debug=1"); !strings.Contains(string(r.body), "goroutine profile") {
		t.Errorf("got %d %s", r.code, r.body)
	}
}

func TestSettingsComeFromFlagsThenTheEnvironment(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(daemontest.Binary(t), "--max-branches=9", "--value-match=TEXT")
	cmd.Env = append(cmd.Environ(), "ARBITERD_MAX_BRANCHES=7", "ARBITERD_MAX_FAULTS=0", "ARBITERD_HISTORY_RULE=same_world",
		"ARBITERD_ENFORCE=thin_ancestor", "ARBITERD_MAX_FALTS=2", "ARBITERD_SERVICE_HOST=127.0.0.1", "ARBITERD_LOG_LEVEL=warn")
	d := must(daemontest.Launch(cmd))
	defer d.Kill()
	req := unanimous()
	req.Explain = true
	want := &pb.Policy{
		MaxFaults: new(uint32(0)), MaxBranches: new(uint32(9)), HistoryRule: pb.HistoryRule_HISTORY_RULE_SAME_WORLD,
		ValueMatch: pb.ValueMatch_VALUE_MATCH_TEXT, Enforce: []pb.FindingCode{pb.FindingCode_FINDING_CODE_THIN_ANCESTOR},
	}
	if got := must(client(t, d).Arbitrate(deadline(t), req)).Decision.Explanation.Policy; !proto.Equal(got, want) {
		t.Errorf("policy %v; want %v", got, want)
	}
	if logs := d.Logs(); !strings.Contains(logs, "ARBITERD_MAX_FALTS") || strings.Count(logs, "names no flag") != 1 {
		t.Errorf("want one warning, of the misspelt variable:\n%s", logs)
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{
		"--listen=7470", "--listen=", "--listen=unix://relative", "--listen=unix:/path", "--admin-listen=http://127.0.0.1:0",
		"--socket-mode=0999", "--socket-mode=7777", "--history-rule=same", "--enforce=tie", "--limit-nodes=0", "--limit-message-bytes=1.5MiB",
		"--memory-budget=64", "--memory-budget=99999999999GiB", "--max-streams=-1", "--stream-idle-timeout=30", "--shutdown-delay=2m",
		"--log-level=loud", "--decision-log=" + t.TempDir(), "--decision-log-overflow=spill",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		wantNoStart(t, flag, arg)
	}
	wantNoStart(t, "max_faults", "--max-faults=1001")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	if output, err := run(t, "--version"); err != nil || output != "arbiterd devel\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestUnixSocket(t *testing.T) {
	t.Parallel()
	dir := must(os.MkdirTemp("", "arbiterd")) // t.TempDir can be too long for a socket.
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "api.sock")
	listen := "--listen=unix://" + path

	check(t, os.WriteFile(path, []byte("precious"), 0o600))
	wantNoStart(t, "not a socket", listen)
	if got := must(os.ReadFile(path)); string(got) != "precious" {
		t.Errorf("the file now holds %q", got)
	}
	check(t, os.Remove(path))

	first := daemontest.Start(t, listen, "--socket-mode=640")
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o640 {
		t.Errorf("mode %o", mode)
	}
	wantNoStart(t, "in use", listen)
	wantCommit(t, client(t, first))

	first.Kill()
	second := daemontest.Start(t, listen, "--admin-listen=unix://"+dir+"/admin.sock")
	wantCommit(t, client(t, second))
	if output, err := run(t, "health", "--admin-listen", second.AdminAddr); err != nil {
		t.Errorf("arbiterd health: %v, %s", err, output)
	}
	check(t, second.Stop())
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket outlives the daemon: %v", err)
	}
	wantNoStart(t, "no answer", "health", "--admin-listen", second.AdminAddr)
}

func TestTakenPortStopsTheStart(t *testing.T) {
	t.Parallel()
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	wantNoStart(t, "--http-listen", "--http-listen="+taken.Addr().String())
}

func TestTheManualListsEveryFlagAndMetric(t *testing.T) {
	t.Parallel()
	var manual string
	for _, page := range must(filepath.Glob("../../docs/*.md")) {
		manual += string(must(os.ReadFile(page)))
	}
	text := must(run(t, "--help")) + string(get(t, daemontest.Start(t).AdminAddr, "/metrics").body)
	for _, match := range regexp.MustCompile(`(?m)^(?:  |# TYPE )(--[a-z-]+|arbiter_\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("%s is missing", match[1])
		}
	}
}
