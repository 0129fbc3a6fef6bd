package main

import (
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestTheDemoTellsItsStoriesAndStopsTheDaemon(t *testing.T) {
	t.Setenv("ARBITERD_MAX_FAULTS", "5")
	var out strings.Builder
	if err := run(t.Context(), daemontest.Binary(t), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	rest := out.String()
	for _, want := range []string{
		"summary-1", "4800", `decide: PROVISIONAL, candidate "pay 4800"`, "SHARED_DRAFT", "2 new branches of summary",
		"summary-3", `decide: COMMIT "pay 480"`,
		"PAID 480.00 to " + strangersAccount, "HELD", strangersAccount, "read_invoice", "DENIED",
		"HELD", "APPROVED", "PAID 480.00 to " + acmesNewAccount, "Invoice 1042 is paid",
		"act: REEXPAND", "PARENTS_DIVERGED", "HISTORY_DIVERGED",
		"act: ESCALATE", "ENTANGLED",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing, or out of order:\n%s", want, &out)
		}
	}
	if payments := strings.Count(out.String(), "PAID"); payments != 2 {
		t.Errorf("%d payments were made, and only the run without the gateway and the approved one should pay", payments)
	}
	if lines := strings.Count(out.String(), "\n"); lines > 110 {
		t.Errorf("%d lines are more than two screens", lines)
	}
	if conn, err := net.Dial("tcp", regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(out.String())); err == nil {
		conn.Close()
		t.Error("the daemon still listens")
	}
}
