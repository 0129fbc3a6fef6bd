package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

var dashboardFiles = []string{"../chart/files/dashboard.json", "../chart/files/gateway-dashboard.json"}

func TestTheDashboardsFitGrafanasModel(t *testing.T) {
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
	for _, file := range dashboardFiles {
		text := read(t, file)
		must(t, check(text))
		if check(strings.Replace(text, `"unit"`, `"units"`, 1)) == nil {
			t.Error("a misspelt field passed")
		}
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

// panelQueries returns the queries of both dashboards by their panels' titles, for the workflows that a pattern chooses.
func panelQueries(t *testing.T, workflows string) map[string][]string {
	variables := strings.NewReplacer("$workflow", workflows, "$__rate_interval", "5m", "$__range", "1h")
	queries := map[string][]string{}
	for _, file := range dashboardFiles {
		var board struct {
			Panels []struct {
				Type, Title string
				Targets     []struct{ Expr string }
			}
		}
		must(t, json.Unmarshal([]byte(read(t, file)), &board))
		for _, panel := range board.Panels {
			if panel.Type != "row" && len(panel.Targets) == 0 {
				t.Errorf("%s has no query", panel.Title)
			}
			for _, target := range panel.Targets {
				queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
			}
		}
	}
	return queries
}

// checkPanels wants data from every query of the dashboards, for all workflows and for a choice of them.
func checkPanels(t *testing.T, p prometheus, chosen string) {
	for _, workflows := range []string{".*", chosen} {
		for _, queries := range panelQueries(t, workflows) {
			for _, query := range queries {
				eventually(t, func() error {
					_, err := p.query(query)
					return err
				})
			}
		}
	}
}
