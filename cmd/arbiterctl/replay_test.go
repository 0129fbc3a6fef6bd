package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
)

func TestReplayOfADaemonsLog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	for _, flag := range []string{"--explain", "--stream"} {
		// The requests set no max_faults, so replay must take the daemon's from the log.
		daemon := daemontest.Start(t, "--decision-log", log, "--max-faults", "2")
		arbiterctl(t, "", "check", "--addr", daemon.Addr, flag, examples+"smallest.yaml", examples+"diverged.yaml").want(t, exitReexpand, "PROVISIONAL")
		if err := daemon.Stop(); err != nil {
			t.Fatal(err)
		}
	}
	arbiterctl(t, "", "replay", log).want(t, exitOK, "Replayed 4 decisions from 2 calls and 2 streams: 0 would change.")
	arbiterctl(t, "", "replay", log, "--max-faults", "1").
		want(t, exitChanged, log+`:1: answer: PROVISIONAL, candidate "42" -> COMMIT "42"`, "2  PROVISIONAL -> COMMIT")
	arbiterctl(t, readFile(t, log), "replay", "-", "--max-faults", "1", "--output", "json").
		want(t, exitChanged, `{"after":{"node_id":"answer","verdict":"VERDICT_COMMIT"`, `{"totals":{"calls":2,"streams":2,"decisions":4,"changed":2,`)
}

func TestReplayOfRotatedAndDamagedFiles(t *testing.T) {
	lines := strings.SplitAfter(readFile(t, releasedLog), "\n")
	older, newer := tempFile(t, "log.1.gz", gzipped(t, lines[0]+lines[1])), tempFile(t, "log", strings.Join(lines[2:], ""))

	const whole = "Replayed 4 decisions from 1 call and 2 streams: 0 would change."
	arbiterctl(t, "", "replay", newer, older).want(t, exitOK, whole)
	arbiterctl(t, "", "replay", newer).want(t, exitBadInput, "log:2: stream", "earlier file", "Replayed 1 decision ", "Skipped 2 decisions")
	arbiterctl(t, `{"format":2}`+"\n"+lines[2][:90], "replay", newer, older, "-").want(t, exitBadInput, "<stdin>:1: the record has format 2", "<stdin>:2: the line is torn", whole)
	arbiterctl(t, "", "replay", "-").want(t, exitBadInput, "no record")
	arbiterctl(t, "", "replay", newer+".missing").want(t, exitCouldNotRun, "no such file")
}
