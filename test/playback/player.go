package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/merge-arbiter/arbiterd/test/scriptedmodel"
)

// player is both the agent and the model of a recorded turn.
type player struct {
	gateway string
	// playing has the recorded reply of the turn in flight, under the model name that its request gives.
	playing sync.Map
	played  int
}

// outcome is what the gateway did with a turn.
type outcome struct {
	turn    int
	voted   bool
	heldFor string
	// doubtful has the values that a person would be asked to approve.
	doubtful []string
	// calls counts the samples that the gateway sent for, with those that it cancelled.
	calls int
}

// reply makes the recorded calls in every sample, which is the worst case for a vote.
func (p *player) reply(r *scriptedmodel.Request) scriptedmodel.Reply {
	found, ok := p.playing.Load(r.Model)
	if !ok {
		return scriptedmodel.Reply{Status: http.StatusGone} // Its turn has been decided without it.
	}
	recorded := found.(message)
	// The number keeps a long text from looking like a cache's copy.
	reply := scriptedmodel.Reply{Text: fmt.Sprintf("%s (%d)", recorded.Content, r.Number)}
	for _, call := range recorded.ToolCalls {
		reply.Calls = append(reply.Calls, scriptedmodel.Call(call.Function))
	}
	return reply
}

func (p *player) play(ctx context.Context, r run) ([]outcome, error) {
	var outcomes []outcome
	for _, turn := range r.Turns {
		o, err := p.playTurn(ctx, r, turn)
		if err != nil {
			return nil, fmt.Errorf("turn %d: %w", turn, err)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func (p *player) playTurn(ctx context.Context, r run, turn int) (outcome, error) {
	recorded, err := r.reply(turn)
	if err != nil {
		return outcome{}, err
	}
	p.played++
	name := "recording-" + strconv.Itoa(p.played)
	p.playing.Store(name, recorded)
	defer p.playing.Delete(name)
	status, header, body, err := p.post(ctx, r.Workflow, map[string]any{"model": name, "messages": r.Messages[:turn]})
	if err != nil {
		return outcome{}, err
	}
	o := outcome{turn: turn, heldFor: header.Get("X-Arbiter-Held"), calls: 1}
	if branches, err := strconv.Atoi(header.Get("X-Arbiter-Branches")); err == nil {
		o.voted, o.calls = true, branches
	}
	if status == http.StatusUnprocessableEntity && o.heldFor != "" {
		var held struct {
			Error struct {
				Proposals []struct{ Unvouched []struct{ Value string } }
			}
		}
		err := json.Unmarshal(body, &held)
		for _, proposal := range held.Error.Proposals {
			for _, target := range proposal.Unvouched {
				o.doubtful = append(o.doubtful, target.Value)
			}
		}
		return o, err
	}
	var answer struct{ Choices []struct{ Message message } }
	if json.Unmarshal(body, &answer) != nil || len(answer.Choices) != 1 || !slices.Equal(answer.Choices[0].Message.ToolCalls, recorded.ToolCalls) {
		return o, fmt.Errorf("the answer is neither a hold nor the recorded calls: status %d, %.500q", status, body)
	}
	return o, nil
}

func (p *player) post(ctx context.Context, workflow string, fields map[string]any) (int, http.Header, []byte, error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return 0, nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.gateway+"/"+url.PathEscape(workflow)+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return 0, nil, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, response.Header, body, err
}
