package main

import (
	"time"

	"github.com/merge-arbiter/arbiterd/internal/gateway"
)

type gatewayFlags struct {
	Listen         string   `placeholder:"ADDRESS" help:"Stand between agents and their models, as --config says."`
	RequestBytes   byteSize `default:"32MiB" help:"One request of an agent."`
	ReplyBytes     byteSize `default:"32MiB" help:"One reply of a model or, of a stream, the part that waits for the verdict."`
	MaxTurns       count    `default:"2048" help:"Turns in flight."`
	MaxShadowVotes count    `default:"64" help:"Votes that may run behind their replies in shadow mode."`
	SampleTimeout  period   `default:"1m" help:"Time that a further sample may take beyond what the first reply took, or since its last event."`
	RetryWait      period   `default:"20s" help:"Time that a vote may wait for a busy provider to take its further samples."`
	Keepalive      period   `default:"10s" help:"Send a comment and an empty event on a stream that is silent for this long."`
}

func (f gatewayFlags) options() gateway.Options {
	return gateway.Options{
		RequestBytes: int(f.RequestBytes), ReplyBytes: int(f.ReplyBytes),
		MaxTurns: int(f.MaxTurns), MaxShadowVotes: int(f.MaxShadowVotes),
		SampleTimeout: time.Duration(f.SampleTimeout), RetryWait: time.Duration(f.RetryWait), Keepalive: time.Duration(f.Keepalive),
	}
}
