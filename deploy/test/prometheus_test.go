package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"testing"
)

// prometheus is the address of a real one.
type prometheus string

func startPrometheus(t *testing.T, config string) prometheus {
	dir, address := t.TempDir(), freeAddress(t)
	serve(t, "prometheus", "--config.file", write(t, dir, "prometheus.yml", config),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address)
	return prometheus(address)
}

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

type alert struct {
	State               string
	Labels, Annotations map[string]string
}

// awaitAlert waits until an alert fires that has these labels, among others.
func (p prometheus) awaitAlert(t *testing.T, labels map[string]string) (found alert) {
	t.Helper()
	eventually(t, func() error {
		response, err := http.Get("http://" + string(p) + "/api/v1/alerts")
		must(t, err)
		defer response.Body.Close()
		var body struct{ Data struct{ Alerts []alert } }
		must(t, json.NewDecoder(response.Body).Decode(&body))
		for _, found = range body.Data.Alerts {
			wanted := maps.Clone(found.Labels)
			if maps.Copy(wanted, labels); found.State == "firing" && maps.Equal(wanted, found.Labels) {
				return nil
			}
		}
		return fmt.Errorf("no alert fires with %v: %v", labels, body.Data.Alerts)
	})
	return found
}
