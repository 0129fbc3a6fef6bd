package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// startStack runs the Compose file's daemon and Prometheus on loopback.
func startStack(t *testing.T) (daemonAddress string, p prometheus) {
	var compose struct {
		Services map[string]struct {
			Command     []string
			Healthcheck struct{ Test []string }
			Volumes     []struct{ Source, Target string }
		}
	}
	must(t, json.Unmarshal([]byte(run(t, "docker-compose", "-f", "../compose/compose.yaml", "config", "--format", "json")), &compose))
	mounts := map[string]string{}
	for _, service := range compose.Services {
		for _, volume := range service.Volumes {
			_, err := os.Stat(volume.Source)
			must(t, err)
			mounts[volume.Target] = volume.Source
		}
	}
	service := compose.Services["arbiterd"]
	daemon := startDaemon(t, exec.Command(arbiterd, onLoopback(service.Command)...))
	run(t, append([]string{arbiterd, "--admin-listen", daemon.AdminAddr}, service.Healthcheck.Test[2:]...)...)

	const rules = "/etc/prometheus/rules.yaml"
	config := strings.NewReplacer("arbiterd:7471", daemon.AdminAddr, rules, mounts[rules], ": 5s", ": 250ms").
		Replace(read(t, mounts["/etc/prometheus/prometheus.yml"]))
	return daemon.Addr, startPrometheus(t, config)
}

func TestPrometheusRecordsTheTrueRates(t *testing.T) {
	t.Parallel()
	address, p := startStack(t)
	const ratio = ":arbiter_contamination:ratio_rate5m"
	p.await(t, map[string]float64{"all" + ratio: 0, "sum(workflow" + ratio + ")": 0, "sum(kind" + ratio + ")": 0, "sum(workflow_kind" + ratio + ")": 0})

	// Of ten requests, two of the six questions have a replayed sample, and the quote, payment and release are each contaminated.
	run(t, "../compose/send-traffic", "3", address)
	p.await(t, map[string]float64{
		"sum(arbiter_decisions_total)":                                  30,
		"all" + ratio:                                                   0.5,
		"workflow" + ratio + `{workflow="questions"}`:                   2.0 / 6,
		"workflow" + ratio + `{workflow="none"}`:                        0,
		"kind" + ratio + `{kind="correlated"}`:                          0.2,
		"workflow_kind" + ratio + `{workflow="quotes",kind="upstream"}`: 1,
		"all:arbiter_contaminated_votes:ratio_rate5m":                   0.5,
		`arbiter_repair_branches_total{workflow="payments"}`:            9,
	})
}
