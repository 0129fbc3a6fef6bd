package test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

var (
	onPodAddress = regexp.MustCompile(`(?im)^(--|ARBITERD_)(http.|gateway.|review.)?listen=:`)
	grace        = regexp.MustCompile(`(?i)shutdown.grace=(\w+)`)
	adminPort    = regexp.MustCompile(`(?im)admin.listen=:(\d+)$`)
)

func TestTheDaemonRunsAsEachManifestSays(t *testing.T) {
	t.Parallel()
	for name, manifests := range rendered(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startPod(t, manifests, shortTempDir(t), refunding)
			if p.isSidecar && (p.RestartPolicy != "Always" || p.Startup == nil) {
				t.Errorf("the app would not wait for this as a native sidecar: %+v", p.container)
			}
			// On loopback the daemon asks for no credentials, so what it would ask for on the pod's address is checked here.
			guarded := p.has("--allow-insecure") || p.has("--tls-cert") && (p.has("--token-file") || p.has("--tls-ca"))
			if exposed := onPodAddress.MatchString(p.settings); exposed == p.isSidecar || exposed && !guarded {
				t.Errorf("only a shared service's API may be on the pod's address, and only with credentials:\n%s", p.settings)
			}
			if p.GatewayAddr != "" {
				wantTimeForAVote(t, p)
			}
			passProbes(t, p)
			useEveryListener(t, p)
			if p.has("review-listen") || p.has("REVIEW_LISTEN") {
				approveTheHold(t, p)
			}
			must(t, p.Stop())
			if strings.Contains(p.Logs(), "ignoring") {
				t.Errorf("a setting went unused:\n%s", p.Logs())
			}
		})
	}
}

// wantTimeForAVote wants a stopped daemon to have a minute for a turn's first reply, and another for its vote.
func wantTimeForAVote(t *testing.T, p *pod) {
	// The manifest's setting comes ahead of the default, which the help shows.
	allowed, err := time.ParseDuration(grace.FindStringSubmatch(p.settings + "\n" + run(t, arbiterd, "--help"))[1])
	must(t, err)
	if allowed < 2*time.Minute || p.timeToStop <= allowed {
		t.Errorf("the daemon has %s to stop, and its pod %s", allowed, p.timeToStop)
	}
}

func passProbes(t *testing.T, p *pod) {
	for _, each := range []*probe{p.Startup, p.Readiness, p.Liveness} {
		if each == nil {
			continue
		}
		if port := adminPort.FindStringSubmatch(p.settings); port == nil || port[1] != each.Get.Port {
			t.Errorf("a probe of port %s on the pod's address would not reach:\n%s", each.Get.Port, p.settings)
		}
		response, err := http.Get("http://" + p.AdminAddr + each.Get.Path)
		must(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", each.Get.Path, response.Status)
		}
	}
}

func useEveryListener(t *testing.T, p *pod) {
	run(t, p.check(t, "smallest.yaml")...)
	if p.has("--tls-cert") {
		if _, err := try("", arbiterctl, "check", "--addr", p.Addr, "--tls-ca", p.cert, "../../examples/requests/smallest.yaml"); err == nil {
			t.Error("a client with no credentials got a verdict")
		}
	}
	if p.HTTPAddr != "" {
		request := read(t, "../../examples/requests/entangled.json")
		if status := p.post(t, p.HTTPAddr, "/arbiter.v1.ArbiterService/Arbitrate", request); status != http.StatusOK {
			t.Errorf("the HTTP API answered %d", status)
		}
	}
	if p.GatewayAddr != "" {
		for message, want := range map[string]int{namesTheAccount: http.StatusOK, namesNoAccount: http.StatusUnprocessableEntity} {
			if status := p.turn(t, message); status != want {
				t.Errorf("%s: the gateway answered %d, want %d", message, status, want)
			}
		}
	}
}

// approveTheHold answers the hold that useEveryListener left.
func approveTheHold(t *testing.T, p *pod) {
	holds := p.ReviewAddr + "/v1/holds"
	if status, _ := p.send(t, token, http.MethodGet, holds, ""); status != http.StatusUnauthorized {
		t.Errorf("an agent's token got %d from the review listener", status)
	}
	var list struct{ Holds []struct{ ID string } }
	if _, answer := p.send(t, reviewersToken, http.MethodGet, holds, ""); json.Unmarshal(answer, &list) != nil || len(list.Holds) != 1 {
		t.Fatalf("the open holds are %s", answer)
	}
	p.send(t, reviewersToken, http.MethodPost, holds+"/"+list.Holds[0].ID+"/approve", `{"proposal": 0}`)
	if status := p.turn(t, namesNoAccount); status != http.StatusOK {
		t.Errorf("after its approval, the turn got %d", status)
	}
}
