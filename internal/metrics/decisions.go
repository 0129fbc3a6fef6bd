package metrics

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/arbiter"
	"github.com/merge-arbiter/arbiterd/internal/config/policyflag"
	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Workflows bounds the values of the workflow label.
type Workflows struct {
	Max   int      // values kept, the known ones included
	Known []string // kept from the start
}

// Decisions counts what the arbiter answered.
type Decisions struct {
	verdicts, contaminated, kinds, repairs       *prometheus.CounterVec
	votes, contaminatedVotes, overturned, raised *prometheus.CounterVec
	tokens, modelCalls                           *prometheus.CounterVec

	findings, remedies      []prometheus.Counter
	duration, spareReplicas prometheus.Histogram

	mu        sync.RWMutex
	workflows map[string]*workflowCounters
	room      int // for more workflows
	other     *workflowCounters
}

type workflowCounters struct {
	verdicts, votes, kinds []prometheus.Counter
	raised                 map[string]prometheus.Counter

	contaminated, contaminatedVotes, overturned, repairs, tokens, modelCalls prometheus.Counter
}

func newDecisions(r registrar, workflows Workflows) *Decisions {
	d := &Decisions{
		verdicts:          r.counters("arbiter_decisions_total", "Decisions, but for those that only say to wait and a stream's repeats.", "workflow", "verdict"),
		contaminated:      r.counters("arbiter_contaminated_decisions_total", "Counted decisions with any contamination.", "workflow"),
		kinds:             r.counters("arbiter_contamination_total", "Counted decisions with this kind of contamination.", "workflow", "kind"),
		repairs:           r.counters("arbiter_repair_branches_total", "New branches that the first remedy of a counted decision asks for.", "workflow"),
		votes:             r.counters("arbiter_votes_total", "Counted decisions on nodes that are neither given nor summaries.", "workflow", "verdict"),
		contaminatedVotes: r.counters("arbiter_contaminated_votes_total", "Counted votes with any contamination.", "workflow"),
		overturned:        r.counters("arbiter_overturned_commits_total", "Commits that a stream's later evidence took back or changed.", "workflow"),
		raised:            r.counters("arbiter_floor_raised_total", "Counted decisions in which the workflow's floor raised this setting.", "workflow", "setting"),
		tokens:            r.counters("arbiter_branch_tokens_total", "Model tokens that callers report for their branches.", "workflow"),
		modelCalls:        r.counters("arbiter_branch_model_calls_total", "Model calls that callers report for their branches.", "workflow"),
		findings:          byNumber(r.counters("arbiter_findings_total", "Findings in counted decisions.", "code"), pb.FindingCode(0)),
		remedies:          byNumber(r.counters("arbiter_remedies_total", "Remedies in decisions, but for a stream's repeats.", "action"), pb.Action(0)),
		duration: r.histogram("arbiter_decision_duration_seconds", "Time spent validating and judging, for each decision.",
			5e-6, 10e-6, 25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 10e-3, 25e-3, 50e-3, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
		spareReplicas: r.histogram("arbiter_path_spare_replicas", "Replicas beyond 2f+1 at the weakest node of a counted decision's path.",
			-4, -3, -2, -1, 0, 1, 2, 4, 8, 16),
		room: max(workflows.Max, len(workflows.Known)),
	}
	d.other = d.newWorkflow("other")
	none := d.newWorkflow("none")
	d.workflows = map[string]*workflowCounters{"other": d.other, "none": none, "": none}
	for _, name := range workflows.Known {
		d.workflow(name)
	}
	return d
}

// byNumber starts a series for each value of an enum, whose short name is the last label.
func byNumber(vec *prometheus.CounterVec, enum protoreflect.Enum, labels ...string) []prometheus.Counter {
	values := enum.Descriptor().Values()
	counters := make([]prometheus.Counter, values.Get(values.Len()-1).Number()+1)
	for i := 1; i < values.Len(); i++ {
		counters[values.Get(i).Number()] = vec.WithLabelValues(append(labels, policyflag.ShortName(values.Get(i)))...)
	}
	return counters
}

// workflowLabel spells out a name's invisible characters, but for line breaks, which the metrics page escapes itself.
func workflowLabel(name string) string {
	lines := strings.Split(name, "\n")
	for i, line := range lines {
		lines[i] = printable.Text(line)
	}
	return strings.Join(lines, "\n")
}

func (d *Decisions) newWorkflow(name string) *workflowCounters {
	label, raised := workflowLabel(name), map[string]prometheus.Counter{}
	for _, setting := range (^evidence.Raised(0)).Names() {
		raised[setting] = d.raised.WithLabelValues(label, setting)
	}
	return &workflowCounters{
		raised:            raised,
		votes:             byNumber(d.votes, pb.Verdict(0), label),
		contaminatedVotes: d.contaminatedVotes.WithLabelValues(label),
		overturned:        d.overturned.WithLabelValues(label),
		tokens:            d.tokens.WithLabelValues(label),
		modelCalls:        d.modelCalls.WithLabelValues(label),
		verdicts:          byNumber(d.verdicts, pb.Verdict(0), label),
		kinds:             byNumber(d.kinds, pb.Contamination(0), label),
		contaminated:      d.contaminated.WithLabelValues(label),
		repairs:           d.repairs.WithLabelValues(label),
	}
}

func (d *Decisions) workflow(name string) *workflowCounters {
	d.mu.RLock()
	counters, full := d.workflows[name], d.room == 0
	d.mu.RUnlock()
	if counters != nil {
		return counters
	}
	if full {
		return d.other
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workflows[name] == nil {
		if d.room == 0 {
			return d.other
		}
		d.room--
		name = strings.Clone(name) // It must not keep its request alive.
		d.workflows[name] = d.newWorkflow(name)
	}
	return d.workflows[name]
}

// Timed records the time that a decision took, whether or not it is counted.
func (d *Decisions) Timed(took time.Duration) { d.duration.Observe(took.Seconds()) }

// Count records a decision, unless it is a stream's repeat.
func (d *Decisions) Count(workflow string, decision *pb.Decision, answer Answer) {
	if answer.Repeats {
		return
	}
	if answer.Overturns {
		d.workflow(workflow).overturned.Inc()
	}
	for _, remedy := range decision.Remedies {
		d.remedies[remedy.Action].Inc()
	}
	if arbiter.OnlyWaits(decision) {
		return
	}
	counters := d.workflow(workflow)
	counters.verdicts[decision.Verdict].Inc()
	if len(decision.Contamination) > 0 {
		counters.contaminated.Inc()
	}
	if answer.Voted {
		counters.votes[decision.Verdict].Inc()
		if len(decision.Contamination) > 0 {
			counters.contaminatedVotes.Inc()
		}
	}
	for _, setting := range decision.Raised {
		counters.raised[setting].Inc()
	}
	for _, kind := range decision.Contamination {
		counters.kinds[kind].Inc()
	}
	// Only the first is to be applied. The others come again, if they are still needed.
	if remedies := decision.Remedies; len(remedies) > 0 && remedies[0].Action != pb.Action_ACTION_AWAIT {
		counters.repairs.Add(float64(remedies[0].Branches))
	}
	for _, finding := range decision.Findings {
		d.findings[finding.Code].Inc()
	}
	// A path of given nodes has no weakest node.
	if path := decision.Path; path.GetRequired() > 0 {
		d.spareReplicas.Observe(float64(path.Replicas) - float64(path.Required))
	}
}

// List starts a workflow's series at zero. The operator's file names it, so it has a label however many callers have made.
func (d *Decisions) List(workflow string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workflows[workflow] == nil {
		d.workflows[workflow] = d.newWorkflow(workflow)
	}
}
