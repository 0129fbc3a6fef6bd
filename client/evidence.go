package client

import (
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Evidence is sent in messages far below the daemon's limit, however much of it there is.
const messageBytes = 256 << 10

// evidence tracks what the current stream knows and what it has yet to be told.
type evidence struct {
	live      []*node // neither folded nor drafts, upstream first
	baselines []*pb.Baseline
	version   uint64 // rises with each new fact

	declared    map[string]*node // known to the stream, or among the unsent nodes
	unsentNodes []*node
	unsent      *pb.ArbitrateStreamRequest // all but those
	held        int                        // bytes that the stream was sent
	foldAt      int
	isStale     bool // the stream was told something that it cannot unlearn
}

// addNode queues a node that is new or has changed.
func (e *evidence) addNode(n *node) {
	e.version++
	isKnown := e.declared[n.id] != nil
	if n.isCutOff { // the daemon must see where its new branch comes from
		n.isCutOff, e.isStale = false, e.isStale || isKnown
	}
	switch {
	case isKnown && !slices.Contains(e.unsentNodes, n):
		e.unsentNodes = append(e.unsentNodes, n)
	case !isKnown && !n.draft:
		e.live = append(e.live, n)
		e.declare(n)
	}
}

// declare queues a node that the stream does not know, with its branches and after its ancestors.
// So a draft or a folded node is sent only if something still depends on it.
func (e *evidence) declare(n *node) {
	if e.declared[n.id] != nil {
		return
	}
	if n.state != folded && !n.isCutOff {
		for _, dep := range n.deps {
			e.declare(dep)
		}
	}
	if n.checked != nil {
		e.declare(n.checked)
	}
	e.declared[n.id], e.unsentNodes = n, append(e.unsentNodes, n)
	for _, b := range n.branches {
		e.addBranch(b)
	}
}

func (e *evidence) addBranch(b *Branch) {
	report := b.report
	if report == nil || b.node.given || e.declared[b.node.id] == nil {
		return
	}
	if b.node.isCutOff {
		report = proto.CloneOf(report)
		report.Inputs = nil
	}
	e.unsent.Branches = append(e.unsent.Branches, report)
	e.unsent.Checkpoints = append(e.unsent.Checkpoints, b.checkpoints...)
}

func (e *evidence) addBaseline(baseline *pb.Baseline) {
	e.baselines, e.unsent.Baselines = append(e.baselines, baseline), append(e.unsent.Baselines, baseline)
}

func (e *evidence) discard(b *Branch) {
	e.version++
	if e.declared[b.node.id] != nil {
		e.unsent.Discard = append(e.unsent.Discard, b.id)
	}
}

// rewind queues everything for a new stream. It asks about the nodes that have been decided,
// since a stream tells of a change only if it has answered for that node before.
func (e *evidence) rewind() {
	e.declared, e.unsentNodes, e.held, e.isStale = map[string]*node{}, nil, 0, false
	e.unsent = &pb.ArbitrateStreamRequest{Baselines: slices.Clone(e.baselines)}
	for _, n := range e.live {
		e.declare(n)
		if n.committed != nil || n.running > 0 && n.running < len(n.branches) {
			e.unsent.Decide = append(e.unsent.Decide, n.id)
		}
	}
}

// take returns the messages that bring the stream up to date.
func (e *evidence) take() (messages []*pb.ArbitrateStreamRequest) {
	room := 0
	next := func(size int) *pb.ArbitrateStreamRequest {
		if size > room {
			messages, room = append(messages, &pb.ArbitrateStreamRequest{}), messageBytes
		}
		room -= size
		return messages[len(messages)-1]
	}
	holding := func(item proto.Message) *pb.ArbitrateStreamRequest {
		size := proto.Size(item)
		e.held += size
		return next(size)
	}
	for _, n := range e.unsentNodes {
		node := n.message()
		m := holding(node)
		m.Nodes = append(m.Nodes, node)
	}
	for _, baseline := range e.unsent.Baselines {
		m := holding(baseline)
		m.Baselines = append(m.Baselines, baseline)
	}
	for _, checkpoint := range e.unsent.Checkpoints {
		m := holding(checkpoint)
		m.Checkpoints = append(m.Checkpoints, checkpoint)
	}
	for _, branch := range e.unsent.Branches {
		m := holding(branch)
		m.Branches = append(m.Branches, branch)
	}
	for _, id := range e.unsent.Discard {
		m := next(len(id))
		m.Discard = append(m.Discard, id)
	}
	for _, id := range e.unsent.Decide {
		// It is the answer that takes room: a value and its findings.
		m := next(messageBytes / 128)
		m.Decide = append(m.Decide, id)
	}
	e.unsentNodes, e.unsent = nil, &pb.ArbitrateStreamRequest{}
	return messages
}
