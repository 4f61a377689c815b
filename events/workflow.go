package events

import (
	"encoding/json"
	"time"
)

// Phase is where a workflow or a node stands.
type Phase string

// Failed is the user's work or a deadline going wrong; Error is the machinery.
const (
	Pending   Phase = "Pending"
	Running   Phase = "Running"
	Succeeded Phase = "Succeeded"
	Skipped   Phase = "Skipped"
	Omitted   Phase = "Omitted"
	Failed    Phase = "Failed"
	Error     Phase = "Error"
)

// Finished reports whether the phase is final.
func (p Phase) Finished() bool { return p != "" && p != Pending && p != Running }

// Unsuccessful reports whether the phase is Failed or Error.
func (p Phase) Unsuccessful() bool { return p == Failed || p == Error }

// Parameter is a resolved value.
type Parameter struct {
	Name       string `json:"name"`
	Value      string `json:"value"`
	GlobalName string `json:"globalName,omitempty"`
	// Tags are those of its author's that are left for whoever reads the value, such as {{retries}}.
	Tags []Span `json:"tags,omitempty" level:"2"`
}

// PinnedTemplate is the copy of a stored template that a workflow runs with, whatever is edited later.
type PinnedTemplate struct {
	Kind    Kind            `json:"kind"`
	Name    string          `json:"name"`
	UID     string          `json:"uid"`
	Version int             `json:"version"`
	Spec    json.RawMessage `json:"spec"`
	// FinishWithin is its annotation wakeline.io/finish-within.
	FinishWithin string `json:"finishWithin,omitempty" level:"2"`
}

// WorkflowSubmitted opens a workflow's stream.
type WorkflowSubmitted struct {
	fact
	Manifest json.RawMessage `json:"manifest"`
	Outline  *Outline        `json:"outline,omitempty" level:"2"`
	// MergedSpec is the spec that runs, if workflowTemplateRef or the operator's defaults made it differ from the manifest's.
	MergedSpec json.RawMessage  `json:"mergedSpec,omitempty"`
	Templates  []PinnedTemplate `json:"templates,omitempty"`
	// Seed is the source of all randomness in the workflow's expressions.
	Seed string `json:"seed"`
	// Cron is the UID of the CronWorkflow whose tick this is.
	Cron string `json:"cron,omitempty"`
	// After is set if other runs' ends have started it.
	After *After `json:"after,omitempty" level:"2"`
	// Fingerprint is a hash of the request, if that had an idempotency key.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Literal names the arguments that are data, such as a webhook's, and hold no tags whatever they look like.
	Literal []string `json:"literal,omitempty"`
	// Queues are the locks that stand for the operator's limits on running workflows, in the order of their taking.
	Queues []string `json:"queues,omitempty"`
	// AskRepository has the repository read before the start, since it may want every step's log.
	AskRepository bool `json:"askRepository,omitempty"`
	// LogBytes is how much of each container's log is kept.
	LogBytes int `json:"logBytes,omitempty"`
	// Reusable are the results that a memoized resubmission takes over.
	Reusable []Result `json:"reusable,omitempty"`
	// FinishWithin is the wakeline.io/finish-within that holds, wherever it was written.
	FinishWithin string `json:"finishWithin,omitempty" level:"2"`
	Due          Due    `json:"due,omitzero" level:"2"`
	// Late says that its tick has had its CronTickLate.
	Late bool `json:"late,omitempty" level:"2"`
	// Estimate is from the last run of its cron or its template to succeed.
	Estimate *Estimate `json:"estimate,omitempty" level:"2"`
	Trace    Trace     `json:"trace,omitzero" level:"2"`
}

// Outline is what a reader needs of a manifest.
type Outline struct {
	Labels    map[string]string `json:"labels,omitempty"`
	Suspended bool              `json:"suspended,omitempty"`
}

// Result is a step that succeeded in another workflow.
type Result struct {
	// Path is the node's name, less the workflow's and the numbers of attempts.
	Path     string      `json:"path"`
	ID       string      `json:"id"`
	Inputs   []Parameter `json:"inputs,omitempty"`
	Outputs  Outputs     `json:"outputs,omitzero"`
	ExitCode *int        `json:"exitCode,omitempty"`
	// Artifacts are the step's inputs, if the resubmission changes parameters and so may give it others.
	Artifacts []Artifact `json:"artifacts,omitempty" level:"2"`
}

// WorkflowStarted fixes the workflow's parameters and starts its deadline. It comes again after WorkflowRetried.
type WorkflowStarted struct {
	fact
	Parameters []Parameter `json:"parameters,omitempty"`
	Deadline   time.Time   `json:"deadline,omitzero"`
	// Labels are what labelsFrom gave.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are those of workflowMetadata that had tags, with their values.
	Annotations map[string]string `json:"annotations,omitempty" level:"2"`
	Volumes     []Volume          `json:"volumes,omitempty" level:"2"`
	// Claims is what level 1 has in place of Volumes: the names of the volume claim templates.
	Claims []string `json:"claims,omitempty"`
}

// KindVolumeClaim is the kind of object that a Volume's claim is.
const KindVolumeClaim = "PersistentVolumeClaim"

// Volume is a volume claim template's name, and that of the claim which is made from it.
type Volume struct {
	Name  string `json:"name"`
	Claim string `json:"claim"`
}

// WorkflowSuspended keeps anything new from starting, until WorkflowResumed.
type WorkflowSuspended struct{ fact }

// WorkflowResumed ends a suspension.
type WorkflowResumed struct{ fact }

// WorkflowRetried makes a finished workflow Pending again.
type WorkflowRetried struct {
	fact
	// Removed leave the tree with all that they contain, and will be made anew. Reopened are the nodes around them.
	Removed  []string `json:"removed,omitempty"`
	Reopened []string `json:"reopened,omitempty"`
	// Outdated are the reopened nodes that changed parameters may reach, outermost first. Nothing moves until each
	// has been revised or withdrawn.
	Outdated []string `json:"outdated,omitempty" level:"2"`
	// AskRepository has the repository read again, since changed parameters may name another.
	AskRepository bool `json:"askRepository,omitempty" level:"2"`
	// Due is the due time that now holds, if any does.
	Due Due `json:"due,omitzero" level:"2"`
	// Parameters replace the workflow's own of the same names.
	Parameters []Parameter `json:"parameters,omitempty"`
	// Redefinition is set if it takes the stored templates as they are now.
	Redefinition *Redefinition `json:"redefinition,omitempty" level:"2"`
}

// WorkflowEnd is what the three ways of finishing share.
type WorkflowEnd struct {
	Message string `json:"message,omitempty"`
	// Cause is set on a failure, and FailedStep if that began in a step.
	Cause      Cause       `json:"cause,omitempty" level:"2"`
	FailedStep *FailedStep `json:"failedStep,omitempty" level:"2"`
	// ExpiresAt is when ttlStrategy removes the workflow.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// WorkflowSucceeded finishes a workflow that has done its work.
type WorkflowSucceeded struct {
	fact
	WorkflowEnd
}

// WorkflowFailed finishes a workflow whose work has gone wrong.
type WorkflowFailed struct {
	fact
	WorkflowEnd
}

// WorkflowErrored finishes a workflow that could not be carried out.
type WorkflowErrored struct {
	fact
	WorkflowEnd
}

// ShutdownRequested is a stop or a terminate. The workflow finishes once its pods have.
type ShutdownRequested struct {
	fact
	Strategy string `json:"strategy"`
	Message  string `json:"message"`
}

// DeadlineChanged sets the manifest's activeDeadlineSeconds, or without Seconds takes it out.
type DeadlineChanged struct {
	fact    `level:"2"`
	Seconds *int64 `json:"seconds,omitempty"`
	// Deadline is the one that now holds, if the workflow has started and has one.
	Deadline time.Time `json:"deadline,omitzero"`
}

// DeadlineExceeded winds a workflow down because its activeDeadlineSeconds has passed.
type DeadlineExceeded struct {
	fact
	Message string `json:"message"`
}

// WorkflowAborted winds a workflow down because it cannot go on. It will finish in Error.
type WorkflowAborted struct {
	fact
	Message string `json:"message"`
}

// WorkflowDeleted takes a workflow off the live listing and frees its name. Its history stays.
type WorkflowDeleted struct{ fact }

// TTLExpired does what WorkflowDeleted does, on behalf of ttlStrategy.
type TTLExpired struct {
	fact
	DueAt time.Time `json:"dueAt"`
}

// StreamHalted says that Wakeline met a fault of its own in this stream and has stopped moving it.
type StreamHalted struct {
	fact
	Reason string `json:"reason"`
}

// StreamResumed says that a halted stream can be read and decided again.
type StreamResumed struct{ fact }

// WorkflowAbandoned finishes a halted workflow without consulting any rule.
type WorkflowAbandoned struct{ fact }

// ObjectsRemoved says that everything an abandoned workflow had in the cluster is deleted.
type ObjectsRemoved struct{ fact }
