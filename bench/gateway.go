package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/merge-arbiter/arbiterd/test/daemontest"
	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

const (
	shortConversation = 50_000
	usualConversation = 400_000
	modelLatency      = 200 * time.Millisecond
)

var (
	answering = scriptedmodel.Reply{Text: "Order A-10442 has left, and $42.50 was charged. " + strings.Repeat("It is on its way to you. ", 18) + "Track it with 1Z999AA1."}
	refunding = scriptedmodel.Calling("refund", `{"order_id":"A-LAST","reason":"It came broken."}`)
)

// gatewayRig is a daemon in front of a model.
type gatewayRig struct {
	*daemontest.Daemon
	process  *process
	base     string // the agent's base URL
	upstream string
}

func (b *bench) throughGateway(ctx context.Context) error {
	opened := make(chan struct{})
	slow := refunding
	slow.Delay = modelLatency
	for _, part := range []struct {
		model   http.Handler
		measure func(context.Context, *gatewayRig) error
	}{
		{cannedModel(answering), b.gatewayThroughput},
		{scripted(slow), b.votedLatency},
		{cannedModel(answering), b.conversationGrowth("a turn with no effect")},
		{scripted(refunding), b.conversationGrowth("a voted turn")},
		{talkingUntil(opened), b.openTurns(opened)},
	} {
		if err := b.withGateway(ctx, part.model, part.measure); err != nil {
			return err
		}
	}
	return nil
}

func scripted(reply scriptedmodel.Reply) http.Handler {
	return scriptedmodel.New(func(*scriptedmodel.Request) scriptedmodel.Reply { return reply })
}

// talkingUntil says too much to wait for the verdict, so that each stream begins. No two samples say the same.
func talkingUntil(goOn <-chan struct{}) http.Handler {
	return scriptedmodel.New(func(r *scriptedmodel.Request) scriptedmodel.Reply {
		return scriptedmodel.Reply{Text: fmt.Sprint(answering.Text, r.Number), Calls: refunding.Calls, Pause: goOn}
	})
}

func (b *bench) withGateway(ctx context.Context, model http.Handler, measure func(context.Context, *gatewayRig) error) error {
	upstream := httptest.NewServer(model)
	defer upstream.Close()
	daemon, err := daemontest.LaunchGateway(b.Daemon, fmt.Sprintf(gatewaySettings, upstream.URL))
	if err != nil {
		return err
	}
	defer daemon.Kill()
	return measure(ctx, &gatewayRig{daemon, &process{daemon.Command(), daemon.GatewayAddr}, "http://" + daemon.GatewayAddr + "/shop", upstream.URL})
}

// agentKey goes with every turn. Only the LiteLLM proxy checks it, as it does not start without a key.
var agentKey = "sk-" + rand.Text() + rand.Text()

var agent = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}, Timeout: 5 * time.Minute}

// beginTurn returns when the reply's headers have come. finish reads the rest, and checks that it is the model's.
func beginTurn(ctx context.Context, base string, body []byte, stream bool) (finish func() error, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+agentKey)
	if stream {
		request.Header.Set("Accept", "text/event-stream")
	}
	response, err := agent.Do(request) //nolint:bodyclose // finish closes it.
	return func() error {
		defer response.Body.Close()
		return checkReply(response)
	}, err
}

func checkReply(response *http.Response) error {
	reply, err := io.ReadAll(response.Body)
	if err != nil || bytes.Contains(reply, []byte(`"error"`)) || !bytes.Contains(reply, []byte(`"finish_reason":"`)) {
		return errors.Join(fmt.Errorf("%s: %s: %.500s", response.Request.URL, response.Status, reply), err)
	}
	return nil
}

func turnAt(ctx context.Context, base string, size int, stream bool) func() error {
	body := conversation(size, stream)
	return func() error {
		finish, err := beginTurn(ctx, base, body, stream)
		if err != nil {
			return err
		}
		return finish()
	}
}

func (b *bench) median(call func() error) func() (float64, error) {
	return func() (float64, error) {
		took, err := b.latencies(call)
		if err != nil {
			return 0, err
		}
		return took.median(), nil
	}
}

func (b *bench) votedLatency(ctx context.Context, rig *gatewayRig) error {
	for _, stream := range []bool{false, true} {
		figures, err := b.alternate(b.median(turnAt(ctx, rig.base, shortConversation, stream)), b.median(turnAt(ctx, rig.upstream, shortConversation, stream)))
		if err != nil {
			return err
		}
		b.report("A voted turn"+ifStreamed(stream)+", over one call to the model", times(figures[0], figures[1]), figures[0].over(figures[1]), atMost(2.2))
	}
	return nil
}

func ifStreamed(stream bool) string {
	if stream {
		return " (streamed)"
	}
	return ""
}

// conversationGrowth measures the daemon alone: its processor time, and the bytes that it allocates.
func (b *bench) conversationGrowth(what string) func(context.Context, *gatewayRig) error {
	return func(ctx context.Context, rig *gatewayRig) error {
		var allocated [2]series
		side := func(index, size int) func() (float64, error) {
			call := turnAt(ctx, rig.base, size, false)
			return func() (float64, error) {
				cpuBefore, bytesBefore, errBefore := rig.used()
				took, err := b.latencies(call)
				cpu, bytes, errAfter := rig.used()
				allocated[index] = append(allocated[index], (bytes-bytesBefore)/float64(len(took)))
				return float64(cpu-cpuBefore) / float64(len(took)), cmp.Or(errBefore, err, errAfter)
			}
		}
		figures, err := b.alternate(side(0, 10*usualConversation), side(1, usualConversation))
		if err != nil {
			return err
		}
		b.report("CPU time of "+what+", 4 MB over 400 KB", times(figures[0], figures[1]), figures[0].over(figures[1]), atMost(15))
		b.report("Bytes allocated for it", fmt.Sprintf("%.3g MB against %.3g MB", allocated[0].median()/1e6, allocated[1].median()/1e6),
			allocated[0].over(allocated[1]), atMost(allocationGrowthGoal))
		return nil
	}
}

func (rig *gatewayRig) used() (cpu time.Duration, allocated float64, err error) {
	cpu, errCPU := rig.process.cpu()
	samples, err := rig.Scrape()
	return cpu, samples["go_memstats_alloc_bytes_total"], errors.Join(errCPU, err)
}

// openTurns opens streams that the model leaves unfinished until the channel is closed. Then all are voted on at once.
func (b *bench) openTurns(opened chan<- struct{}) func(context.Context, *gatewayRig) error {
	return func(ctx context.Context, rig *gatewayRig) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		body := conversation(shortConversation, true)
		var open []func() error
		for range openStreams {
			finish, err := beginTurn(ctx, rig.base, body, true)
			if err != nil {
				return err
			}
			open = append(open, finish)
		}
		if err := b.reportMemory(fmt.Sprintf("Resident memory, peak with %d streamed turns open", openStreams), rig.process, "VmHWM", 256); err != nil {
			return err
		}
		close(opened)
		for _, finish := range open {
			if err := finish(); err != nil {
				return err
			}
		}
		peak, err := rig.process.memory("VmHWM")
		fmt.Printf("| The same, when all of them then vote at once | VmHWM | %.0f MiB | none | |\n", peak)
		return err
	}
}
