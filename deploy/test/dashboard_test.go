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

const dashboardFile = "../chart/files/dashboard.json"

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

// checkPanels wants data from every query of the dashboard, for all workflows and for a choice of them.
func checkPanels(t *testing.T, p prometheus, chosen string) {
	var board struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &board))
	for _, workflow := range []string{".*", chosen} {
		variables := strings.NewReplacer("$workflow", workflow, "$__rate_interval", "5m", "$__range", "1h")
		for _, panel := range board.Panels {
			if panel.Type != "row" && len(panel.Targets) == 0 {
				t.Errorf("%s has no query", panel.Title)
			}
			for _, target := range panel.Targets {
				eventually(t, func() error {
					_, err := p.query(variables.Replace(target.Expr))
					return err
				})
			}
		}
	}
}
