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

	declared map[string]*node // known to the stream, or among unsent
	unsent   unsent
	held     int // bytes that the stream was sent
	foldAt   int
}

type unsent struct {
	nodes       []*node
	baselines   []*pb.Baseline
	discards    []string
	branches    []*pb.Branch
	checkpoints []*pb.Checkpoint
}

// addNode queues a node that is new or has changed.
func (e *evidence) addNode(n *node) {
	e.version++
	switch isKnown := e.declared[n.id] != nil; {
	case isKnown && !slices.Contains(e.unsent.nodes, n):
		e.unsent.nodes = append(e.unsent.nodes, n)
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
	for _, dep := range n.deps {
		e.declare(dep)
	}
	if n.checked != nil {
		e.declare(n.checked)
	}
	e.declared[n.id] = n
	e.unsent.nodes = append(e.unsent.nodes, n)
	for _, b := range n.branches {
		e.queue(b)
	}
}

func (e *evidence) addBranch(b *Branch) {
	e.version++
	e.queue(b)
}

func (e *evidence) queue(b *Branch) {
	if b.report != nil && !b.node.given && e.declared[b.node.id] != nil {
		e.unsent.branches = append(e.unsent.branches, b.report)
		e.unsent.checkpoints = append(e.unsent.checkpoints, b.checkpoints...)
	}
}

func (e *evidence) addBaseline(baseline *pb.Baseline) {
	e.baselines = append(e.baselines, baseline)
	e.unsent.baselines = append(e.unsent.baselines, baseline)
}

func (e *evidence) discard(b *Branch) {
	e.version++
	if e.declared[b.node.id] != nil {
		e.unsent.discards = append(e.unsent.discards, b.id)
	}
}

// rewind queues everything for a new stream. It returns the nodes to ask about, since
// a stream tells of a change only if it has answered for that node before.
func (e *evidence) rewind() (watched []string) {
	e.declared, e.held = map[string]*node{}, 0
	e.unsent = unsent{baselines: slices.Clone(e.baselines)}
	for _, n := range e.live {
		e.declare(n)
		if n.committed != nil || n.running > 0 && n.running < len(n.branches) {
			watched = append(watched, n.id)
		}
	}
	return watched
}

// take returns the messages that bring the stream up to date and then ask about the nodes in decide.
func (e *evidence) take(decide []string) []*pb.ArbitrateStreamRequest {
	var messages []*pb.ArbitrateStreamRequest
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
	for _, n := range e.unsent.nodes {
		node := n.message()
		m := holding(node)
		m.Nodes = append(m.Nodes, node)
	}
	for _, baseline := range e.unsent.baselines {
		m := holding(baseline)
		m.Baselines = append(m.Baselines, baseline)
	}
	for _, checkpoint := range e.unsent.checkpoints {
		m := holding(checkpoint)
		m.Checkpoints = append(m.Checkpoints, checkpoint)
	}
	for _, branch := range e.unsent.branches {
		m := holding(branch)
		m.Branches = append(m.Branches, branch)
	}
	for _, id := range e.unsent.discards {
		m := next(len(id))
		m.Discard = append(m.Discard, id)
	}
	for _, id := range decide {
		// It is the answer that takes room: a value and its findings.
		m := next(messageBytes / 128)
		m.Decide = append(m.Decide, id)
	}
	e.unsent = unsent{}
	return messages
}
