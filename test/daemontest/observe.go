package daemontest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// Samples maps each series, written as on the metrics page, to its value.
type Samples map[string]float64

// Scrape reads /metrics.
func (d *Daemon) Scrape() (Samples, error) {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://" + d.AdminAddr + "/metrics")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("/metrics: %s: %s", resp.Status, page)
	}
	samples := Samples{}
	for line := range strings.Lines(string(page)) {
		if split := strings.LastIndexByte(line, ' '); line[0] != '#' {
			if samples[line[:split]], err = strconv.ParseFloat(strings.TrimSpace(line[split:]), 64); err != nil {
				return nil, err
			}
		}
	}
	return samples, nil
}

// PeakResidentBytes returns the most memory that the daemon has ever had resident. It needs Linux.
func (d *Daemon) PeakResidentBytes() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(peak, &kibibytes)
	return kibibytes << 10, err
}
