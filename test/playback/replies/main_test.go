package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func tempFile(t *testing.T, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("\ufeff"+strings.Join(lines, "\r\n\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTurnsThatTheVoteLosesAreCounted(t *testing.T) {
	turn := func(tool string, amount func(int) int) string {
		var replies []string
		for i := range drawn {
			replies = append(replies, fmt.Sprintf(`{"tool_calls":[{"function":{"name":%q,"arguments":"{\"to\":\"ada\",\"amount\":%d}"}}]}`, tool, amount(i)))
		}
		return `{"workflow":"shop","replies":[` + strings.Join(replies, ",") + `]}`
	}
	same, each := func(int) int { return 1 }, func(i int) int { return i }
	settings := tempFile(t, "workflows: {shop: {gateway: {upstream: UPSTREAM, tools: {look: {read: true}, pay: {targets: [to]}}}}}")
	var out strings.Builder
	err := playResamples(t.Context(), daemontest.Binary(t), tempFile(t, turn("pay", same), turn("pay", each), turn("look", each)), settings, 2, &out)
	if err != nil || strings.Count(out.String(), "2 of 4 turns lost (50.0%): 0 in silence, 2 no_agreement;") != 2 {
		t.Errorf("got %v, %s", err, &out)
	}
}

func TestTrafficThatIsStoppedFails(t *testing.T) {
	exchange := func(reply string) string {
		return fmt.Sprintf(`{"id":"one","path":"/v1/messages","request":{},"status":200,"type":"application/json","reply":%q}`, reply)
	}
	var out strings.Builder
	err := playTraffic(t.Context(), daemontest.Binary(t), tempFile(t, exchange(`{"content":[]}`), exchange(`{"content":[],"content":[]}`)), &out)
	if err == nil || !strings.Contains(out.String(), "1 of 2 exchanges got an error") {
		t.Errorf("got %v, %s", err, &out)
	}
}
