package config

import (
	"strings"
	"testing"
	"time"
)

func holdingOf(workflows string) (*Gateway, error) {
	file, err := Parse("arbiter.yaml", []byte("workflows:\n"+workflows))
	if err != nil {
		return nil, err
	}
	return file.Workflows["a"].Gateway, nil
}

func TestTheDigestFollowsTheSettingsAndNotTheirLayout(t *testing.T) {
	const usual = "  a: {gateway: {upstream: u, tools: {pay: {targets: [to]}}}}"
	first, err := holdingOf(usual)
	// Stored holds have this digest, so an upgrade that changed it would drop them.
	if err != nil || first.Wait != 9*time.Minute || first.Digest != "fef8ebed09301a8ce2ccce08" {
		t.Fatalf("got %v, %v", first, err)
	}
	for text, same := range map[string]bool{
		"  # A comment.\n  a:\n    gateway:\n      tools:\n        pay: {targets: ['to']}\n      upstream: u":    true,
		"  b: {gateway: &b {upstream: v, tools: {pay: {targets: [to]}}}}\n  a: {gateway: {<<: *b, upstream: u}}": true,
		strings.Replace(usual, "[to]", "[to, cc]", 1):                                                            false,
		strings.Replace(usual, "targets", "prose", 1):                                                            false,
		strings.Replace(usual, "{gateway", "{policy: {max_faults: 2}, gateway", 1):                               false,
	} {
		if other, err := holdingOf(text); err != nil || (other.Digest == first.Digest) != same {
			t.Errorf("%s: got %v and %v, want them equal: %t", text, other, err, same)
		}
	}
}

func TestMistakesInHoldingNameTheirKey(t *testing.T) {
	for _, setting := range []string{"wait: 9", "wait: 0s", "wait: 25h", "notify: chat.example/s3cret", "notify: 'https://u:s3cret@chat.example'", "notify: [s3cret]"} {
		key, _, _ := strings.Cut(setting, ":")
		_, err := holdingOf("  a: {gateway: {upstream: u, " + setting + "}}")
		if err == nil || !strings.Contains(err.Error(), "gateway."+key) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}
