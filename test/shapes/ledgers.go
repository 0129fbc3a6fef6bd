package shapes

import (
	"strings"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// addLedger adds a node with one voter, and returns that voter's ledger.
func addLedger(m *Message, deps ...string) *pb.Ledger {
	voter := addVoters(m, addNode(m, deps...), "1")[0]
	voter.Ledger = &pb.Ledger{}
	return voter.Ledger
}

// nestedPrefixes has n keys under each of depth prefixes, and a chain of nodes that read them all.
func nestedPrefixes(n, depth int, reversible bool) *Message {
	m := &Message{}
	writer := addLedger(m)
	for k := range n {
		key := strings.Repeat("p", depth) + name(k*7919%n)
		writer.Writes = append(writer.Writes, &pb.Write{Key: key, Sequence: uint64(k*7919%n + 1), Reversible: reversible})
	}
	for range min(33, 3300/depth/2) {
		reader := addLedger(m, last(m)...)
		for p := range depth {
			reader.Reads = append(reader.Reads, &pb.Read{Key: strings.Repeat("p", p+1), Prefix: true, Sequence: uint64(n + p)})
		}
	}
	return askLast(m)
}

// scansOfOneWrite has each node's scan pass over many writes that were restored, and see only the first.
func scansOfOneWrite(n int) *Message {
	m := &Message{}
	writer := addLedger(m)
	writer.Writes = []*pb.Write{{Key: "first", Sequence: 1, Reversible: true}}
	for k := range n {
		writer.Writes = append(writer.Writes, &pb.Write{Key: name(k) + "/", Sequence: 2})
		m.Baselines = append(m.Baselines, &pb.Baseline{Key: name(k) + "/", Sequence: 3})
	}
	for range n {
		addLedger(m).Reads = []*pb.Read{{Prefix: true, Sequence: 4}}
	}
	return askAll(m)
}

// scansPastOwnWrites has a voter write over many irreversible writes, and then scan again and again.
func scansPastOwnWrites(n int) *Message {
	m := &Message{}
	writer, reader := addLedger(m), addLedger(m)
	writer.Writes = []*pb.Write{{Key: "/", Sequence: 1, Reversible: true}}
	for k := range n {
		writer.Writes = append(writer.Writes, &pb.Write{Key: name(k), Sequence: 2})
		reader.Writes = append(reader.Writes, &pb.Write{Key: name(k), Sequence: 3, Reversible: true})
		reader.Reads = append(reader.Reads, &pb.Read{Prefix: true, Sequence: uint64(4 + k)})
	}
	return askLast(m)
}

func unorderedScans(n int) *Message {
	m := wideVote(100 * n)
	for i, voter := range m.Branches {
		voter.Ledger = &pb.Ledger{
			Reads:  []*pb.Read{{Key: strings.Repeat("p", i%200), Prefix: true}},
			Writes: []*pb.Write{{Key: strings.Repeat("p", 200) + name(i)}},
		}
	}
	return m
}

func hotKey(n int) *Message {
	m := &Message{}
	for i := range n {
		ledger, at := addLedger(m), uint64(1+i*7919%n)
		ledger.Writes = []*pb.Write{{Key: "k", Sequence: 2 * at, Reversible: at > 1}}
		ledger.Reads = []*pb.Read{{Key: "k", Sequence: 2*at - 1}}
	}
	return askAll(m)
}

func doubtedReads(n int) *Message {
	m := &Message{}
	for i := range n {
		m.Nodes = append(m.Nodes, &pb.Node{Id: name(len(m.Nodes)), Launched: 1, FirstSequence: uint64(i * 7919 % n)})
		addLedger(m).Reads = []*pb.Read{{Key: "k"}}
	}
	return askAll(m)
}
