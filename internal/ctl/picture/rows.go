package picture

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

const maxRows = 8

// row is the branches of a step that tell one story, or the value of a given or summarized step.
type row struct {
	port     string
	branches []*pb.Branch
	value    string
	key      string
	standing pb.Standing
	inputs   []*pb.Input
	// parent is set where it is why the vote is void.
	parent string
	// lane is 0 where no draft bears on the step.
	lane uint32
}

func (s *step) makeRows() {
	if value, inputs, ok := s.stated(); ok {
		r := &row{port: "r0", value: value, key: s.key(value), inputs: inputs}
		if s.has(pb.FindingCode_FINDING_CODE_REJECTED_INPUT) {
			r.standing = pb.Standing_STANDING_POISONED
		}
		s.rows = []*row{r}
		return
	}
	diverged := s.has(pb.FindingCode_FINDING_CODE_PARENTS_DIVERGED)
	byStory := map[string]*row{}
	for i, branch := range s.branches {
		report := s.report.GetBranches()[i]
		r := &row{value: branch.GetValue(), key: s.key(branch.GetValue()), standing: report.GetStanding(), lane: report.GetLane(), inputs: branch.GetInputs()}
		if s.node.GetDraft() {
			r.key = branch.GetId() // Consumers tell a draft's branches apart, even if their text is equal.
		}
		if diverged {
			r.parent = branch.GetParentStateHash()
		}
		story := r.story()
		if byStory[story] == nil {
			byStory[story], s.rows = r, append(s.rows, r)
		}
		byStory[story].branches = append(byStory[story].branches, branch)
	}
	s.foldRows()
	for i, r := range s.rows {
		r.port = fmt.Sprint("r", i)
	}
}

func (r *row) story() string {
	var inputs []string
	for _, input := range r.inputs {
		inputs = append(inputs, fmt.Sprintf("%q%q%q", input.GetNodeId(), input.GetValue(), input.GetBranchId()))
	}
	slices.Sort(inputs)
	return fmt.Sprintf("%d %d%q%q%s", r.standing, r.lane, r.key, r.parent, inputs)
}

// foldRows keeps the largest row of each standing, then the largest of the rest.
func (s *step) foldRows() {
	if len(s.rows) <= maxRows {
		return
	}
	slices.SortStableFunc(s.rows, func(a, b *row) int { return cmp.Compare(len(b.branches), len(a.branches)) })
	var firsts, rest []*row
	seen := map[pb.Standing]bool{}
	for _, r := range s.rows {
		if seen[r.standing] {
			rest = append(rest, r)
		} else {
			seen[r.standing], firsts = true, append(firsts, r)
		}
	}
	all := slices.Concat(firsts, rest)
	s.rows = all[:maxRows]
	for _, r := range all[maxRows:] {
		s.moreBranches += len(r.branches)
	}
}

// source returns the row that an input came from, or nil.
func (s *step) source(input *pb.Input) *row {
	key := s.key(input.GetValue())
	if i := s.consumed(input); s.node.GetDraft() && i >= 0 {
		key = s.branches[i].GetId()
	}
	var found *row
	for _, r := range s.rows {
		if r.key == key && (found == nil || r.standing < found.standing) {
			found = r
		}
	}
	return found
}
