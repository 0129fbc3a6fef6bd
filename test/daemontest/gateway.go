package daemontest

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// LaunchGateway starts a daemon with a gateway on a free port, under an operator's file with the given text.
// The caller must Stop or Kill it.
func LaunchGateway(binary, settings string, args ...string) (*Daemon, error) {
	dir, err := os.MkdirTemp("", "arbiterd")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "arbiter.yaml")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	command := exec.Command(binary, append([]string{"--config", file, "--gateway-listen", "127.0.0.1:0"}, args...)...)
	command.Env = []string{} // The user's ARBITERD_ settings would change the results.
	d, err := Launch(command)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	d.scratch = dir
	return d, nil
}
