package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"go.uber.org/zap/zapcore"

	"github.com/merge-arbiter/arbiterd/internal/buildinfo"
	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	"github.com/merge-arbiter/arbiterd/internal/server"
)

const envPrefix = "ARBITERD"

type flags struct {
	Serve   struct{}         `cmd:"" default:"1" help:"Run the daemon. This is the default."`
	Health  struct{}         `cmd:"" help:"Exit with 0 if the daemon at --admin-listen is ready, else with 1."`
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Listen      string   `group:"Listeners" default:"127.0.0.1:7470" help:"The gRPC API: HOST:PORT or unix:///PATH."`
	AdminListen string   `group:"Listeners" default:"127.0.0.1:7471" help:"/metrics, /healthz and /readyz."`
	HTTPListen  string   `group:"Listeners" name:"http-listen" placeholder:"ADDRESS" help:"Serve Arbitrate as JSON over HTTP too."`
	SocketMode  fileMode `group:"Listeners" default:"0660" help:"Permissions of Unix sockets."`
	Pprof       bool     `group:"Listeners" help:"Serve /debug/pprof/ on the admin listener."`

	Config string           `group:"Policy defaults" placeholder:"FILE" help:"The operator's file: each workflow's policy, floor and gateway."`
	Policy policyflag.Flags `group:"Policy defaults" embed:""`

	Gateway gatewayFlags `group:"Gateway" embed:"" prefix:"gateway-"`
	Holds   holdFlags    `group:"Holds" embed:""`

	TLSCert       string `group:"Security" name:"tls-cert" placeholder:"FILE" help:"The API's certificate chain, in PEM."`
	TLSKey        string `group:"Security" name:"tls-key" placeholder:"FILE" help:"Its private key."`
	TLSCA         string `group:"Security" name:"tls-ca" placeholder:"FILE" help:"Require client certificates from these authorities (mutual TLS)."`
	TokenFile     string `group:"Security" placeholder:"FILE" help:"Require one of these bearer tokens. Each line is TOKEN [name=NAME] [workflows=A,B]."`
	AllowInsecure bool   `group:"Security" help:"Serve the API beyond loopback without TLS or without authentication."`

	Limit struct {
		MessageBytes    byteSize `default:"${message_bytes}" help:"One message, either way."`
		EvidenceBytes   byteSize `default:"${evidence_bytes}" help:"The evidence that a stream holds."`
		Nodes           count    `default:"${nodes}" help:"Nodes of a call or stream."`
		Branches        count    `default:"${branches}" help:"Branches of a call or stream."`
		BranchesPerNode count    `default:"${branches_per_node}" help:"Branches of one node."`
		Elements        count    `default:"${elements}" help:"All other list elements together."`
		IDBytes         byteSize `default:"${id_bytes}" name:"id-bytes" help:"An id, hash, digest, fault domain or workflow."`
		KeyBytes        byteSize `default:"${key_bytes}" help:"A key."`
		MaxFaults       count    `default:"${max_faults}" help:"The greatest max_faults."`
		Count           count    `default:"${count}" help:"Any other count."`
	} `group:"Limits on evidence" embed:"" prefix:"limit-"`

	MemoryBudget      byteSize `group:"Load" placeholder:"SIZE" help:"Memory for calls and streams (about half the cgroup's limit, or 2GiB without one)."`
	MaxStreams        count    `group:"Load" default:"4096" help:"Open streams, over all connections."`
	MaxConnections    count    `group:"Load" default:"1024" help:"Open connections on each listener."`
	StreamIdleTimeout period   `group:"Load" default:"30m" help:"End a stream that sends nothing for this long."`
	TransferTimeout   period   `group:"Load" default:"1m" help:"Time that a client has to finish a message, or to read a response."`
	Keepalive         period   `group:"Load" default:"1m" help:"Ping a connection that is silent for this long."`
	MaxConnectionAge  period   `group:"Load" default:"5m" help:"Have clients reconnect after this long. Open streams go on."`

	ShutdownDelay time.Duration `group:"Shutdown" default:"0s" help:"Go on serving for this long after readiness fails."`
	ShutdownGrace period        `group:"Shutdown" default:"2m" help:"Exit within this long of SIGTERM, the delay included."`

	LogFormat      string        `group:"Logs and metrics" default:"json" enum:"json,console" help:"json or console."`
	LogLevel       zapcore.Level `group:"Logs and metrics" default:"info" help:"debug, info, warn or error."`
	MaxWorkflows   uint16        `group:"Logs and metrics" default:"100" help:"Values of the workflow label; later ones become \"other\"."`
	KnownWorkflows []string      `group:"Logs and metrics" placeholder:"NAME" help:"Workflows whose series exist from the start."`

	DecisionLog            string   `group:"Decision log" placeholder:"FILE" help:"Append evidence and decisions to this file, or with - to standard output. SIGHUP reopens the file."`
	DecisionLogQueueBytes  byteSize `group:"Decision log" default:"8MiB" help:"Records that may wait for the disk."`
	DecisionLogOverflow    string   `group:"Decision log" default:"block" enum:"block,drop" help:"When the queue is full: block the call, or drop the record."`
	DecisionLogRotateBytes byteSize `group:"Decision log" placeholder:"SIZE" help:"Rename the file to FILE.1, and so on, when it reaches this size."`
	DecisionLogKeep        count    `group:"Decision log" default:"4" help:"Files to keep of those that the daemon rotated."`
}

func newParser(f *flags) *kong.Kong {
	limits := evidence.DefaultLimits()
	return kong.Must(f,
		kong.Name("arbiterd"),
		kong.Description("Decides whether a vote among parallel attempts at a task may be acted on."),
		kong.DefaultEnvars(envPrefix),
		kong.Vars{
			"version":           "arbiterd " + buildinfo.Version,
			"message_bytes":     fmt.Sprint(limits.MessageBytes>>20, "MiB"),
			"evidence_bytes":    fmt.Sprint(limits.EvidenceBytes>>20, "MiB"),
			"nodes":             fmt.Sprint(limits.Nodes),
			"branches":          fmt.Sprint(limits.Branches),
			"branches_per_node": fmt.Sprint(limits.BranchesPerNode),
			"elements":          fmt.Sprint(limits.Elements),
			"id_bytes":          fmt.Sprint(limits.IDBytes),
			"key_bytes":         fmt.Sprint(limits.KeyBytes),
			"max_faults":        fmt.Sprint(limits.MaxFaults),
			"count":             fmt.Sprint(limits.Count),
		},
	)
}

func (f *flags) check() error {
	switch {
	case f.MemoryBudget != 0 && f.MemoryBudget < memory.MinBudget:
		return errors.New("--memory-budget: must be at least 1MiB")
	case f.Gateway.Listen != "" && f.Config == "":
		return errors.New("--gateway-listen: needs --config, the file that names each workflow's upstream")
	case f.ShutdownDelay < 0 || f.ShutdownDelay >= time.Duration(f.ShutdownGrace):
		return errors.New("--shutdown-delay: must be at least 0s and less than --shutdown-grace")
	case slices.ContainsFunc(f.KnownWorkflows, func(name string) bool { return !utf8.ValidString(name) }):
		return errors.New("--known-workflows: not valid UTF-8")
	}
	return nil
}

func (f *flags) config() (server.Config, error) {
	policy, err := f.Policy.Policy()
	holds, holdsErr := f.Holds.config()
	budget := int64(f.MemoryBudget)
	if budget == 0 {
		budget = memory.DefaultBudget(os.DirFS("/"))
	}
	return server.Config{
		Listen: f.Listen, AdminListen: f.AdminListen, HTTPListen: f.HTTPListen,
		SocketMode: fs.FileMode(f.SocketMode),
		Pprof:      f.Pprof,

		TLSCert: f.TLSCert, TLSKey: f.TLSKey, TLSCA: f.TLSCA,
		TokenFile:     f.TokenFile,
		AllowInsecure: f.AllowInsecure,

		SettingsFile: f.Config,

		GatewayListen: f.Gateway.Listen, Gateway: f.Gateway.options(), Holds: holds,

		Policy: policy,
		Limits: evidence.Limits{
			MessageBytes:    int(f.Limit.MessageBytes),
			EvidenceBytes:   int(f.Limit.EvidenceBytes),
			Nodes:           int(f.Limit.Nodes),
			Branches:        int(f.Limit.Branches),
			BranchesPerNode: int(f.Limit.BranchesPerNode),
			Elements:        int(f.Limit.Elements),
			IDBytes:         int(f.Limit.IDBytes),
			KeyBytes:        int(f.Limit.KeyBytes),
			MaxFaults:       int(f.Limit.MaxFaults),
			Count:           int(f.Limit.Count),
		},

		MemoryBudget:      budget,
		MaxStreams:        int(f.MaxStreams),
		MaxConnections:    int(f.MaxConnections),
		StreamIdleTimeout: time.Duration(f.StreamIdleTimeout),
		TransferTimeout:   time.Duration(f.TransferTimeout),
		Keepalive:         time.Duration(f.Keepalive),
		MaxConnectionAge:  time.Duration(f.MaxConnectionAge),
		ShutdownDelay:     f.ShutdownDelay,
		ShutdownGrace:     time.Duration(f.ShutdownGrace),

		Workflows: metrics.Workflows{Max: int(f.MaxWorkflows), Known: f.KnownWorkflows},
		DecisionLog: decisionlog.Options{
			Path: f.DecisionLog, QueueBytes: int(f.DecisionLogQueueBytes), Drop: f.DecisionLogOverflow == "drop",
			Rotation: decisionlog.Rotation{Bytes: int64(f.DecisionLogRotateBytes), Keep: int(f.DecisionLogKeep)},
		},
	}, errors.Join(err, holdsErr, f.check())
}
