package vote

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/merge-arbiter/arbiterd/internal/gateway/tools"
	"github.com/merge-arbiter/arbiterd/internal/memory"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	"github.com/merge-arbiter/arbiterd/internal/sample"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// node is one count of a turn's samples by the arbiter.
type node struct {
	id string
	// suffix keeps the ids of its branches apart from those of the turn's other nodes.
	suffix   string
	copies   *sample.Copies
	decision *pb.Decision // the latest, or nil
}

// ballotOf is a sample, and the ballot that it cast at some node.
type ballotOf struct {
	sample *Sample
	ballot *tools.Ballot
}

func newNode(name, suffix string) *node {
	return &node{id: name + suffix, suffix: suffix, copies: sample.NewCopies(name + suffix)}
}

func (v *vote) describe(n *node, launched int) []*pb.Node {
	return []*pb.Node{{
		Id: n.id, Launched: uint32(launched), MaxBranches: &v.MaxBranches,
		Isolation: pb.Isolation_ISOLATION_SEALED, ValueMatch: pb.ValueMatch_VALUE_MATCH_JSON,
	}}
}

// hasWinner is also true of a winner whose target nothing vouches for.
func (n *node) hasWinner() bool {
	return n.decision.GetVerdict() == pb.Verdict_VERDICT_COMMIT || n.hasUnvouchedWinner()
}

func (n *node) hasUnvouchedWinner() bool {
	return slices.ContainsFunc(n.decision.GetFindings(), func(finding *pb.Finding) bool {
		return finding.Code == pb.FindingCode_FINDING_CODE_UNVOUCHED_TARGET && finding.Effect == pb.Effect_EFFECT_ESCALATE
	})
}

// isInDoubt reports whether the leader may lead only because equal texts were taken for copies.
func (n *node) isInDoubt() bool { return sample.Withholds(n.copies, n.decision.GetCount().GetTally()) }

// repair returns the remedy that further samples can follow, or nil.
func (n *node) repair() *pb.Remedy {
	for _, remedy := range n.decision.Remedies[:min(1, len(n.decision.Remedies))] {
		if (remedy.Action == pb.Action_ACTION_RERUN || remedy.Action == pb.Action_ACTION_ADD_REPLICAS) && remedy.Branches+uint32(len(remedy.Discard)) > 0 {
			n.isInDoubt() // It remembers the contenders, whose copies are about to be discarded.
			return remedy
		}
	}
	return nil
}

// seat takes in a sample that has arrived, and returns it as evidence.
func (v *vote) seat(s *Sample) *pb.Branch {
	v.samples = append(v.samples, s)
	// The first reply sorts first, so that it is the one that votes among its copies.
	s.branch = fmt.Sprintf("sample-%02d", len(v.samples))
	var flaw string
	switch {
	case !s.IsAnswer():
	case s.Failure != nil && (errors.Is(s.Failure.Err, memory.ErrBusy) || errors.Is(s.Failure.Err, memory.ErrNeverFits)):
		v.noMemory = s.Failure.Err
	case s.Failure != nil:
		flaw = s.Failure.Err.Error()
	case s.Flaw != "":
		flaw = s.Flaw
	default:
		if err := v.read(s); err != nil {
			flaw = printable.Clip(err.Error(), 200)
		}
	}
	v.flaw = cmp.Or(flaw, v.flaw)
	branch := v.branchOf(v.main, s, s.ballot)
	branch.Latency, branch.ModelCalls = durationpb.New(s.Took), 1
	branch.Tokens, _ = s.Usage.Tokens()
	return branch
}

// read gives a sound reply its ballot.
func (v *vote) read(s *Sample) (err error) {
	s.effects = v.Tools.Effects(s.Calls)
	if s.ballot, err = v.ballot(s.effects); err != nil {
		return err
	}
	// Some servers always report zero tokens. A cache's hit also repeats the ids of its original's calls.
	marks := []string{s.Words.Digest()}
	if len(s.Calls) > 0 {
		marks = marks[:0]
	}
	for _, call := range s.Calls {
		marks = append(marks, call.ID)
	}
	tokens, counted := s.Usage.Tokens()
	repeats := slices.ContainsFunc(marks, func(mark string) bool { return mark == "" || v.originals[mark] })
	s.isHit = counted && tokens == 0 && repeats || sample.HasHitHeader(s.Recording.Header)
	for _, mark := range marks {
		v.originals[mark] = true
	}
	return nil
}

func (v *vote) ballot(effects []tools.Call) (*tools.Ballot, error) {
	footprint := tools.Footprint(effects)
	if err := v.Memory.Grow(footprint); err != nil {
		v.noMemory = err
		return nil, err
	}
	ballot, err := v.Ballots.Ballot(effects)
	if v.Memory.Shrink(max(0, footprint-2*len(ballot.Value))); err != nil {
		return nil, err
	}
	return &ballot, nil
}

// originWidth is the most characters that the log has of where a target came from.
const originWidth = 256

// branchOf returns the evidence that a sample casts a ballot at a node. With no ballot, it is a failed branch.
func (v *vote) branchOf(n *node, s *Sample, ballot *tools.Ballot) *pb.Branch {
	branch := &pb.Branch{Id: s.branch + n.suffix, NodeId: n.id, Status: pb.BranchStatus_BRANCH_STATUS_FAILED}
	if ballot == nil {
		return branch
	}
	v.cast[branch.Id] = ballotOf{s, ballot}
	identity := sample.Reply{ID: cmp.Or(s.ID, "no-id/"+s.branch), Cached: s.isHit}
	// The text of a reply with no call is its answer, which fresh samples may well word alike.
	if len(s.Calls) > 0 && s.Words.Characters >= sample.MinReasoning {
		identity.Reasoning = s.Words.Digest()
	}
	ids := n.copies.IDs(branch.Id, ballot.Key, identity)
	branch.Status, branch.Value, branch.SampleId, branch.SampleIds = pb.BranchStatus_BRANCH_STATUS_VOTED, ballot.Value, ids[0], ids[1:]
	for _, target := range ballot.Targets {
		branch.Targets = append(branch.Targets, &pb.Target{
			Name: printable.Clip(target.Name(), v.IDBytes/4), Value: target.Value,
			Vouched: target.Vouched, Origin: printable.Clip(target.Source.String(), originWidth),
		})
	}
	return branch
}
