package arbiter

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/validate"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Session is one stream's evidence and answers. It is not safe for concurrent use.
type Session struct {
	arbiter  *Arbiter
	policy   *pb.Policy
	workflow string
	runID    string
	store    evidence.Store
	failure  error
	meter    Meter  // of the message at hand; may be nil
	message  uint32 // counts from one
	// askedOnly leaves out the decisions that a stream volunteers.
	askedOnly bool

	states []*state       // by Node.Index
	graph  validate.Graph // of the message at hand
	refresher
	// withheld are the nodes whose COMMIT the last response had no room for.
	withheld []*state
}

// state is all that a session knows about one node. The worst request has 50,000 and little else, so it is kept small.
type state struct {
	validate.Judgement
	trail
	answer answer

	// The last messages in which the node got a branch, was asked about and was considered.
	grownIn, askedIn, dueIn uint32
	metIn                   uint32  // the last walk for blame that met it
	domainBytes             uint32  // of the sets that its last judging made
	queued                  [2]bool // by tier
	cause                   cause
	// owesRerun marks a given node that has been poisoned since it was last replaced.
	owesRerun bool
}

// answer is what a stream was last told about a node. Its verdict is UNSPECIFIED if nothing.
type answer struct {
	verdict pb.Verdict
	value   string
}

// NewSession starts the evidence of one stream.
func (a *Arbiter) NewSession() *Session {
	s := &Session{arbiter: a}
	s.graph = validate.Graph{Store: &s.store, Judged: func(node *evidence.Node) *validate.Judgement { return &s.of(node).Judgement }}
	return s
}

func (s *Session) of(node *evidence.Node) *state { return s.states[node.Index] }

// Policy returns the first message's policy with the defaults filled in. It is not raised to the floor.
func (s *Session) Policy() *pb.Policy { return s.policy }

// Workflow returns the first message's workflow.
func (s *Session) Workflow() string { return s.workflow }

// RunID returns the first message's run id.
func (s *Session) RunID() string { return s.runID }

// EvidenceBytes returns about the encoded size of the evidence held.
func (s *Session) EvidenceBytes() int {
	return s.store.Bytes()
}

// Footprint returns about the heap memory that the session keeps alive.
func (s *Session) Footprint() int {
	return s.store.Footprint() + s.domainBytes
}

// Answer takes one message, which must not change afterwards, and returns the decisions and terms that it is owed.
// An error is final: part of the message may be in, and no decision is made with a piece left out.
func (s *Session) Answer(ctx context.Context, msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	if s.failure != nil {
		return nil, s.failure
	}
	s.meter, _ = ctx.Value(meterKey{}).(Meter)
	response, err := s.answer(ctx, msg)
	s.failure, s.graph = err, validate.Graph{Store: &s.store, Judged: s.graph.Judged}
	return response, err
}

// Apply is Answer for a caller that sends no plans.
func (s *Session) Apply(ctx context.Context, msg *pb.ArbitrateStreamRequest) ([]*pb.Decision, error) {
	response, err := s.Answer(ctx, msg)
	return response.GetDecisions(), err
}

func (s *Session) answer(ctx context.Context, msg *pb.ArbitrateStreamRequest) (*pb.ArbitrateStreamResponse, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if refusal := s.readHeader(msg); refusal != nil {
		return nil, refusal
	}
	s.message++
	change, err := s.store.Add(msg, func() error { return s.proceed(ctx, 0) })
	if err != nil {
		return nil, err
	}
	s.absorb(change)
	// A given node that was told to run again may be replaced, even if this message takes the reason away.
	replaced := slices.DeleteFunc(slices.Clone(change.Replaced), func(r evidence.Replacement) bool { return s.of(r.Node).owesRerun })
	for _, r := range change.Replaced {
		s.of(r.Node).owesRerun = false
	}

	for _, st := range s.withheld {
		s.consider(st)
	}
	s.withheld = nil
	depth := s.watchedDepth
	for i, id := range msg.Decide {
		node, refusal := s.store.Node("", id)
		if refusal != nil {
			refusal.Field = evidence.Element("decide", i)
			return nil, refusal
		}
		s.of(node).askedIn = s.message
		s.consider(s.of(node))
		depth = max(depth, node.Depth)
	}
	for _, sent := range replaced {
		depth = max(depth, sent.Node.Depth)
	}
	if err := s.refreshVerdicts(ctx, depth); err != nil {
		return nil, err
	}
	for _, sent := range replaced {
		if !validate.MayBeReplaced(sent.Node, sent.Consumed, &s.graph) {
			return nil, evidence.Invalid(evidence.Element("nodes", sent.Position)+".given",
				"may be replaced only if a dependency of %q could have given more than one value, or if what it consumed was rejected; use a new node", sent.Node.ID)
		}
	}
	return s.respond(ctx, msg)
}

// readHeader takes the policy, the workflow and the run id from the first message, and holds later ones to them.
func (s *Session) readHeader(msg *pb.ArbitrateStreamRequest) *evidence.Error {
	limits := &s.arbiter.limits
	if refusal := evidence.KnownFields(msg.ProtoReflect()); refusal != nil {
		return refusal
	}
	if msg.Policy != nil {
		if refusal := evidence.CheckPolicy(msg.Policy, limits); refusal != nil {
			return refusal
		}
	}
	if msg.Workflow != "" {
		if refusal := evidence.CheckID("workflow", msg.Workflow, limits); refusal != nil {
			return refusal
		}
	}
	if msg.RunId != "" {
		if refusal := evidence.CheckID("run_id", msg.RunId, limits); refusal != nil {
			return refusal
		}
	}
	const repeatOnly = "differs from the first message's; a later message may only repeat it or leave it out"
	switch {
	case s.policy == nil:
		s.policy, s.workflow, s.runID = s.arbiter.Policy(msg.Policy), msg.Workflow, msg.RunId
		s.store.Open(s.policy, s.arbiter.floor, limits)
	case msg.RunId != "" && msg.RunId != s.runID:
		return evidence.Invalid("run_id", repeatOnly)
	case msg.Workflow != "" && msg.Workflow != s.workflow:
		return evidence.Invalid("workflow", repeatOnly)
	case proto.Size(msg.Policy) > 0 && !proto.Equal(s.arbiter.Policy(msg.Policy), s.policy):
		return evidence.Invalid("policy", repeatOnly)
	}
	return nil
}

func (s *Session) absorb(change *evidence.Change) {
	s.states = slices.Grow(s.states, len(change.New))
	for tier := range s.outdated {
		s.outdated[tier] = slices.Grow(s.outdated[tier], len(change.Stale))
	}
	for _, node := range change.New {
		s.states = append(s.states, &state{Judgement: validate.Judgement{Node: node}})
	}
	for _, node := range change.Grown {
		s.of(node).grownIn = s.message
	}
	for _, node := range change.Stale {
		s.outdate(s.of(node), verdicts)
		if s.watched(s.of(node)) {
			s.watchedDepth = max(s.watchedDepth, node.Depth)
		}
	}
}

// watched reports whether a node can be owed a decision that nobody asked for.
func (s *Session) watched(st *state) bool {
	return !s.askedOnly && (st.Node.Msg.Launched > 0 || st.answer.verdict != pb.Verdict_VERDICT_UNSPECIFIED)
}

// consider lists a node as one that may be owed a decision in this message.
func (s *Session) consider(st *state) {
	if st.dueIn != s.message {
		st.dueIn = s.message
		s.considered = append(s.considered, st)
	}
}
