package secrets_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config/reload"
	"github.com/merge-arbiter/arbiterd/internal/server/secrets"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func accepts(tokens *secrets.Tokens, header string) bool {
	_, known := tokens.Grant(header)
	return known
}

func TestTokensMayHaveNamesAndWorkflows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	tokens, err := secrets.LoadTokens(write(t, path, "plain==\nplain==\nnamed name=ci\r\nlimited\tWorkflows=a,b  name=équipe\n"))
	if err != nil {
		t.Fatal(err)
	}
	for token, want := range map[string]secrets.Grant{"plain==": {}, "named": {Name: "ci"}, "limited": {Name: "équipe", Workflows: []string{"a", "b"}}} {
		got, known := tokens.Grant("Bearer " + token)
		if !known || !reflect.DeepEqual(got, want) || !got.Allows("b") || got.Allows("c") != (token != "limited") || got.Allows("") != (token != "limited") {
			t.Errorf("%s: got %+v, %v", token, got, known)
		}
	}
	// Each of these could leave a token with more rights than its writer meant.
	for _, line := range []string{
		"s3cret workflows=", "s3cret workflows=a, b", "s3cret workflow=a", "s3cret workflows=a workflows=b", "s3cret name=",
		"name=ci s3cret", "workflows=a", "one workflows=a",
	} {
		if _, err := secrets.LoadTokens(write(t, path, "one\n"+line)); err == nil || !strings.Contains(err.Error(), "tokens:2:") || strings.Contains(err.Error(), "s3cr") {
			t.Errorf("%q: got %v; want the line, and not the token", line, err)
		}
	}
}

func TestTokenFilesAsPeopleSaveThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens")
	for _, text := range []string{"one\ntwo\n", "one\ntwo", "# team\rone\rtwo", "\uFEFFone\r\ntwo\r\n", "# team\n\n  one \t\n\ntwo\n\n"} {
		tokens, err := secrets.LoadTokens(write(t, path, text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for header, want := range map[string]bool{"Bearer one": true, "Bearer two": true, "Bearer ": false, "Bearer # team": false, "Bearer ONE": false} {
			if accepts(tokens, header) != want {
				t.Errorf("%q: accepts %q: %v", text, header, !want)
			}
		}
	}
	for _, text := range []string{"one\nname s3cret\n", "one\rs3cret\ttwo", "one\ns3crét", "one\ns3cr\x00t"} {
		if _, err := secrets.LoadTokens(write(t, path, text)); err == nil || !strings.Contains(err.Error(), "tokens:2:") || strings.Contains(err.Error(), "s3cr") {
			t.Errorf("%q: got %v; want the line, and not the token", text, err)
		}
	}
}

func TestEachBadStateIsReportedOnce(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "tokens"), "good")
	tokens, err := secrets.LoadTokens(path)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	want := func(changes, fails bool, token string) {
		t.Helper()
		_, _ = tokens.Reload(now) // It only notes a change.
		now = now.Add(reload.Quiet)
		if changed, err := tokens.Reload(now); changed != changes || (err != nil) != fails || !accepts(tokens, "Bearer "+token) {
			t.Fatalf("got %v, %v; accepts %s: %v", changed, err, token, accepts(tokens, "Bearer "+token))
		}
	}
	want(false, false, "good")
	write(t, path, "a b")
	want(false, true, "good")
	want(false, false, "good")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	want(false, true, "good")
	want(false, false, "good")
	write(t, path, "better")
	want(true, false, "better")
	write(t, path, "")
	want(false, true, "better")
}
