package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/merge-arbiter/arbiterd/internal/config"
	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/sample"
	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// resampled is the replies of one model to one conversation.
type resampled struct {
	ID, Workflow string
	Replies      []struct {
		Content   string
		ToolCalls []struct{ Function scriptedmodel.Call } `json:"tool_calls"`
	}
}

// drawn is how many replies a turn has to hand, which is one more than a vote may take.
const drawn = 8

// draw returns replies in a random order, without replacement.
func (r resampled) draw(random *rand.Rand) (replies []scriptedmodel.Reply) {
	for _, i := range random.Perm(len(r.Replies))[:drawn] {
		reply := scriptedmodel.Reply{Text: r.Replies[i].Content}
		for _, call := range r.Replies[i].ToolCalls {
			reply.Calls = append(reply.Calls, call.Function)
		}
		replies = append(replies, reply)
	}
	return replies
}

// dealer serves the replies of the turn in flight in their order. A request names its turn as the model.
type dealer struct {
	mu      sync.Mutex
	turn    string
	replies []scriptedmodel.Reply
}

func (d *dealer) deal(turn string, replies []scriptedmodel.Reply) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.turn, d.replies = turn, replies
}

func (d *dealer) reply(r *scriptedmodel.Request) (next scriptedmodel.Reply) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.Model != d.turn || len(d.replies) == 0 {
		return scriptedmodel.Reply{Status: http.StatusGone} // Its turn has been decided without it.
	}
	next, d.replies = d.replies[0], d.replies[1:]
	return next
}

// request offers each tool that the replies call, and names each of their values, so that only the vote can hold.
func request(turn string, replies []scriptedmodel.Reply, stream bool) ([]byte, error) {
	var values []string
	offers := map[string]object{}
	for _, reply := range replies {
		for _, call := range reply.Calls {
			values = append(values, sample.Leaves(call.Arguments)...)
			offers[call.Name] = object{"type": "function", "function": object{"name": call.Name}}
		}
	}
	return json.Marshal(object{"model": turn, "stream": stream, "tools": slices.Collect(maps.Values(offers)), "messages": []object{
		{"role": "system", "content": strings.Join(values, "\n\n")}, {"role": "user", "content": "Go on."},
	}})
}

func readTools(path string) (*config.File, map[string]any, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := config.Parse(path, text)
	if err != nil {
		return nil, nil, err
	}
	var plain struct {
		Workflows map[string]struct{ Gateway struct{ Tools object } }
	}
	err = yaml.Unmarshal(text, &plain)
	toolsByWorkflow := map[string]any{}
	for name, workflow := range plain.Workflows {
		toolsByWorkflow[name] = workflow.Gateway.Tools
	}
	return file, toolsByWorkflow, err
}

// losses counts the turns whose first reply has an effect.
type losses struct {
	turns, silent, calls int
	held                 map[string]int // by reason
}

func (l *losses) add(a answer) error {
	if a.held == "" && (a.status != http.StatusOK || strings.Contains(a.body, `"code":"arbiter_`)) {
		return fmt.Errorf("the answer is neither a hold nor a reply: status %d, %.500q", a.status, a.body)
	}
	calls, err := strconv.Atoi(a.branches)
	if l.turns, l.calls = l.turns+1, l.calls+calls; a.held != "" {
		l.held[a.held]++
	} else if !strings.Contains(a.body, `"function":{`) {
		l.silent++
	}
	return err
}

func (l *losses) String() string {
	lost, reasons := l.silent, ""
	for _, reason := range slices.Sorted(maps.Keys(l.held)) {
		lost, reasons = lost+l.held[reason], reasons+fmt.Sprintf(", %d %s", l.held[reason], reason)
	}
	return fmt.Sprintf("%d of %d turns lost (%.1f%%): %d in silence%s; %.2f model calls a turn",
		lost, l.turns, 100*float64(lost)/float64(l.turns), l.silent, reasons, float64(l.calls)/float64(l.turns))
}

// playResamples counts the turns that the vote alone loses: it holds them, or the agent gets a reply with no call.
func playResamples(ctx context.Context, binary, path, settings string, draws int, out io.Writer) (err error) {
	turns, err := readLines[resampled](path)
	if err != nil {
		return err
	}
	file, toolsByWorkflow, err := readTools(settings)
	if err != nil {
		return err
	}
	d := &dealer{}
	r, err := startRig(binary, scriptedmodel.New(d.reply), toolsByWorkflow)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.stop()) }()

	for _, stream := range []bool{false, true} {
		random, lost := rand.New(rand.NewPCG(1, 1)), &losses{held: map[string]int{}}
		for i, turn := range turns {
			workflow := file.Workflows[turn.Workflow]
			if workflow == nil || workflow.Gateway == nil || len(turn.Replies) < drawn {
				return fmt.Errorf("%s: record %d needs %d replies, and a workflow with a gateway in %s", path, i+1, drawn, settings)
			}
			for draw := range draws {
				replies, name := turn.draw(random), fmt.Sprint(stream, "-", i, "-", draw)
				if !slices.ContainsFunc(replies[0].Calls, func(call scriptedmodel.Call) bool {
					return workflow.Gateway.Tools.IsEffect(tools.Call{Name: call.Name, Arguments: call.Arguments})
				}) {
					continue
				}
				d.deal(name, replies)
				if err := playDraw(ctx, r, turn.Workflow, name, replies, stream, lost); err != nil {
					return fmt.Errorf("%s: %w", turn.ID, err)
				}
			}
		}
		fmt.Fprintf(out, "%s: %s\n", map[bool]string{false: "Unstreamed", true: "Streamed"}[stream], lost)
	}
	return nil
}

func playDraw(ctx context.Context, r *rig, workflow, name string, replies []scriptedmodel.Reply, stream bool, lost *losses) error {
	body, err := request(name, replies, stream)
	if err != nil {
		return err
	}
	a, err := r.post(ctx, "/"+workflow+string(scriptedmodel.Chat), name, body)
	if err != nil {
		return err
	}
	return lost.add(a)
}
