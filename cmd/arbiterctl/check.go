package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/ctl/decider"
	"github.com/merge-arbiter/arbiterd/internal/ctl/picture"
	"github.com/merge-arbiter/arbiterd/internal/ctl/render"
	"github.com/merge-arbiter/arbiterd/internal/dial"
	"github.com/merge-arbiter/arbiterd/internal/input/requestfile"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type checkCommand struct {
	Files   []string      `arg:"" name:"file" help:"Files of requests; - is standard input."`
	Output  string        `short:"o" enum:"text,json,dot" default:"text" help:"text, json (one response a line) or dot (a Graphviz picture)."`
	Explain bool          `help:"Also give the policy, each node's verdict and each branch's standing."`
	Stream  bool          `help:"Send the nodes, then the branches one by one, then ask for the merge node."`
	Timeout time.Duration `default:"1m" help:"Time allowed for each request; 0 is no limit."`

	Policy     policyflag.Flags   `embed:"" group:"Policy, in place of the files'"`
	Connection decider.Connection `embed:"" group:"Daemon"`
}

func (*checkCommand) Help() string {
	return "Exit status: 0 all COMMIT, 1 could not run, 2 bad input, else 3, 4 or 5 for the worst of PROVISIONAL, REEXPAND and ESCALATE."
}

func (cmd *checkCommand) Run(ctx context.Context, c *console) error {
	override, err := policyOverride(cmd.Policy)
	if err != nil {
		return err
	}
	rules, hangUp, err := cmd.connect()
	if err != nil {
		return err
	}
	defer hangUp()

	var summary render.Summary
	for _, request := range c.requests(cmd.Files) {
		request.Message.Policy = policyflag.Override(request.Message.GetPolicy(), override)
		request.Message.Explain = request.Message.GetExplain() || cmd.Explain || cmd.Output == "dot"
		decision, err := cmd.decide(ctx, rules, request.Message)
		if c.refused(request, err) {
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", request.Place(), err)
		}
		if err := c.print(cmd.format(request, decision, summary.Decided == 0)); err != nil {
			return err
		}
		summary.Add(decision)
		c.outcome = max(c.outcome, verdictStatus(decision.GetVerdict()))
	}
	if summary.Bad = c.bad; cmd.Output == "text" && summary.Decided > 0 && summary.Decided+summary.Bad > 1 {
		return c.print("\n"+summary.String(), nil)
	}
	return nil
}

func (cmd *checkCommand) connect() (rules decider.Decider, hangUp func(), err error) {
	if err := cmd.Connection.Check(); err != nil {
		return nil, nil, usageError{err}
	}
	if cmd.Connection.Addr == "" {
		return decider.InProcess, func() {}, nil
	}
	options, err := cmd.Connection.Options()
	if err != nil {
		return nil, nil, err
	}
	conn, err := dial.Daemon(cmd.Connection.Addr, options)
	if errors.Is(err, dial.ErrTokenInTheClear) {
		err = fmt.Errorf("%w; add --tls, --tls-ca or --allow-insecure", err)
	}
	if err != nil {
		return nil, nil, usageError{err}
	}
	return decider.Remote(conn), func() { conn.Close() }, nil
}

func (cmd *checkCommand) decide(ctx context.Context, rules decider.Decider, req *pb.ArbitrateRequest) (*pb.Decision, error) {
	if cmd.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmd.Timeout)
		defer cancel()
	}
	ask := decider.Call
	if cmd.Stream {
		ask = decider.Stream
	}
	decision, err := ask(ctx, rules, req)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no decision within --timeout %s: %w", cmd.Timeout, err)
	}
	return decision, err
}

func (cmd *checkCommand) format(request *requestfile.Request, decision *pb.Decision, first bool) (string, error) {
	switch cmd.Output {
	case "dot":
		return picture.DOT(request.Message, decision), nil
	case "json":
		return render.JSONLine(render.Proto{Message: &pb.ArbitrateResponse{Decision: decision}})
	}
	text := printable.Text(request.Place()) + ": " + render.Decision(decision, request.Message)
	if !first {
		text = "\n" + text
	}
	return text, nil
}

func verdictStatus(verdict pb.Verdict) int {
	switch verdict {
	case pb.Verdict_VERDICT_COMMIT:
		return exitOK
	case pb.Verdict_VERDICT_PROVISIONAL:
		return exitProvisional
	case pb.Verdict_VERDICT_REEXPAND:
		return exitReexpand
	}
	return exitEscalate
}
