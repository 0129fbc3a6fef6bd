package client

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// The contract's limits. Evidence past one would end the stream for every step of a run.
const (
	maxCount     = 4096
	maxFaults    = 1000
	maxIDBytes   = 256
	maxKeyBytes  = 4 << 10
	maxNameBytes = 200 // leaves room in an id for the turn and the branch
)

// Values for [Rules.Match] and [Rules.History].
const (
	MatchExact  = pb.ValueMatch_VALUE_MATCH_EXACT
	MatchText   = pb.ValueMatch_VALUE_MATCH_TEXT
	MatchJSON   = pb.ValueMatch_VALUE_MATCH_JSON
	MatchAnswer = pb.ValueMatch_VALUE_MATCH_ANSWER
	SameHistory = pb.HistoryRule_HISTORY_RULE_SAME_HISTORY
	SameWorld   = pb.HistoryRule_HISTORY_RULE_SAME_WORLD
)

// Rules say how one vote is judged. What is unset comes from [Options.Policy], else from the daemon.
type Rules struct {
	// Match says which answers are the same.
	Match pb.ValueMatch
	// History is SameWorld for branches that may call different tools, or call them in another order.
	History pb.HistoryRule
	// MaxFaults is the number of faulty seats to tolerate.
	MaxFaults *uint32
	// Quorum replaces the simple majority. With a Lead of 1 and no Seats, a plurality wins.
	Quorum *pb.Quorum
}

func (r Rules) check() error {
	switch q := r.Quorum; {
	case pb.ValueMatch_name[int32(r.Match)] == "":
		return fmt.Errorf("Rules.Match: unknown value %d", r.Match)
	case pb.HistoryRule_name[int32(r.History)] == "":
		return fmt.Errorf("Rules.History: unknown value %d", r.History)
	case r.MaxFaults != nil && *r.MaxFaults > maxFaults:
		return fmt.Errorf("Rules.MaxFaults: at most %d", maxFaults)
	case q != nil && q.GetSeats() == 0 && (q.GetLead() == 0 || q.GetOf() > 0):
		return errors.New("Rules.Quorum: set Seats, or a Lead without Of")
	case q.GetSeats() > cmp.Or(q.GetOf(), maxCount) || q.GetOf() > maxCount || q.GetLead() > maxCount:
		return fmt.Errorf("Rules.Quorum: Seats must be at most Of if that is set, and no number may pass %d", maxCount)
	}
	return nil
}

// node returns a node that is judged by the rules and shares no memory with them.
func (r Rules) node(id string, policy *pb.Policy) *pb.Node {
	return proto.CloneOf(&pb.Node{
		Id:          id,
		ValueMatch:  cmp.Or(r.Match, policy.GetValueMatch()),
		HistoryRule: r.History,
		MaxFaults:   r.MaxFaults,
		Quorum:      r.Quorum,
	})
}
