// Package arbiter turns evidence into decisions, as docs/rules.md lays down.
// It is deterministic: no clock, randomness or I/O.
package arbiter

import (
	"context"
	"errors"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Arbiter holds the defaults and limits that sessions share. It is safe for concurrent use.
type Arbiter struct{}

// New returns an arbiter. Fields that defaults leaves unset take the contract's defaults.
func New(defaults *pb.Policy, limits evidence.Limits) (*Arbiter, error) { return &Arbiter{}, nil }

// Arbitrate decides the request's merge node.
func (a *Arbiter) Arbitrate(ctx context.Context, req *pb.ArbitrateRequest) (*pb.Decision, error) {
	return nil, errors.ErrUnsupported
}

// Policy returns requested with the defaults filled in.
func (a *Arbiter) Policy(requested *pb.Policy) *pb.Policy { return requested }

// NewSession starts the evidence of one stream.
func (a *Arbiter) NewSession() *Session { return &Session{} }

// Session is one stream's evidence and answers. It is not safe for concurrent use.
type Session struct{}

// Apply takes one message and returns the decisions that it is owed.
func (s *Session) Apply(ctx context.Context, msg *pb.ArbitrateStreamRequest) ([]*pb.Decision, error) {
	return nil, errors.ErrUnsupported
}

// Policy returns the effective policy, once the first message is applied.
func (s *Session) Policy() *pb.Policy { return nil }

// Workflow returns the first message's workflow.
func (s *Session) Workflow() string { return "" }

// EvidenceBytes returns about the encoded size of the evidence held.
func (s *Session) EvidenceBytes() int { return 0 }

// Footprint returns about the heap memory that the session keeps alive.
func (s *Session) Footprint() int { return 0 }
