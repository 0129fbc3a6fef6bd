package evidence

import (
	"cmp"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Settings are what a node is judged by: its own, else the policy's, and never less than the floor.
type Settings struct {
	MaxFaults   int
	MaxBranches int
	Quorum      Quorum
	HistoryRule pb.HistoryRule
	Match       pb.ValueMatch
	Raised      Raised
	enforced    uint64 // a bit for each code
}

// Quorum is all that a leader has to reach. A floor can add to a majority, which no message can say.
type Quorum struct {
	Majority  bool
	Seats     int32
	Share, Of int32 // no share is needed if Of is 0
	Lead      int32 // 0 if nobody set one
}

// Raised is a set of settings that a floor made stricter.
type Raised uint8

const (
	raisedEnforce Raised = 1 << iota
	raisedHistoryRule
	raisedMaxFaults
	raisedQuorum
)

// Names returns the settings' names in the contract, in byte order.
func (r Raised) Names() []string {
	var names []string
	for i, name := range [...]string{"enforce", "history_rule", "max_faults", "quorum"} {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Required returns 2f+1.
func (s *Settings) Required() int { return 2*s.MaxFaults + 1 }

// Enforces reports whether an optional check is enforced.
func (s *Settings) Enforces(check pb.FindingCode) bool { return s.enforced&(1<<check) != 0 }

// settingsFor shares one node's settings with the next, which mostly has the same.
func (s *Store) settingsFor(node *Node) *Settings {
	settings := SettingsOf(node.Msg, node.Draft() || slices.ContainsFunc(node.Deps, (*Node).Draft), s.policy, s.floor)
	if last := s.lastSettings; last == nil || *last != settings {
		s.lastSettings = new(settings)
	}
	return s.lastSettings
}

// SettingsOf returns what a node is judged by. The policy must have its defaults filled in. The floor may be nil.
// A node is in lanes if it is a draft, or consumes one.
func SettingsOf(node *pb.Node, inLanes bool, policy, floor *pb.Policy) Settings {
	historyRule := policy.HistoryRule
	if inLanes {
		historyRule = pb.HistoryRule_HISTORY_RULE_SAME_WORLD // lanes start from different texts, so they ask different things
	}
	s := Settings{
		MaxFaults:   int(*cmp.Or(node.MaxFaults, policy.MaxFaults)),
		MaxBranches: int(*cmp.Or(node.MaxBranches, policy.MaxBranches)),
		Quorum:      quorumOf(cmp.Or(node.Quorum, policy.Quorum)),
		HistoryRule: cmp.Or(node.HistoryRule, historyRule),
		Match:       cmp.Or(node.ValueMatch, policy.ValueMatch),
	}
	for _, check := range policy.Enforce {
		s.enforced |= 1 << check
	}
	if floor != nil && node.GetGiven() == nil {
		s.raiseTo(floor)
		if !node.Draft {
			s.raiseVoteTo(floor)
		}
	}
	return s
}

func quorumOf(q *pb.Quorum) Quorum {
	return Quorum{Majority: q == nil, Seats: int32(q.GetSeats()), Share: int32(q.GetSeats()), Of: int32(q.GetOf()), Lead: int32(q.GetLead())}
}

func (s *Settings) raiseTo(floor *pb.Policy) {
	if f := int(floor.GetMaxFaults()); f > s.MaxFaults {
		s.MaxFaults, s.Raised = f, s.Raised|raisedMaxFaults
	}
	if strict := pb.HistoryRule_HISTORY_RULE_SAME_HISTORY; floor.HistoryRule == strict && s.HistoryRule != strict {
		s.HistoryRule, s.Raised = strict, s.Raised|raisedHistoryRule
	}
}

func (s *Settings) raiseVoteTo(floor *pb.Policy) {
	for _, check := range floor.Enforce {
		if !s.Enforces(check) {
			s.enforced, s.Raised = s.enforced|1<<check, s.Raised|raisedEnforce
		}
	}

	// A floor only adds conditions, so a node that needed a majority still needs one.
	q, least := &s.Quorum, quorumOf(floor.Quorum)
	before := *q
	if int(least.Seats) > s.MaxFaults+1 {
		q.Seats = max(q.Seats, least.Seats)
	}
	if least.Lead > 1 {
		q.Lead = max(q.Lead, least.Lead)
	}
	if least.Of != 0 && (q.Of == 0 || least.Share*q.Of > q.Share*least.Of) {
		q.Share, q.Of = least.Share, least.Of
	}
	if *q != before {
		s.Raised |= raisedQuorum
	}
}
