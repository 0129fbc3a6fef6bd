// Bench measures the arbiter beside proto.Unmarshal, an empty gRPC server and OPA, all in one run
// on loopback, and prints the ratios as Markdown. docs/performance.md gives the method.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type bench struct {
	Daemon  string        `default:"bin/arbiterd" help:"The daemon to measure."`
	OPA     []string      `name:"opa" default:"scripts/tool,opa" help:"The command that runs OPA."`
	Policy  string        `default:"bench/policy.rego" help:"OPA's policy."`
	Request string        `default:"testdata/typical.json" help:"The request to send. It must commit."`
	Only    []string      `default:"process,daemon,cpu,allowance,fairness,growth,stream" enum:"process,daemon,cpu,allowance,fairness,growth,stream,gateway" help:"The parts to run."`
	LiteLLM string        `name:"litellm" help:"The LiteLLM proxy's program, for the gateway part."`
	Rounds  int           `default:"7" help:"Turns that each side gets; the median counts."`
	Turn    time.Duration `default:"2s" help:"Length of a turn under load."`

	ServeEmpty string   `hidden:"" help:"Be the empty server, at this address."`
	ServeProxy []string `hidden:"" help:"Be ReverseProxy: an address and an upstream."`

	arbiter *arbiter.Arbiter
	typical *pb.ArbitrateRequest
	encoded []byte
	asJSON  []byte
	missed  []string
}

func main() {
	var b bench
	parser := kong.Parse(&b)
	if b.ServeEmpty != "" {
		parser.FatalIfErrorf(serveEmpty(b.ServeEmpty))
		return
	}
	if len(b.ServeProxy) == 2 {
		parser.FatalIfErrorf(serveProxy(b.ServeProxy[0], b.ServeProxy[1]))
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parser.FatalIfErrorf(b.run(ctx))
}

func (b *bench) load() (err error) {
	if b.asJSON, err = os.ReadFile(b.Request); err != nil {
		return err
	}
	b.typical = &pb.ArbitrateRequest{}
	if err := protojson.Unmarshal(b.asJSON, b.typical); err != nil {
		return fmt.Errorf("%s: %w", b.Request, err)
	}
	if b.encoded, err = proto.Marshal(b.typical); err != nil {
		return err
	}
	b.arbiter, err = arbiter.New(nil, evidence.DefaultLimits())
	return err
}

func (b *bench) run(ctx context.Context) error {
	if b.Rounds < 1 {
		return fmt.Errorf("--rounds is %d; it must be at least 1", b.Rounds)
	}
	if err := b.load(); err != nil {
		return err
	}
	fmt.Println("| What | Measured | Result | Target | |\n|---|---|---|---|---|")
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"process", b.inProcess}, {"daemon", b.throughDaemon}, {"cpu", b.cpuPerCall},
		{"allowance", b.allowance}, {"fairness", b.fairness}, {"growth", b.growth}, {"stream", b.oneMoreBranch},
		{"gateway", b.throughGateway},
	} {
		if slices.Contains(b.Only, part.name) {
			if err := part.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return b.verdict()
}
