package simulate

import (
	"slices"
	"testing"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/ctl/simulate/world"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
)

func TestRepairingAThinDraftCostsAtMostAQuarterOfARestart(t *testing.T) {
	rules, err := arbiter.New(nil, evidence.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	scenarios := world.Scenarios()
	thinDraft := scenarios[slices.IndexFunc(scenarios, func(s world.Scenario) bool { return s.Name == "thin-draft" })]
	row := newRow(thinDraft)
	for _, result := range (Simulation{Seed: 1, Open: func() Stream { return rules.NewSession() }}).playBatch(t.Context(), thinDraft, 0, 500) {
		if result.err != nil {
			t.Fatal(result.err)
		}
		row.add(result.task, result.outcomes)
	}
	repairs, restarts := row.Arbiter.largeAskingEach+row.Arbiter.largeAskingLast, row.Restart.largeAskingEach+row.Restart.largeAskingLast
	if repairs == 0 || 4*repairs > restarts {
		t.Errorf("repairs took %d extra branches, and restarts %d", repairs, restarts)
	}
}
