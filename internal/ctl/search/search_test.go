package search

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/merge-arbiter/arbiterd/internal/ctl/logfile"
	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// rig passes stream messages through the real rules and into a search, as a daemon's log would.
type rig struct {
	t      *testing.T
	search *Search
	top    *Top
}

func newRig(t *testing.T, flags Flags) *rig {
	filter, err := flags.Filter(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t, New(filter), NewTop(filter)}
}

func (r *rig) stream(id string, messages ...*pb.ArbitrateStreamRequest) (found []*Entry) {
	rules, err := logfile.Rules(nil)
	if err != nil {
		r.t.Fatal(err)
	}
	session := rules.NewSession()
	for i, message := range messages {
		decisions, err := session.Apply(r.t.Context(), message)
		if err != nil {
			r.t.Fatal(err)
		}
		for _, decision := range decisions {
			decision.DecisionId = fmt.Sprint(id, "-", i)
		}
		header := decisionlog.Header{Kind: decisionlog.KindMessage, Stream: id, Sequence: uint64(i + 1), RunID: id}
		record := logfile.Record{Record: &decisionlog.Record{Header: header, Message: message, Policy: session.Policy(), Decisions: decisions}}
		for _, entry := range r.search.Take(record) {
			r.top.Add(entry)
			found = append(found, entry)
		}
	}
	return found
}

// vote has a branch for each "domain=value". One with no value has failed.
func vote(node string, launched uint32, votes ...string) *pb.ArbitrateStreamRequest {
	message := &pb.ArbitrateStreamRequest{Nodes: []*pb.Node{{Id: node, Launched: launched, Isolation: pb.Isolation_ISOLATION_SEALED}}, Decide: []string{node}}
	for _, cast := range votes {
		domain, value, _ := strings.Cut(cast, "=")
		branch := &pb.Branch{Id: node + domain, NodeId: node, SampleId: domain, FaultDomain: domain, Value: value}
		if value == "" {
			branch.Status = pb.BranchStatus_BRANCH_STATUS_FAILED
		}
		message.Branches = append(message.Branches, branch)
	}
	return message
}

func TestTopBlamesTheDomainsThatFailedOrDissented(t *testing.T) {
	r := newRig(t, Flags{})
	r.stream("one", vote("plan#1", 4, "a=1", "b=1", "c=", "d=2"), vote("plan#2", 4, "a=1", "b=1", "c=", "d="), vote("plan#3", 4, "a=1", "b=1", "c=", "e=3"))
	r.stream("waiting", vote("other", 3, "f=1"))
	report := r.top.Report(2)
	if want := []Ranked{{"c", 3}, {"d", 2}}; !slices.Equal(report.FaultDomains.Top, want) || report.FaultDomains.More != 1 {
		t.Errorf("got %+v", report.FaultDomains)
	}
	if !slices.Equal(report.Nodes.Top, []Ranked{{"plan", 3}}) || report.Ranked != 3 || report.Decisions != 4 {
		t.Errorf("got %+v", report)
	}
}

func TestTheTurnsOfALoopAreOneNodeInWhatIsMadeOfThemToo(t *testing.T) {
	for id, want := range map[string]string{
		"plan#12": "plan", "plan#12/rest": "plan/rest", "plan#12#rest": "plan#rest", "fix #12 now#3": "fix #12 now", "plan": "plan",
	} {
		if got := withoutTurn(id); got != want {
			t.Errorf("%q counts as %q, want %q", id, got, want)
		}
	}
}

func TestAnOverturnedCommitIsFoundWithItsStreamsEvidence(t *testing.T) {
	found := newRig(t, Flags{Overturned: true}).stream("s",
		vote("n", 3, "a=yes", "b=yes", "c=no"), &pb.ArbitrateStreamRequest{Discard: []string{"nb"}}, vote("n", 3))
	if len(found) != 1 {
		t.Fatalf("found %d", len(found))
	}
	for _, want := range []string{"takes back the COMMIT in decision s-0", `1 for "yes", 1 for "no"`} {
		if !strings.Contains(found[0].Text(), want) {
			t.Errorf("%q is not in\n%s", want, found[0].Text())
		}
	}
}

func TestAGivenNodeThatWasToldToRunAgainCanBeExplained(t *testing.T) {
	given := func(value string) *pb.Node {
		return &pb.Node{Id: "g", DependsOn: []string{"root"}, Outcome: &pb.Node_Given{Given: &pb.Given{Value: value}}}
	}
	// The root's only branch failed, so g is poisoned. The repair takes that reason away as it replaces g.
	first, repair := vote("root", 0, "a="), vote("root", 0, "b=v", "c=v", "d=v")
	first.Branches[0].Value = "v"
	first.Nodes, first.Decide = append(first.Nodes, given("old")), []string{"g"}
	repair.Nodes, repair.Decide = append(repair.Nodes, given("new")), []string{"g"}
	found := newRig(t, Flags{Verdict: []string{"commit"}}).stream("s", first, repair)
	if len(found) != 1 {
		t.Fatalf("found %d", len(found))
	}
	if err := found[0].Explain(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestToolsAreReadFromKeysAndTargets(t *testing.T) {
	keys := &pb.Finding{Code: pb.FindingCode_FINDING_CODE_HISTORY_DIVERGED, Subjects: []string{`crm.find({"at":"1:2"})`, "clock:9f2c", "now"}}
	targets := &pb.Finding{Code: pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET, Subjects: []string{"bank.pay.to"}}
	if got := append(toolsOf(keys), toolsOf(targets)...); !slices.Equal(got, []string{"crm.find", "clock", "now", "bank.pay"}) {
		t.Errorf("got %q", got)
	}
}

func TestACommonNameIsFoundAmongEndlessRareOnes(t *testing.T) {
	const total = 20 * mostNames
	var c Ranking
	for i := range total {
		if c.add(fmt.Sprint("rare", i)); i%100 == 0 {
			c.add("common")
		}
	}
	c.rank(1)
	got, want := c, total/100+1
	if top := got.Top[0]; top.Name != "common" || top.Count > want || top.Count+got.Slack < want || len(c.counts) > mostNames {
		t.Errorf("got %+v from %d names, want %d", got, len(c.counts), want)
	}
}

func TestStreamsThatNeverEndTakeBoundedMemory(t *testing.T) {
	r := newRig(t, Flags{})
	r.search.streams = newStreams(1 << 20)
	heapAfter := func(from, to int) uint64 {
		for i := from; i < to; i++ {
			r.stream(fmt.Sprint(i), vote(fmt.Sprint("n", i), 2, "a="+strings.Repeat("x", 1000), "b=y"))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if early, late := heapAfter(0, 2000), heapAfter(2000, 10_000); late > early+2<<20 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
	runtime.KeepAlive(r)
}

func TestAHealthyDraftIsNoRefusal(t *testing.T) {
	r := newRig(t, Flags{})
	healthy, thin := vote("healthy", 3, "a=x", "b=y", "c=z"), vote("thin", 1, "a=x")
	healthy.Nodes[0].Draft, thin.Nodes[0].Draft = true, true
	r.stream("s", healthy)
	r.stream("t", thin)
	if report := r.top.Report(5); report.Decisions != 2 || !slices.Equal(report.Nodes.Top, []Ranked{{"thin", 1}}) {
		t.Errorf("got %s", report)
	}
}
