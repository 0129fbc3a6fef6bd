package evidence

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/match"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// shape checks messages one at a time, each on its own, and measures them on the way.
// It keeps the first refusal, so that a message's checks read as a list.
type shape struct {
	limits  *Limits
	size    size
	refusal *Error
}

func (c *shape) refuse(field, format string, args ...any) {
	if c.refusal == nil {
		c.refusal = Invalid(field, format, args...)
	}
}

// KnownFields refuses a message that has a field from a newer contract.
func KnownFields(m protoreflect.Message) *Error {
	unknown := m.GetUnknown()
	if len(unknown) == 0 {
		return nil
	}
	number, _, _ := protowire.ConsumeTag(unknown)
	return Invalid("", "%s has no field number %d; the daemon may be older than the client", m.Descriptor().Name(), number)
}

func (c *shape) known(field string, m protoreflect.Message) {
	if refusal := KnownFields(m); refusal != nil {
		c.refuse(field, "%s", refusal.Cause)
	}
}

func (c *shape) text(field, text string, limit int) {
	c.size.bytes += len(text)
	if len(text) > limit {
		c.refuse(field, "is %d bytes long; the limit is %d", len(text), limit)
	}
}

func (c *shape) filled(field, text string, limit int) {
	if text == "" {
		c.refuse(field, "is empty")
	}
	c.text(field, text, limit)
}

func (c *shape) count(field string, count uint32, limit int) {
	if int64(count) > int64(limit) {
		c.refuse(field, "is %d; the limit is %d", count, limit)
	}
}

func enum[E interface {
	~int32
	protoreflect.Enum
}](c *shape, field string, value E) {
	if value != 0 && value.Descriptor().Values().ByNumber(value.Number()) == nil {
		c.refuse(field, "%d is not a known %s; the daemon may be older than the client", int32(value), value.Descriptor().Name())
	}
}

func each[T any](c *shape, field string, list []T, check func(*shape, T)) {
	c.size.elements += len(list)
	for i := 0; i < len(list) && c.refusal == nil; i++ {
		if check(c, list[i]); c.refusal != nil {
			c.refusal = c.refusal.at(field, i)
		}
	}
}

func (c *shape) id(id string)   { c.filled("", id, c.limits.IDBytes) }
func (c *shape) key(key string) { c.filled("", key, c.limits.KeyBytes) }

func (c *shape) policy(p *pb.Policy) {
	c.known("policy", p.ProtoReflect())
	c.count("policy.max_faults", p.GetMaxFaults(), c.limits.MaxFaults)
	c.count("policy.max_branches", p.GetMaxBranches(), c.limits.Count)
	enum(c, "policy.history_rule", p.GetHistoryRule())
	enum(c, "policy.value_match", p.GetValueMatch())
	c.quorum("policy.quorum", p.GetQuorum())
	each(c, "policy.enforce", p.GetEnforce(), func(c *shape, code pb.FindingCode) {
		if code != pb.FindingCode_FINDING_CODE_EXCESS_MARGIN && code != pb.FindingCode_FINDING_CODE_THIN_ANCESTOR &&
			code != pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN {
			c.refuse("", "%v is not an optional check; those are EXCESS_MARGIN, THIN_ANCESTOR and SHARED_FAULT_DOMAIN", code)
		}
	})
}

func (c *shape) node(n *pb.Node) {
	c.known("", n.ProtoReflect())
	c.filled("id", n.GetId(), c.limits.IDBytes)
	each(c, "depends_on", n.GetDependsOn(), (*shape).id)
	c.count("launched", n.GetLaunched(), c.limits.Count)
	each(c, "required_observations", n.GetRequiredObservations(), (*shape).key)
	enum(c, "isolation", n.GetIsolation())
	c.text("cross_check_of", n.GetCrossCheckOf(), c.limits.IDBytes)
	c.count("max_faults", n.GetMaxFaults(), c.limits.MaxFaults)
	enum(c, "history_rule", n.GetHistoryRule())
	enum(c, "value_match", n.GetValueMatch())
	c.count("max_branches", n.GetMaxBranches(), c.limits.Count)
	c.quorum("quorum", n.GetQuorum())
	if n.GetDraft() && n.CrossCheckOf != "" {
		c.refuse("cross_check_of", "is set, but a draft takes no vote, so it cannot be a cross-check")
	}
	if n.GetOutcome() != nil {
		c.outcome(n)
	}
}

func (c *shape) quorum(parent string, q *pb.Quorum) {
	if q == nil || c.refusal != nil {
		return
	}
	c.known("", q.ProtoReflect())
	c.count("seats", q.Seats, c.limits.Count)
	c.count("of", q.Of, c.limits.Count)
	c.count("lead", q.Lead, c.limits.Count)
	switch {
	case q.Seats == 0 && q.Of != 0:
		c.refuse("seats", "is 0, so quorum.of (%d) is a share of nothing", q.Of)
	case q.Seats == 0 && q.Lead == 0:
		c.refuse("seats", "is 0; set it or the lead, or leave the quorum out to ask for a majority")
	case q.Of != 0 && q.Seats > q.Of:
		c.refuse("seats", "is %d, more than quorum.of (%d)", q.Seats, q.Of)
	}
	if c.refusal != nil {
		c.refusal = c.refusal.within(parent)
	}
}

func (c *shape) outcome(n *pb.Node) {
	if n.Draft {
		c.refuse("draft", "is set, but a draft needs its branches, so it cannot be given or summarized")
	}
	if n.Launched != 0 {
		c.refuse("launched", "is set, but a given or summarized node has no branches")
	}
	if n.CrossCheckOf != "" {
		c.refuse("cross_check_of", "is set, but a given or summarized node cannot be a cross-check")
	}
	if given := n.GetGiven(); given != nil {
		c.known("given", given.ProtoReflect())
		c.size.bytes += len(given.Value)
		each(c, "given.inputs", given.Inputs, (*shape).input)
		return
	}
	summary := n.GetSummary()
	c.known("summary", summary.ProtoReflect())
	c.size.bytes += len(summary.GetValue())
	if match.Of(summary.GetValue(), pb.ValueMatch_VALUE_MATCH_EXACT).Flaw == match.Blank {
		c.refuse("summary.value", "is blank")
	}
	each(c, "summary.inputs", summary.GetInputs(), (*shape).input)
	c.count("summary.replicas", summary.GetReplicas(), c.limits.Count)
	if summary.GetSupport() > summary.GetReplicas() {
		c.refuse("summary.support", "is %d, more than summary.replicas (%d)", summary.Support, summary.Replicas)
	} else if others := summary.GetReplicas() - summary.GetSupport(); summary.GetRunnerUp() > others {
		c.refuse("summary.runner_up", "is %d, but only %d replicas did not give the value", summary.GetRunnerUp(), others)
	}
	c.count("summary.earlier_branches", summary.GetEarlierBranches(), c.limits.Count)
}

func (c *shape) branch(b *pb.Branch) {
	c.known("", b.ProtoReflect())
	c.filled("id", b.GetId(), c.limits.IDBytes)
	c.filled("node_id", b.GetNodeId(), c.limits.IDBytes)
	enum(c, "status", b.GetStatus())
	c.size.bytes += len(b.GetValue())
	c.text("sample_id", b.GetSampleId(), c.limits.IDBytes)
	c.text("parent_state_hash", b.GetParentStateHash(), c.limits.IDBytes)
	c.text("fault_domain", b.GetFaultDomain(), c.limits.IDBytes)
	each(c, "sample_ids", b.GetSampleIds(), (*shape).id)
	each(c, "targets", b.GetTargets(), (*shape).target)
	each(c, "inputs", b.GetInputs(), (*shape).input)
	if history := b.GetHistory(); history != nil {
		c.known("history", history.ProtoReflect())
		each(c, "history.observations", history.Observations, (*shape).observation)
	}
	if ledger := b.GetLedger(); ledger != nil {
		c.known("ledger", ledger.ProtoReflect())
		each(c, "ledger.reads", ledger.Reads, (*shape).read)
		each(c, "ledger.writes", ledger.Writes, (*shape).write)
	}
	if latency := b.GetLatency(); latency != nil {
		c.known("latency", latency.ProtoReflect())
		if latency.Seconds < 0 || latency.Nanos < 0 {
			c.refuse("latency", "is negative")
		} else if !latency.IsValid() {
			c.refuse("latency", "is out of a duration's range")
		}
	}
}

func (c *shape) input(in *pb.Input) {
	c.known("", in.ProtoReflect())
	c.filled("node_id", in.GetNodeId(), c.limits.IDBytes)
	c.size.bytes += len(in.GetValue())
	c.text("branch_id", in.GetBranchId(), c.limits.IDBytes)
}

func (c *shape) target(t *pb.Target) {
	c.known("", t.ProtoReflect())
	c.filled("name", t.GetName(), c.limits.IDBytes)
	c.size.bytes += len(t.GetValue())
	c.text("origin", t.GetOrigin(), c.limits.KeyBytes)
}

func (c *shape) observation(o *pb.Observation) {
	c.known("", o.ProtoReflect())
	c.filled("key", o.GetKey(), c.limits.KeyBytes)
	c.text("digest", o.GetDigest(), c.limits.IDBytes)
	if o.GetDigest() == "" && !o.GetUnused() {
		c.refuse("digest", "is empty; only an unused observation may lack one")
	}
}

func (c *shape) read(r *pb.Read) {
	c.known("", r.ProtoReflect())
	c.text("key", r.GetKey(), c.limits.KeyBytes)
	if r.GetKey() == "" && !r.GetPrefix() {
		c.refuse("key", "is empty; only a prefix read may have no key")
	}
}

func (c *shape) write(w *pb.Write) {
	c.known("", w.ProtoReflect())
	c.filled("key", w.GetKey(), c.limits.KeyBytes)
}

func (c *shape) baseline(b *pb.Baseline) {
	c.known("", b.ProtoReflect())
	c.filled("key", b.GetKey(), c.limits.KeyBytes)
	if b.GetSequence() == 0 {
		c.refuse("sequence", "is missing; a baseline holds from a point on the run's clock")
	}
}

func (c *shape) checkpoint(p *pb.Checkpoint) {
	c.known("", p.ProtoReflect())
	c.filled("hash", p.GetHash(), c.limits.IDBytes)
	c.text("parent_hash", p.GetParentHash(), c.limits.IDBytes)
}

func (c *shape) report(r *pb.StepReport) {
	c.known("", r.ProtoReflect())
	c.filled("node_id", r.GetNodeId(), c.limits.IDBytes)
	enum(c, "verdict", r.GetVerdict())
	each(c, "contamination", r.GetContamination(), func(c *shape, kind pb.Contamination) { c.contamination("", kind) })
	each(c, "losses", r.GetLosses(), func(c *shape, loss *pb.Loss) {
		c.known("", loss.ProtoReflect())
		c.contamination("kind", loss.GetKind())
	})
}

func (c *shape) contamination(field string, kind pb.Contamination) {
	if kind == pb.Contamination_CONTAMINATION_UNSPECIFIED {
		c.refuse(field, "names no kind of contamination")
	}
	enum(c, field, kind)
}

// CheckPolicy refuses a policy that is malformed or past the limits.
func CheckPolicy(policy *pb.Policy, limits *Limits) *Error {
	c := shape{limits: limits}
	c.policy(policy)
	return c.refusal
}

// CheckFloor refuses a floor that is malformed, or that holds a setting which has no stricter and weaker side.
func CheckFloor(floor *pb.Policy, limits *Limits) *Error {
	c := shape{limits: limits}
	c.policy(floor)
	if floor != nil && floor.MaxBranches != nil {
		c.refuse("policy.max_branches", "cannot have a floor")
	}
	if floor.GetValueMatch() != pb.ValueMatch_VALUE_MATCH_UNSPECIFIED {
		c.refuse("policy.value_match", "cannot have a floor")
	}
	if c.refusal != nil {
		c.refusal.Field = "floor" + strings.TrimPrefix(c.refusal.Field, "policy")
	}
	return c.refusal
}

// CheckID refuses an id that is empty or too long.
func CheckID(field, id string, limits *Limits) *Error {
	c := shape{limits: limits}
	c.filled(field, id, limits.IDBytes)
	return c.refusal
}
