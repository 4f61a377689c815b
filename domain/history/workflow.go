package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/history/legacy"
	"github.com/wakeline/wakeline/events"
)

// Workflow is one workflow's history, folded.
type Workflow struct {
	Stream  events.Stream
	Version int

	Definition Definition
	// Cron is the UID of the CronWorkflow whose tick this is.
	Cron string
	// Submitters are who has submitted it, and whoever has retried it with other parameters or templates.
	Submitters []string
	// After is set if other runs' ends have started it.
	After *events.After
	// Imported is set on a run that Argo ran.
	Imported   *events.WorkflowImported
	ImportedAt time.Time

	Outcome
	Timing                          Timing
	CreatedAt, UpdatedAt, ExpiresAt time.Time
	// Tip is kept by whoever reads and appends the history. It is not folded from it.
	Tip events.Tip
	// Live is false once the workflow has been deleted or has expired. Removal says which.
	Live    bool
	Removal Removal
	// Shutdown is the strategy of a stop or a terminate.
	Shutdown  string
	Suspended bool
	// Halted says why Wakeline has stopped moving the stream. Fault is set if that is the history itself.
	Halted, Fault string
	// These say what last went wrong with a metric and with artifactGC. Neither changes the outcome.
	MetricsProblem, CollectionProblem string
	Warnings                          []events.NodeWarned

	Parameters []events.Parameter
	// Outputs and OutputArtifacts are those that nodes have given a globalName.
	Outputs         []events.Parameter
	OutputArtifacts []events.Artifact
	// Repository is zero until a step has needed it.
	Repository events.Repository
	Volumes    []Volume
	Locks      Locks

	Tree
	EarlierRuns []EarlierRun
	Ledger      Ledger

	// Collectors are artifactGC's pods, oldest first.
	Collectors []Collector
	collection collection
	approvals  approvals
	// reopened has how the nodes that the last retry reopened had ended.
	reopened map[*Node]Outcome
	// legacy is set on a history whose events do not record all that the fold needs.
	legacy *legacy.Completer
}

// Removal is how a workflow has left the live listing.
type Removal string

// The removals.
const (
	RemovalDeleted Removal = "deleted"
	RemovalExpired Removal = "expired"
)

// IsListedAsReleased reports whether the workflow's stored listing may have been written by the release 86e170a. That
// must agree with its events, and so gets no field that has been added since.
func (w *Workflow) IsListedAsReleased() bool { return w.legacy != nil || w.Imported != nil }

// Outcome is how a workflow or a node stands.
type Outcome struct {
	Phase   events.Phase
	Message string
	// Cause is set if it has ended in Failed or in Error. FailedStep is a workflow's, if a step has failed it.
	Cause                 events.Cause
	FailedStep            *events.FailedStep
	StartedAt, FinishedAt time.Time
}

// Finished reports whether the outcome is final. Clean-up may still be owed.
func (o *Outcome) Finished() bool { return o.Phase.Finished() }

// Volume is a volume claim of the workflow's.
type Volume struct {
	events.Volume
	Deleted bool
}

// New is a history before its first event.
func New(stream events.Stream) *Workflow {
	return &Workflow{
		Stream: stream, Live: true, Outcome: Outcome{Phase: events.Pending},
		Tree: newTree(), Locks: Locks{},
	}
}

// Fold gives the history that some records make.
func Fold(stream events.Stream, records []events.Record) *Workflow {
	w := New(stream)
	for _, record := range records {
		w.Apply(record)
	}
	return w
}

// Apply folds one record in.
func (w *Workflow) Apply(record events.Record) {
	w.Version, w.UpdatedAt = record.Version, record.Time
	if w.CreatedAt.IsZero() {
		w.CreatedAt = record.Time
	}
	event := w.complete(record.Event)
	w.applyLifecycle(event, record.Time)
	w.Timing.apply(event)
	if w.Fault != "" {
		return
	}
	err := w.applyFact(event, record.Time)
	if err != nil {
		w.noteFault(fmt.Sprintf("event %d (%s) does not fit the history: %v", w.Version, events.Name(event), err))
		return
	}
	w.recountItems(event)
	w.approvals.apply(event, &w.Tree)
	w.noteSubmitter(event, record.Actor)
}

func (w *Workflow) complete(event events.Event) events.Event {
	if submitted, isFirst := event.(events.WorkflowSubmitted); isFirst && submitted.Outline == nil {
		w.legacy = legacy.New(w.Stream)
	}
	if w.legacy == nil {
		return event
	}
	return w.legacy.Complete(event)
}

func (w *Workflow) noteFault(fault string) {
	if w.Fault == "" {
		w.Fault, w.Halted = fault, fault
	}
}

// applyLifecycle handles the events that need nothing of the rest of the history.
func (w *Workflow) applyLifecycle(event events.Event, at time.Time) {
	switch e := event.(type) {
	case events.Unreadable:
		w.noteFault(fmt.Sprintf("event %d (%s) cannot be read: %s", w.Version, e.Type, e.Cause))
	case events.StreamHalted:
		w.Halted = e.Reason
	case events.StreamResumed:
		w.Halted = w.Fault
	case events.WorkflowAbandoned:
		w.abandon(at)
	case events.WorkflowSucceeded:
		w.finish(events.Succeeded, e.WorkflowEnd, at)
	case events.WorkflowFailed:
		w.finish(events.Failed, e.WorkflowEnd, at)
	case events.WorkflowErrored:
		w.finish(events.Error, e.WorkflowEnd, at)
	case events.WorkflowDeleted:
		w.Live, w.Removal = false, cmp.Or(w.Removal, RemovalDeleted)
	case events.TTLExpired:
		w.Live, w.Removal = false, cmp.Or(w.Removal, RemovalExpired)
	}
}

// applyFact gives an error for an event that does not fit.
func (w *Workflow) applyFact(event events.Event, at time.Time) error {
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		w.Definition = definitionOf(e, w.Version)
		w.Cron, w.After, w.Suspended = e.Cron, e.After, e.Outline.Suspended
	case events.WorkflowImported:
		w.applyImported(e, at)
	case events.WorkflowStarted:
		w.start(e, at)
	case events.WorkflowSuspended:
		w.setSuspended(true)
	case events.WorkflowResumed:
		w.setSuspended(false)
	case events.ShutdownRequested:
		w.setShutdown(e.Strategy)
	case events.DeadlineChanged:
		setInSpec(&w.Definition, "activeDeadlineSeconds", e.Seconds, w.Version)
	case events.TemplateRead:
		w.Definition.pin(e.Pinned)
	case events.RepositoryRead:
		w.Repository = e.Repository
	case events.ObjectDeleted:
		w.deleteVolume(e)
	case events.MetricsEmitted:
		w.MetricsProblem = cmp.Or(e.Problem, w.MetricsProblem)
	case events.NodeWarned:
		w.Warnings = append(w.Warnings, e)
	case events.WorkflowRetried:
		return w.applyRetried(e, at)
	case events.NodesRetried:
		return w.runAgain(e.Removed, e.Reopened, at)
	case events.LoopRevised:
		return w.applyLoopRevised(e)
	case events.NodesWithdrawn:
		return w.withdraw(e.Removed)
	case events.LockRequested, events.LockAwaited, events.LockAcquired, events.LockReleased:
		return w.applyLock(event)
	case events.ArtifactGCStarted, events.ArtifactsDeleted, events.ArtifactGCFailed:
		return w.applyCollection(event)
	case events.PodCleanupScheduled, events.PodDeleted, events.LogSaved, events.EffectFailed:
		w.applyToPodByName(event)
	default:
		return w.applyToTree(event, at)
	}
	return nil
}

func (w *Workflow) start(e events.WorkflowStarted, at time.Time) {
	w.Phase, w.StartedAt, w.Parameters = events.Running, at, e.Parameters
	if len(e.Labels) > 0 {
		labels := map[string]string{}
		maps.Copy(labels, w.Definition.Labels)
		maps.Copy(labels, e.Labels)
		w.Definition.setLabels(labels, w.Version)
	}
	if len(e.Annotations) > 0 {
		w.Definition.Annotations, w.Definition.Version = e.Annotations, w.Version
	}
	w.Volumes = nil
	for _, volume := range e.Volumes {
		w.Volumes = append(w.Volumes, Volume{Volume: volume})
	}
}

// LiveVolumes are those whose claims have not been deleted.
func (w *Workflow) LiveVolumes() (live []events.Volume) {
	for _, volume := range w.Volumes {
		if !volume.Deleted {
			live = append(live, volume.Volume)
		}
	}
	return live
}

func (w *Workflow) deleteVolume(e events.ObjectDeleted) {
	for i := range w.Volumes {
		if e.Kind == events.KindVolumeClaim && w.Volumes[i].Claim == e.Name {
			w.Volumes[i].Deleted = true
		}
	}
}

func (w *Workflow) setSuspended(suspended bool) {
	w.Suspended = suspended
	setInSpec(&w.Definition, "suspend", suspended, w.Version)
}

func (w *Workflow) setShutdown(strategy string) {
	w.Shutdown = strategy
	setInSpec(&w.Definition, "shutdown", strategy, w.Version)
}

func (w *Workflow) finish(phase events.Phase, end events.WorkflowEnd, at time.Time) {
	w.Phase, w.Message, w.Cause, w.FailedStep = phase, end.Message, end.Cause, end.FailedStep
	w.FinishedAt, w.ExpiresAt = at, end.ExpiresAt
	w.Ledger.post(w.Version)
}

func (w *Workflow) abandon(at time.Time) {
	if !w.Finished() {
		end := events.WorkflowEnd{Message: "abandoned while halted: " + w.Halted, Cause: events.CauseAborted}
		w.finish(events.Error, end, at)
	}
	for _, n := range w.Nodes {
		if !n.Finished() {
			w.Ledger.end(w, events.NodeEnd{Node: n.Name}, FateFailed)
			n.Phase, n.Message, n.Cause, n.FinishedAt = events.Error, "abandoned", events.CauseAborted, at
		}
	}
}

func (w *Workflow) exportGlobals(outputs events.Outputs) {
	for _, output := range outputs.Parameters {
		if output.GlobalName != "" {
			w.Outputs = putParameter(w.Outputs, events.Parameter{Name: output.GlobalName, Value: output.Value})
		}
	}
	for _, output := range outputs.Artifacts {
		if name := output.GlobalName; name != "" {
			global := events.Artifact{Name: name, Location: output.Location, Archive: output.Archive, Checksum: output.Checksum}
			w.OutputArtifacts = put(w.OutputArtifacts, global, func(a events.Artifact) bool { return a.Name == name })
		}
	}
}

func putParameter(list []events.Parameter, parameter events.Parameter) []events.Parameter {
	return put(list, parameter, func(p events.Parameter) bool { return p.Name == parameter.Name })
}

// put replaces the element that matches, or appends.
func put[T any](list []T, value T, matches func(T) bool) []T {
	at := slices.IndexFunc(list, matches)
	if at < 0 {
		return append(list, value)
	}
	list[at] = value
	return list
}
