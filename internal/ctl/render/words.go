// Package render puts decisions into words, and into lines of JSON.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/input/enum"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Name returns an enum value as the docs spell it, such as "COMMIT".
func Name(value protoreflect.Enum) string {
	known := value.Descriptor().Values().ByNumber(value.Number())
	if known == nil {
		return fmt.Sprintf("%s(%d)", value.Descriptor().Name(), value.Number())
	}
	return strings.ToUpper(enum.ShortName(known))
}

// Quote returns a value in quotes, cut to width characters.
func Quote(value string, width int) string { return strconv.Quote(printable.Clip(value, width)) }

// Count returns "1 branch" or "2 branches".
func Count[N int | uint32](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List joins the first few items, and counts the rest.
func List(items []string, few int) string {
	if len(items) <= few {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
}

// Wrap breaks text at spaces into lines of about width characters.
func Wrap(text string, width int) []string {
	var lines []string
	room := -1
	for word := range strings.SplitSeq(text, " ") {
		length := len([]rune(word))
		if length >= room {
			lines, room = append(lines, word), width-length
			continue
		}
		lines[len(lines)-1] += " " + word
		room -= length + 1
	}
	return lines
}

// Outcome returns the verdict with its value or candidate.
func Outcome(d *pb.Decision) string {
	const width = 200
	switch {
	case d.GetVerdict() == pb.Verdict_VERDICT_COMMIT:
		return "COMMIT " + Quote(d.GetValue(), width)
	case d.GetCandidate() != "":
		return Name(d.GetVerdict()) + ", candidate " + Quote(d.GetCandidate(), width)
	}
	return Name(d.GetVerdict())
}

// AwaitsItsVote reports whether nothing is wrong with a node that cannot commit, because only a later vote can judge it.
// Such a node is a draft, or is given and comes after one.
func AwaitsItsVote(d *pb.Decision) bool {
	return d.GetVerdict() == pb.Verdict_VERDICT_PROVISIONAL && len(d.GetRemedies()) == 0 && !d.GetAbridged()
}

// Remedy returns a remedy as an order. It holds users' text unescaped.
func Remedy(r *pb.Remedy) string {
	node := r.GetNodeId()
	switch r.GetAction() {
	case pb.Action_ACTION_AWAIT:
		return fmt.Sprintf("Wait for %s of %s.", Count(r.GetBranches(), "pending branch"), node)
	case pb.Action_ACTION_ADD_REPLICAS, pb.Action_ACTION_RERUN:
		return relaunch(r)
	case pb.Action_ACTION_SUPPLY_EVIDENCE:
		return fmt.Sprintf("Send the evidence that is missing for %s, or cross-check it.", node)
	case pb.Action_ACTION_CROSS_CHECK:
		return fmt.Sprintf("Recompute %s by another route, as a cross-check.", node)
	case pb.Action_ACTION_REVIEW:
		return fmt.Sprintf("Stop, and have a person review %s.", node)
	}
	return fmt.Sprintf("%s at %s.", Name(r.GetAction()), node)
}

func relaunch(r *pb.Remedy) string {
	var steps []string
	if keys := r.GetRestoreKeys(); len(keys) > 0 {
		steps = append(steps, "restore "+List(keys, 8))
	}
	if ids := r.GetDiscard(); len(ids) > 0 {
		steps = append(steps, "discard "+List(ids, 8))
	}
	switch {
	case r.GetBranches() > 0 && r.GetFromState() != "":
		steps = append(steps, fmt.Sprintf("run %s of %s from state %s", Count(r.GetBranches(), "new branch"), r.GetNodeId(), r.GetFromState()))
	case r.GetBranches() > 0:
		steps = append(steps, fmt.Sprintf("run %s of %s", Count(r.GetBranches(), "new branch"), r.GetNodeId()))
	case len(steps) == 0:
		steps = append(steps, fmt.Sprintf("compute %s again from its settled inputs", r.GetNodeId()))
	}
	order := strings.Join(steps, ", then ")
	if drafts := r.GetFreshInputs(); len(drafts) > 0 && r.GetBranches() > 0 {
		order += ". Give each a lane of its own, with an unused branch of " + List(drafts, 8)
	}
	return strings.ToUpper(order[:1]) + order[1:] + "."
}

// Proto is a message that JSONLine writes as protobuf JSON, with the proto's field names.
type Proto struct{ proto.Message }

// MarshalJSON implements json.Marshaler.
func (p Proto) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(p.Message)
}

// JSONLine returns value as a line of JSON that is safe to show.
func JSONLine(value any) (string, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return string(printable.JSON(line.Bytes())), err
}
