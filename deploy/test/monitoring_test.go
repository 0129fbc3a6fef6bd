package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	rulesFile     = "../chart/files/rules.yaml"
	dashboardFile = "../chart/files/dashboard.json"
)

func TestEachAlertIsTestedAndHasARunbookEntry(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "test", "rules", "rules_test.yaml")
	rules, tests, runbook := read(t, rulesFile), read(t, "rules_test.yaml"), read(t, "../../docs/runbook.md")
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		link := "docs/runbook.md#" + strings.ToLower(match[1])
		if !strings.Contains(rules, link) || !strings.Contains(tests, link) || !strings.Contains(runbook, "## "+match[1]+"\n") {
			t.Errorf("%s lacks its link, a test that it fires, or its entry", match[1])
		}
	}
}

func TestTheDashboardFitsGrafanasModel(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	check := func(text string) error {
		var model dashboard.Dashboard //nolint:staticcheck // Its successor cannot be read before Grafana 12.
		must(t, json.Unmarshal([]byte(text), &model))
		must(t, model.Validate())
		// The model drops what it does not know. Its own strict decoder does not look into field configs.
		known, err := json.Marshal(model)
		var before, after any
		must(t, errors.Join(err, json.Unmarshal([]byte(text), &before), json.Unmarshal(known, &after)))
		return lost("dashboard", before, after)
	}
	text := read(t, dashboardFile)
	must(t, check(text))
	if check(strings.Replace(text, `"unit"`, `"units"`, 1)) == nil {
		t.Error("a misspelt field passed")
	}
}

func lost(path string, before, after any) (err error) {
	switch before := before.(type) {
	case map[string]any:
		kept, _ := after.(map[string]any)
		for key, value := range before {
			err = errors.Join(err, lost(path+"."+key, value, kept[key]))
		}
	case []any:
		kept, _ := after.([]any)
		for i, value := range before {
			err = errors.Join(err, lost(fmt.Sprint(path, ".", i), value, append(kept, nil)[min(i, len(kept))]))
		}
	default:
		if before != after {
			return fmt.Errorf("%s is not in the model", path)
		}
	}
	return err
}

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
	daemon := startDaemon(t, onLoopback(service.Command), nil)
	run(t, append([]string{arbiterd, "--admin-listen", daemon.AdminAddr}, service.Healthcheck.Test[2:]...)...)

	const rules = "/etc/prometheus/rules.yaml"
	config := strings.NewReplacer("arbiterd:7471", daemon.AdminAddr, rules, mounts[rules], ": 5s", ": 250ms").
		Replace(read(t, mounts["/etc/prometheus/prometheus.yml"]))
	dir, address := t.TempDir(), freeAddress(t)
	serve(t, "prometheus", "--config.file", write(t, dir, "prometheus.yml", config),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address)
	return daemon.Addr, prometheus(address)
}

type prometheus string

// query fails on an empty result or one that is not a number.
func (p prometheus) query(expr string) ([]float64, error) {
	response, err := http.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {expr}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body struct {
		Error string
		Data  struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil || len(body.Data.Result) == 0 {
		return nil, fmt.Errorf("%s: no data: %s %s", expr, response.Status, body.Error)
	}
	var values []float64
	for _, series := range body.Data.Result {
		value, err := strconv.ParseFloat(series.Value[1].(string), 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, fmt.Errorf("%s is %v", expr, series.Value[1])
		}
		values = append(values, value)
	}
	return values, nil
}

func (p prometheus) await(t *testing.T, want map[string]float64) {
	t.Helper()
	for expr, value := range want {
		eventually(t, func() error {
			got, err := p.query(expr)
			if err == nil && (len(got) != 1 || math.Abs(got[0]-value) > 1e-9) {
				return fmt.Errorf("%s is %v, want %v", expr, got, value)
			}
			return err
		})
	}
}

func TestPrometheusRecordsTheTrueRatesAndFeedsTheDashboard(t *testing.T) {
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
		`arbiter_repair_branches_total{workflow="payments"}`:            9,
	})

	var board struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &board))
	for _, workflow := range []string{".*", "(questions|quotes)"} {
		variables := strings.NewReplacer("$workflow", workflow, "$__rate_interval", "5m", "$__range", "1h")
		for _, panel := range board.Panels {
			if panel.Type != "row" && len(panel.Targets) == 0 {
				t.Errorf("%s has no query", panel.Title)
			}
			for _, target := range panel.Targets {
				if _, err := p.query(variables.Replace(target.Expr)); err != nil {
					t.Errorf("%s: %v", panel.Title, err)
				}
			}
		}
	}
}
