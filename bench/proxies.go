package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
	"github.com/merge-arbiter/arbiterd/test/valkeytest"
)

// cannedModel answers at once and decodes nothing, so that it takes as little as it can of the processor.
// A stream is flushed event by event.
func cannedModel(reply scriptedmodel.Reply) http.Handler {
	record := func(request string) []byte {
		recorder := httptest.NewRecorder()
		scripted(reply).ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, string(scriptedmodel.Chat), strings.NewReader(request)))
		return recorder.Body.Bytes()
	}
	whole, events := record(`{"model":"model"}`), bytes.SplitAfter(record(`{"model":"model","stream":true}`), []byte("\n\n"))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // A failure shows in the caller.
		if r.Header.Get("Accept") != "text/event-stream" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(whole)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = w.Write(event)
			_ = http.NewResponseController(w).Flush()
		}
	})
}

// serveProxy is the stock ReverseProxy, but that it keeps a connection for each caller, as the gateway does.
func serveProxy(address, upstream string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: callers}
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise the start of a stream can close the request's body under the proxy, which then drops the stream.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
}

const liteLLMSettings = `
model_list:
  - model_name: model
    litellm_params: {model: openai/model, api_base: %s, api_key: none}
`

// liteLLMAt runs the LiteLLM proxy with a worker for each core, and keeps it from fetching anything.
func (b *bench) liteLLMAt(ctx context.Context, file string) func(string) *exec.Cmd {
	return func(address string) *exec.Cmd {
		host, port, _ := strings.Cut(address, ":")
		cmd := exec.CommandContext(ctx, b.LiteLLM, "--config", file, "--host", host, "--port", port, "--num_workers", fmt.Sprint(runtime.NumCPU()))
		cmd.Env = append(os.Environ(), "LITELLM_MASTER_KEY="+agentKey, "LITELLM_LOG=ERROR", "TIMEOUT_WORKER_HEALTHCHECK=300", "NO_PROXY=127.0.0.1")
		for _, list := range []string{"MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"} {
			cmd.Env = append(cmd.Env, "LITELLM_LOCAL_"+list+"=True")
		}
		// Its workers are processes of their own, which must end with it.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		return cmd
	}
}

func (b *bench) gatewayThroughput(ctx context.Context, rig *gatewayRig) error {
	var servers fleet
	defer servers.stop()
	proxy, err := servers.start("", func(address string) *exec.Cmd {
		return exec.CommandContext(ctx, os.Args[0], "--serve-proxy", address+","+rig.upstream)
	})
	if err != nil {
		return err
	}
	for _, stream := range []bool{false, true} {
		gated, proxied := turnAt(ctx, rig.base, shortConversation, stream), turnAt(ctx, "http://"+proxy.address, shortConversation, stream)
		figures, err := b.alternate(b.perSecond(gated), b.perSecond(proxied), b.spent(rig.process, gated), b.spent(proxy, proxied))
		if err != nil {
			return err
		}
		b.reportTurns("Turns a second"+ifStreamed(stream)+", over ReverseProxy's", figures, 0.7)
		b.report("The same for each second of CPU", times(figures[2], figures[3])+" a turn", figures[3].over(figures[2]), atLeast(0.7))
	}
	if err := b.withValkey(ctx, rig.upstream, proxy.address); err != nil {
		return err
	}
	return b.againstLiteLLM(ctx, rig, &servers)
}

// withValkey has no goal, since the store takes its share of the same processor.
func (b *bench) withValkey(ctx context.Context, upstream, proxy string) error {
	valkey, err := valkeytest.Launch()
	if err != nil {
		return err
	}
	defer valkey.Stop()
	daemon, err := daemontest.LaunchGateway(b.Daemon, fmt.Sprintf(gatewaySettings, upstream), "--gateway-store", valkey.URL)
	if err != nil {
		return err
	}
	defer daemon.Kill()
	figures, err := b.alternate(b.perSecond(turnAt(ctx, "http://"+daemon.GatewayAddr+"/shop", shortConversation, false)),
		b.perSecond(turnAt(ctx, "http://"+proxy, shortConversation, false)))
	if err == nil {
		show("Turns a second with Valkey, over ReverseProxy's", rates(figures[0], figures[1]), figures[0].over(figures[1]))
	}
	return err
}

func (b *bench) againstLiteLLM(ctx context.Context, rig *gatewayRig, servers *fleet) error {
	if b.LiteLLM == "" {
		fmt.Println("| Turns a second, over the LiteLLM proxy's | not measured without --litellm | | ≥ 20× | |")
		return nil
	}
	file, err := os.CreateTemp("", "litellm*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = fmt.Fprintf(file, liteLLMSettings, rig.upstream)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	lite, err := servers.start("", b.liteLLMAt(ctx, file.Name()))
	if err != nil {
		return err
	}
	other := b.perSecond(turnAt(ctx, "http://"+lite.address, shortConversation, false))
	// Its workers load their code during the first requests.
	_, err = b.alternate(other)
	if err == nil {
		var figures []series
		if figures, err = b.alternate(b.perSecond(turnAt(ctx, rig.base, shortConversation, false)), other); err == nil {
			b.reportTurns("Turns a second, over the LiteLLM proxy's", figures, 20)
		}
	}
	return errors.Join(err, lite.Cancel())
}

func (b *bench) reportTurns(what string, figures []series, goal float64) {
	b.report(what, rates(figures[0], figures[1]), figures[0].over(figures[1]), atLeast(goal))
}
