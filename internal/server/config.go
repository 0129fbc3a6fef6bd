package server

import (
	"io/fs"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/gateway"
	"github.com/merge-arbiter/arbiterd/internal/metrics"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Config is the daemon's settings. docs/operations.md describes each under its flag's name.
type Config struct {
	Listen, AdminListen string
	HTTPListen          string // empty for none
	SocketMode          fs.FileMode
	Pprof               bool

	TLSCert, TLSKey, TLSCA string
	TokenFile              string
	AllowInsecure          bool

	SettingsFile string // the operator's file; empty for none

	GatewayListen string // empty for none
	Gateway       gateway.Options
	Holds         HoldsConfig

	Policy *pb.Policy
	Limits evidence.Limits

	MemoryBudget      int64
	MaxStreams        int
	MaxConnections    int
	StreamIdleTimeout time.Duration
	TransferTimeout   time.Duration
	Keepalive         time.Duration
	MaxConnectionAge  time.Duration

	ShutdownDelay, ShutdownGrace time.Duration

	Workflows   metrics.Workflows
	DecisionLog decisionlog.Options // off if Path is empty; the server sets the callbacks
}
