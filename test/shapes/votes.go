package shapes

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// wideVote is one node with n/100 voters that agree.
func wideVote(n int) *Message {
	m := &Message{}
	addVoters(m, addNode(m), strings.Repeat("1", n/100))
	return askLast(m)
}

func linkedSamples(n int) *Message {
	m := wideVote(10 * n)
	for i, voter := range m.Branches {
		for j := range 50 {
			voter.SampleIds = append(voter.SampleIds, name(len(m.Branches)+(i*7919%len(m.Branches))*49+j))
		}
	}
	return m
}

func manyTargets(n int) *Message {
	m := wideVote(n)
	for i := range n {
		voter := m.Branches[i%len(m.Branches)]
		voter.Targets = append(voter.Targets, &pb.Target{Name: name(i % 99), Value: name(i)})
	}
	return m
}

func freeOrder(n int) *Message {
	m := &Message{Policy: &pb.Policy{HistoryRule: pb.HistoryRule_HISTORY_RULE_SAME_WORLD}}
	for i, voter := range addVoters(m, addNode(m), "1111") {
		voter.History = &pb.History{}
		for call := range n / 4 {
			voter.History.Observations = append(voter.History.Observations, &pb.Observation{Key: name((call + 7*i) % (n / 8)), Digest: name(i)})
		}
	}
	return askLast(m)
}

func requiredObservations(n int) *Message {
	m := wideVote(n)
	for i := range n {
		m.Nodes[0].RequiredObservations = append(m.Nodes[0].RequiredObservations, name(i))
	}
	return m
}

// looseValues is a tie, whose message tries every looser matching on every value.
func looseValues(n int) *Message {
	m := wideVote(100 * n)
	for i, voter := range m.Branches {
		voter.Value = fmt.Sprintf(`%s{"É":%d.50}%s`, strings.Repeat("[", 90), i, strings.Repeat("]", 90))
	}
	return m
}

// domainJoins has two long chains whose every voter has a fault domain, and joins of their nodes.
// If shared, each domain also occurs off the path.
func domainJoins(n int, shared bool) *Message {
	m := &Message{Policy: &pb.Policy{Enforce: []pb.FindingCode{pb.FindingCode_FINDING_CODE_SHARED_FAULT_DOMAIN}}}
	var chains [2][]string
	for i := range 2 * n {
		chain := &chains[i%2]
		node := addNode(m, (*chain)[max(0, len(*chain)-1):]...)
		*chain = append(*chain, node.Id)
		for _, voter := range addVoters(m, node, "111") {
			voter.FaultDomain = voter.Id
		}
	}
	if shared {
		for _, voter := range m.Branches {
			if len(m.Branches)%4000 == 0 || len(m.Nodes) == 2*n {
				addNode(m)
			}
			m.Branches = append(m.Branches, &pb.Branch{Id: name(len(m.Branches)), NodeId: last(m)[0], FaultDomain: voter.FaultDomain})
		}
	}
	for i := range 2 * n {
		addNode(m, chains[0][n-1-i%n], chains[1][n-1-i*7919%n]).Outcome = given("1")
	}
	return askLast(m)
}

// mapReduceMap has dissent among a third of its nodes, upstream of all the others. If mixed, their voters also
// consumed different things, so that every decision has lineages to follow.
func mapReduceMap(n int, mixed bool) *Message {
	m := &Message{}
	vote := func(values string, deps ...string) string {
		node := addNode(m, deps...)
		node.Launched = uint32(len(values))
		for i, voter := range addVoters(m, node, values) {
			voter.Latency = durationpb.New(time.Duration(3-i) * time.Second)
			for _, dep := range deps {
				if voter.Inputs = append(voter.Inputs, &pb.Input{NodeId: dep, Value: "1"}); mixed && i == 2 {
					voter.Inputs[len(voter.Inputs)-1].Value = "2"
				}
			}
		}
		return node.Id
	}
	var mapped []string
	for range n / 3 {
		mapped = append(mapped, vote("112"))
	}
	reduced := vote("112", mapped...)
	for range n {
		vote("111", reduced)
	}
	return m
}
