package arbiter_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

func withFloor(t *testing.T, floor string) *arbiter.Arbiter {
	t.Helper()
	a, err := defaultArbiter(t).With(nil, parse[pb.Policy](t, floor))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAWeakerRequestOrNodeIsRaisedToTheFloor(t *testing.T) {
	for _, c := range []struct {
		floor, policy, node, votes string
		commits                    bool
		raised                     string
	}{
		{`max_faults:1`, `max_faults:0`, ``, "a", false, "max_faults"},
		{`max_faults:1`, ``, `max_faults:0`, "a", false, "max_faults"},
		{`max_faults:1`, `max_faults:0`, ``, "aab", true, "max_faults"},
		{`max_faults:1`, `max_faults:2`, ``, "aaa", false, ""},
		{`quorum{lead:2}`, ``, ``, "aab", false, "quorum"},
		{`quorum{lead:2}`, ``, `quorum{lead:1}`, "aab", false, "quorum"},
		{`quorum{lead:2}`, `quorum{lead:3}`, ``, "aaa", true, ""},
		{`quorum{lead:2}`, ``, ``, "aaabcde", false, "quorum"}, // the default majority is still needed
		{`quorum{lead:1}`, ``, ``, "aab", true, ""},
		{`quorum{seats:3}`, ``, `quorum{seats:2}`, "aab", false, "quorum"},
		{`quorum{seats:2 of:3}`, ``, `quorum{seats:1 of:2}`, "aaabb", false, "quorum"},
		{`quorum{seats:2 of:3}`, ``, `quorum{seats:3 of:4}`, "aaab", true, ""},
		{`enforce:FINDING_CODE_EXCESS_MARGIN`, ``, ``, "aaa", false, "enforce"},
		{`history_rule:HISTORY_RULE_SAME_HISTORY`, ``, `history_rule:HISTORY_RULE_SAME_WORLD`, "aaA", false, "history_rule"},
		{`history_rule:HISTORY_RULE_SAME_WORLD`, ``, `history_rule:HISTORY_RULE_SAME_WORLD`, "aaA", true, ""},
	} {
		req := parse[pb.ArbitrateRequest](t, fmt.Sprintf(`merge_node:"q" policy{%s} nodes{id:"q" %s}`, c.policy, c.node))
		for i, vote := range c.votes {
			b := cleanBranch("q", fmt.Sprint(i), string(vote))
			if vote == 'A' { // it looked at something that the others did not
				b.History.Observations = []*pb.Observation{{Key: "k", Digest: "d"}}
			}
			req.Branches = append(req.Branches, b)
		}
		got, err := withFloor(t, c.floor).Arbitrate(t.Context(), req)
		if err != nil || (got.Value == "a") != c.commits || strings.Join(got.Raised, " ") != c.raised {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestARaiseUpstreamShowsDownstreamUnlessTheNodeIsGiven(t *testing.T) {
	for above, want := range map[string][]string{`summary{value:"v" replicas:3 support:3}`: {"max_faults"}, `given{value:"v"}`: nil} {
		req := parse[pb.ArbitrateRequest](t, `merge_node:"q" nodes{id:"up" max_faults:0 `+above+`} nodes{id:"q" depends_on:"up"}`)
		got, err := withFloor(t, `max_faults:1`).Arbitrate(t.Context(), req)
		if err != nil || !slices.Equal(got.Raised, want) {
			t.Errorf("below %s: got %v, %v", above, got, err)
		}
	}
}

func TestWhatCommitsOverAFloorCommitsTheSameWithoutIt(t *testing.T) {
	commits, refusals := 0, 0
	forSeeds(t, 2000, func(d dice) {
		req := messyRequest(d)
		for _, node := range req.Nodes {
			node.CrossCheckOf = "" // a floor that unsettles a dissenting checker takes its dissent away
		}
		floor := pick(d, `max_faults:1`, `max_faults:2`, `quorum{lead:2}`, `quorum{seats:3 of:4}`, `quorum{seats:3}`,
			`history_rule:HISTORY_RULE_SAME_HISTORY`, `enforce:FINDING_CODE_THIN_ANCESTOR`)
		raised, err := withFloor(t, floor).Arbitrate(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		plain := decide(t, req)
		switch {
		case raised.Verdict == pb.Verdict_VERDICT_COMMIT && (plain.Verdict != raised.Verdict || plain.Value != raised.Value):
			t.Fatalf("%s let it commit: %v", floor, req)
		case len(raised.Raised) == 0 && !proto.Equal(raised, plain):
			t.Fatalf("%s changed the decision without saying so: %v", floor, req)
		case raised.Verdict == pb.Verdict_VERDICT_COMMIT:
			commits++
		case plain.Verdict == pb.Verdict_VERDICT_COMMIT:
			refusals++
		}
	})
	if commits < 100 || refusals < 50 {
		t.Errorf("%d commits and %d refusals by the floor are too few to show anything", commits, refusals)
	}
}

func TestTheFewestSeatsAreJustEnoughToCommit(t *testing.T) {
	policies := []string{``, `max_faults:0`, `max_faults:2`, `quorum{lead:4}`, `quorum{seats:2}`, `quorum{seats:6}`, `quorum{seats:4 of:5}`}
	for _, policy := range policies {
		for _, floor := range policies {
			rules, err := defaultArbiter(t).With(parse[pb.Policy](t, policy), parse[pb.Policy](t, floor))
			if err != nil {
				t.Fatal(err)
			}
			req := parse[pb.ArbitrateRequest](t, `merge_node:"n" nodes{id:"n" isolation:ISOLATION_SEALED}`)
			fewest := int(rules.Terms(nil, req.Nodes[0]).FewestSeats)
			for seats := 1; seats <= fewest; seats++ {
				id := strconv.Itoa(seats)
				req.Branches = append(req.Branches, &pb.Branch{Id: id, NodeId: "n", Value: "v", SampleId: id})
				got, err := rules.Arbitrate(t.Context(), req)
				if err != nil || (got.Verdict == pb.Verdict_VERDICT_COMMIT) != (seats == fewest) {
					t.Errorf("%q over the floor %q with %d of %d seats: %v, %v", policy, floor, seats, fewest, got.GetVerdict(), err)
				}
			}
		}
	}
}

func TestAFloorHoldsOnlySettingsThatHaveAStricterSide(t *testing.T) {
	for floor, field := range map[string]string{`max_branches:3`: "floor.max_branches", `value_match:VALUE_MATCH_EXACT`: "floor.value_match"} {
		_, err := defaultArbiter(t).With(nil, parse[pb.Policy](t, floor))
		wantRefusal(t, err, field, "cannot have a floor")
	}
}
