package server

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/config/reload"
	"github.com/merge-arbiter/arbiterd/internal/input/textfile"
)

// workflows is one version of the operator's file, ready for use. It is keyed by name.
type workflows map[string]workflow

// workflow is an entry of the operator's file, and the rules with that entry's policy and floor.
type workflow struct {
	config.Workflow
	rules *arbiter.Arbiter
	// gatewayPeers counts the other entries that have a gateway.
	gatewayPeers int
}

// workflow returns what holds now for a workflow, listed or not.
func (s *server) workflow(name string) workflow {
	if s.settings != nil {
		current := *s.settings.Current()
		for _, name := range [...]string{name, config.Default} {
			if entry, listed := current[name]; listed {
				return entry
			}
		}
	}
	return workflow{rules: s.rules}
}

func (s *server) loadSettings() (err error) {
	if s.SettingsFile == "" {
		return nil
	}
	if s.settings, err = reload.LoadOne(s.SettingsFile, s.parseSettings); err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	return nil
}

func (s *server) parseSettings(text []byte) (*workflows, error) {
	file, err := config.Parse(s.SettingsFile, text)
	if err != nil {
		return nil, err
	}
	if err := file.Resolve(os.Getenv); err != nil {
		return nil, err
	}
	ready := workflows{}
	for _, name := range slices.Sorted(maps.Keys(file.Workflows)) {
		entry := file.Workflows[name]
		rules, err := s.rules.With(entry.Policy, entry.Floor)
		if err != nil {
			return nil, &textfile.Error{File: s.SettingsFile, Line: entry.Line, Field: "workflows." + name, Cause: err.Error()}
		}
		ready[name] = workflow{Workflow: *entry, rules: rules}
	}
	for name := range ready {
		if name != config.Default {
			s.metrics.List(name)
		}
	}
	listGateways(s.gatewayMetrics, ready)
	for name, entry := range ready {
		if entry.Gateway != nil {
			s.desk.Metrics.List(name)
		}
	}
	return &ready, nil
}
