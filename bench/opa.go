package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
)

func (b *bench) opa(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.OPA[0], slices.Concat(b.OPA[1:], args)...)
	cmd.Stderr = os.Stderr
	return cmd
}

// opaEvaluation returns OPA's own median for a prepared query on parsed input, in nanoseconds.
func (b *bench) opaEvaluation(ctx context.Context) (float64, error) {
	output, err := b.opa(ctx, "bench", "--format=json", "--data", b.Policy, "--input", b.Request, `data.arbiter.decision.verdict = "COMMIT"`).Output()
	if err != nil {
		return 0, fmt.Errorf("opa bench: %w", err)
	}
	var result struct{ Extra map[string]float64 }
	if err := json.Unmarshal(output, &result); err != nil {
		return 0, fmt.Errorf("opa bench: %w", err)
	}
	median := result.Extra["histogram_timer_rego_query_eval_ns_median"]
	if median == 0 {
		return 0, fmt.Errorf("opa bench gave no median: %s", output)
	}
	return median, nil
}

func (b *bench) opaCall(ctx context.Context, address string) (func() error, error) {
	var body bytes.Buffer
	if err := json.Compact(&body, slices.Concat([]byte(`{"input":`), b.asJSON, []byte(`}`))); err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}
	return func() error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v1/data/arbiter/decision", bytes.NewReader(body.Bytes()))
		if err != nil {
			return err
		}
		response, err := client.Do(req)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err == nil && !bytes.Contains(answer, []byte(`"COMMIT"`)) {
			return fmt.Errorf("OPA answered %s", answer)
		}
		return err
	}, nil
}
