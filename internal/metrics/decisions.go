package metrics

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/merge-arbiter/arbiterd/internal/evidence"
	"github.com/merge-arbiter/arbiterd/internal/input/enum"
	"github.com/merge-arbiter/arbiterd/internal/printable"
	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// Workflows bounds the values of the workflow label.
type Workflows struct {
	Max   int      // values kept, the known ones included
	Known []string // kept from the start
}

// Decisions are the series about what the arbiter answered.
type Decisions struct {
	Findings                map[pb.FindingCode]prometheus.Counter
	Remedies                map[pb.Action]prometheus.Counter
	Duration, SpareReplicas prometheus.Histogram

	newWorkflow func(label string) *Workflow

	mu        sync.RWMutex
	workflows map[string]*Workflow
	room      int // for more workflows
}

// Workflow is one workflow's series.
type Workflow struct {
	Steps, ContaminatedSteps, EscalatedSteps prometheus.Counter
	StepContamination, LostTokens            map[pb.Contamination]prometheus.Counter
	Tokens, ModelCalls, RepairBranches       prometheus.Counter

	Decisions, Votes                                            map[pb.Verdict]prometheus.Counter
	ContaminatedDecisions, ContaminatedVotes, OverturnedCommits prometheus.Counter
	Contamination                                               map[pb.Contamination]prometheus.Counter
	FloorRaised                                                 map[string]prometheus.Counter
}

func newDecisions(r registrar, workflows Workflows) *Decisions {
	d := &Decisions{
		Findings: byValue[pb.FindingCode](r.counters("arbiter_findings_total", "Findings in counted decisions.", "code")),
		Remedies: byValue[pb.Action](r.counters("arbiter_remedies_total", "Remedies in decisions, but for a stream's repeats.", "action")),
		Duration: r.histogram("arbiter_decision_duration_seconds", "Time spent validating and judging, for each decision.",
			5e-6, 10e-6, 25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 10e-3, 25e-3, 50e-3, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
		SpareReplicas: r.histogram("arbiter_path_spare_replicas", "Replicas beyond 2f+1 at the weakest node of a counted decision's path.",
			-4, -3, -2, -1, 0, 1, 2, 4, 8, 16),
		newWorkflow: registerWorkflows(r),
		room:        max(workflows.Max, len(workflows.Known)),
	}
	none := d.newWorkflow("none")
	d.workflows = map[string]*Workflow{"other": d.newWorkflow("other"), "none": none, "": none}
	for _, name := range workflows.Known {
		d.Workflow(name)
	}
	return d
}

// registerWorkflows returns the function that starts one workflow's series at zero.
func registerWorkflows(r registrar) func(label string) *Workflow {
	var (
		steps             = r.counters("arbiter_steps_total", "Voted steps, each once, whatever its repairs.", "workflow")
		contaminatedSteps = r.counters("arbiter_contaminated_steps_total", "Steps that met any contamination, before or after a repair.", "workflow")
		escalatedSteps    = r.counters("arbiter_escalated_steps_total", "Steps that ended in ESCALATE.", "workflow")
		stepKinds         = r.counters("arbiter_step_contamination_total", "Steps that met this kind of contamination.", "workflow", "kind")
		lostTokens        = r.counters("arbiter_lost_tokens_total", "Tokens of the branches that were discarded for this kind of contamination.", "workflow", "kind")
		tokens            = r.counters("arbiter_branch_tokens_total", "Model tokens that callers report for their branches.", "workflow")
		modelCalls        = r.counters("arbiter_branch_model_calls_total", "Model calls that callers report for their branches.", "workflow")
		repairs           = r.counters("arbiter_repair_branches_total", "New branches that the first remedy of a counted decision asks for.", "workflow")

		decisions         = r.counters("arbiter_decisions_total", "Decisions, but for those that only say to wait and a stream's repeats.", "workflow", "verdict")
		votes             = r.counters("arbiter_votes_total", "Counted decisions on nodes that are not given, summaries or drafts.", "workflow", "verdict")
		contaminated      = r.counters("arbiter_contaminated_decisions_total", "Counted decisions with any contamination.", "workflow")
		contaminatedVotes = r.counters("arbiter_contaminated_votes_total", "Counted votes with any contamination.", "workflow")
		overturned        = r.counters("arbiter_overturned_commits_total", "Commits that a stream's later evidence took back or changed.", "workflow")
		kinds             = r.counters("arbiter_contamination_total", "Counted decisions with this kind of contamination.", "workflow", "kind")
		raised            = r.counters("arbiter_floor_raised_total", "Counted decisions in which the workflow's floor raised this setting.", "workflow", "setting")
	)
	return func(label string) *Workflow {
		w := &Workflow{
			Steps:             steps.WithLabelValues(label),
			ContaminatedSteps: contaminatedSteps.WithLabelValues(label),
			EscalatedSteps:    escalatedSteps.WithLabelValues(label),
			StepContamination: byValue[pb.Contamination](stepKinds, label),
			LostTokens:        byValue[pb.Contamination](lostTokens, label),
			Tokens:            tokens.WithLabelValues(label),
			ModelCalls:        modelCalls.WithLabelValues(label),
			RepairBranches:    repairs.WithLabelValues(label),

			Decisions:             byValue[pb.Verdict](decisions, label),
			Votes:                 byValue[pb.Verdict](votes, label),
			ContaminatedDecisions: contaminated.WithLabelValues(label),
			ContaminatedVotes:     contaminatedVotes.WithLabelValues(label),
			OverturnedCommits:     overturned.WithLabelValues(label),
			Contamination:         byValue[pb.Contamination](kinds, label),
			FloorRaised:           map[string]prometheus.Counter{},
		}
		for _, setting := range (^evidence.Raised(0)).Names() {
			w.FloorRaised[setting] = raised.WithLabelValues(label, setting)
		}
		return w
	}
}

// byValue starts a series for each value of an enum, whose short name is the last label.
func byValue[E interface {
	~int32
	protoreflect.Enum
}](vec *prometheus.CounterVec, labels ...string) map[E]prometheus.Counter {
	counters := map[E]prometheus.Counter{}
	for _, value := range enum.Values[E]() {
		counters[value] = vec.WithLabelValues(append(labels, enum.Name(value))...)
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

// Workflow returns a workflow's series, or those of "other" if there is no room for its name.
func (d *Decisions) Workflow(name string) *Workflow {
	d.mu.RLock()
	series := d.workflows[name]
	d.mu.RUnlock()
	if series != nil {
		return series
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workflows[name] == nil {
		if d.room == 0 {
			return d.workflows["other"]
		}
		d.room--
		d.workflows[strings.Clone(name)] = d.newWorkflow(workflowLabel(name)) // It must not keep its request alive.
	}
	return d.workflows[name]
}

// List starts a workflow's series at zero. The operator's file names it, so it has a label however many callers have made.
func (d *Decisions) List(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workflows[name] == nil {
		d.workflows[name] = d.newWorkflow(workflowLabel(name))
	}
}
