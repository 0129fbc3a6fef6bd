package config

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

var (
	floorKeys  = []string{"max_faults", "quorum", "history_rule", "enforce"}
	policyKeys = append([]string{"value_match", "max_branches"}, floorKeys...)
)

func readPolicy(v value, keys []string) *pb.Policy {
	policy := &pb.Policy{}
	// Names are spelled as they are for the flags.
	merge := func(v value, flags policyflag.Flags) {
		named, err := flags.Policy()
		if err != nil {
			_, cause, _ := strings.Cut(err.Error(), ": ")
			v.fail("%s", cause)
			return
		}
		proto.Merge(policy, named)
	}
	known := fields{
		"max_faults":   func(v value) { policy.MaxFaults = proto.Uint32(v.count()) },
		"max_branches": func(v value) { policy.MaxBranches = proto.Uint32(v.count()) },
		"quorum":       func(v value) { policy.Quorum = readQuorum(v) },
		"history_rule": func(v value) { merge(v, policyflag.Flags{HistoryRule: v.text()}) },
		"value_match":  func(v value) { merge(v, policyflag.Flags{ValueMatch: v.text()}) },
		"enforce":      func(v value) { merge(v, policyflag.Flags{Enforce: v.texts()}) },
	}
	maps.DeleteFunc(known, func(key string, _ func(value)) bool { return !slices.Contains(keys, key) })
	v.fields(known)
	return policy
}

func readQuorum(v value) *pb.Quorum {
	quorum := &pb.Quorum{}
	v.fields(fields{
		"seats": func(v value) { quorum.Seats = v.count() },
		"of":    func(v value) { quorum.Of = v.count() },
		"lead":  func(v value) { quorum.Lead = v.count() },
	})
	limits := evidence.DefaultLimits()
	if fault := evidence.CheckPolicy(&pb.Policy{Quorum: quorum}, &limits); fault != nil {
		v.fail("%s", fault.Cause)
	}
	return quorum
}
