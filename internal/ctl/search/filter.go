package search

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/decisionlog"
	"github.com/merge-arbiter/arbiterd/internal/input/enum"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Flags say which decisions to look at. They are embedded in a kong command.
type Flags struct {
	Since         string   `placeholder:"TIME" help:"From this time on: how long ago (30m, 6h, 2d), or a time such as 2026-03-01T14:00:00Z."`
	Until         string   `placeholder:"TIME" help:"Before this time."`
	ID            string   `placeholder:"ID" help:"The decision with this id, or with an id that starts so."`
	RunID         string   `name:"run" aliases:"run-id" placeholder:"ID" help:"Those of one run."`
	Workflow      string   `placeholder:"NAME" help:"Those of one workflow. \"unnamed\" finds those that named no workflow."`
	Caller        string   `placeholder:"NAME" help:"Those asked for with the token of this name."`
	Trace         string   `placeholder:"ID" help:"Those of one trace."`
	Verdict       []string `placeholder:"VERDICT" help:"Those with one of these verdicts, such as escalate."`
	Finding       []string `placeholder:"CODE" help:"Those with one of these findings, such as history_diverged."`
	Contamination []string `placeholder:"KIND" help:"Those with one of these kinds of contamination, or \"any\"."`
	Overturned    bool     `help:"Those that take back an earlier COMMIT on their stream."`
	Node          string   `placeholder:"ID" help:"Those about this node, or with a finding at it."`
	Tool          string   `placeholder:"NAME" help:"Those whose findings point to this tool."`
}

// Filter is what the flags ask for. A decision must fit all of them.
type Filter struct {
	flags         Flags
	since, until  time.Time
	verdicts      []pb.Verdict
	findings      []pb.FindingCode
	contamination []pb.Contamination
}

// Filter reads the flags. Times ago count back from now.
func (f Flags) Filter(now time.Time) (filter *Filter, err error) {
	filter = &Filter{flags: f}
	if filter.since, err = parseTime("--since", f.Since, now); err != nil {
		return nil, err
	}
	if filter.until, err = parseTime("--until", f.Until, now); err != nil {
		return nil, err
	}
	if f.Until != "" && !filter.since.Before(filter.until) {
		return nil, fmt.Errorf("--since %s is not before --until %s", f.Since, f.Until)
	}
	if filter.verdicts, err = chosen[pb.Verdict]("--verdict", f.Verdict); err != nil {
		return nil, err
	}
	if filter.findings, err = chosen[pb.FindingCode]("--finding", f.Finding); err != nil {
		return nil, err
	}
	filter.contamination, err = chosen[pb.Contamination]("--contamination", f.Contamination)
	return filter, err
}

func chosen[E interface {
	~int32
	protoreflect.Enum
}](flag string, names []string) ([]E, error) {
	var result []E
	all := enum.Values[E]()
	for _, name := range names {
		if strings.EqualFold(name, "any") {
			return all, nil
		}
		value, err := enum.Choose(flag, name, all...)
		if err != nil {
			return nil, err
		}
		result = append(result, value)
	}
	return result, nil
}

func parseTime(flag, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.UTC().AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s: %q is neither a time ago, such as 30m or 2d, nor a time such as 2026-03-01T14:00:00Z", flag, text)
}

// AsksForOutcomes reports whether the filter itself says which outcomes are of interest.
func (f *Filter) AsksForOutcomes() bool {
	return len(f.verdicts)+len(f.findings)+len(f.contamination) > 0 || f.flags.Overturned || f.flags.ID != ""
}

func fits(wanted, value string) bool { return wanted == "" || wanted == value }

// rulesOut reports whether a header shows that nothing in its call or stream can fit, so that its evidence need not be held.
func (f *Filter) rulesOut(h decisionlog.Header) bool {
	return h.RunID != "" && !fits(f.flags.RunID, h.RunID) || h.Workflow != "" && !fits(f.flags.Workflow, h.Workflow)
}

func (f *Filter) fits(e *Entry) bool {
	d, flags := e.Decision, f.flags
	return fits(flags.RunID, e.RunID) && fits(flags.Workflow, e.WorkflowName()) &&
		fits(flags.Caller, e.Caller) && fits(strings.ToLower(flags.Trace), e.TraceID) &&
		!e.Time.Before(f.since) && (f.until.IsZero() || e.Time.Before(f.until)) &&
		strings.HasPrefix(strings.ToLower(d.GetDecisionId()), strings.ToLower(flags.ID)) &&
		(!flags.Overturned || e.Overturns != "") &&
		(f.verdicts == nil || slices.Contains(f.verdicts, d.GetVerdict())) &&
		(f.findings == nil || slices.ContainsFunc(d.GetFindings(), f.names)) &&
		(f.contamination == nil || slices.ContainsFunc(d.GetContamination(), func(kind pb.Contamination) bool { return slices.Contains(f.contamination, kind) })) &&
		(flags.Node == "" || concerns(d, flags.Node)) &&
		(flags.Tool == "" || slices.ContainsFunc(d.GetFindings(), func(finding *pb.Finding) bool { return slices.Contains(toolsOf(finding), flags.Tool) }))
}

func (f *Filter) names(finding *pb.Finding) bool {
	return slices.Contains(f.findings, finding.GetCode())
}

func concerns(d *pb.Decision, node string) bool {
	is := func(id string) bool { return id == node || withoutTurn(id) == node }
	return is(d.GetNodeId()) || slices.ContainsFunc(d.GetFindings(), func(f *pb.Finding) bool { return is(f.GetNodeId()) })
}
