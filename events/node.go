package events

import (
	"encoding/json"
	"time"
)

// NodeType is a node's type as Argo's API names it.
type NodeType string

// The types of node.
const (
	NodePod         NodeType = "Pod"
	NodeSteps       NodeType = "Steps"
	NodeStepGroup   NodeType = "StepGroup"
	NodeDAG         NodeType = "DAG"
	NodeTaskGroup   NodeType = "TaskGroup"
	NodeRetry       NodeType = "Retry"
	NodeSuspend     NodeType = "Suspend"
	NodeHTTP        NodeType = "HTTP"
	NodePlugin      NodeType = "Plugin"
	NodeContainer   NodeType = "Container"
	NodeTypeSkipped NodeType = "Skipped"
)

// Placement says where a new node sits in the tree.
type Placement struct {
	// Node is the name, which identifies the node. ID is Argo's short form of it.
	Node string `json:"node"`
	ID   string `json:"id"`
	// Parent is the node that contains this one. The root has none.
	Parent string `json:"parent,omitempty"`
	// Step is the step or task that the node stands for. Groups of steps and attempts have none.
	Step string `json:"step,omitempty"`
	// Hook is set on the node of a hook. Parent is then its owner, which does not contain it.
	Hook string `json:"hook,omitempty"`
	// Template is what the node runs, or would have run, and Origin is where that is defined.
	Template string `json:"template,omitempty"`
	Origin   Origin `json:"origin,omitzero"`
	// Item is the node's place in its step's loop.
	Item *int `json:"item,omitempty" level:"2"`
	// Hooked says that the node has hooks, so that what follows it waits for HooksFinished.
	Hooked bool `json:"hooked,omitempty" level:"2"`
}

// ExitHook is the name of the hook that runs after its owner has finished.
const ExitHook = "exit"

// Origin is a stored template. The zero value is the workflow's own spec.
type Origin struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// Deadline is a time limit, with the message that a node fails with when it passes.
type Deadline struct {
	At      time.Time `json:"at"`
	Message string    `json:"message"`
}

// NodeStarted adds an unfinished node.
type NodeStarted struct {
	fact
	Placement
	Type        NodeType    `json:"type"`
	DisplayName string      `json:"displayName,omitempty"`
	Inputs      []Parameter `json:"inputs,omitempty"`
	Artifacts   []Artifact  `json:"artifacts,omitempty"`
	// Held keeps the node Pending until NodeAdmitted: it has locks to take, or outputs to look for.
	Held bool `json:"held,omitempty"`
	// ResumeAfter is how many seconds a Suspend node waits, if not until it is resumed.
	ResumeAfter *float64 `json:"resumeAfter,omitempty"`
	// Approval is set on a Suspend node that not everybody may end.
	Approval *ApprovalRules `json:"approval,omitempty" level:"2"`
	// PerAttempt names the inputs of a Retry node whose defaults each attempt works out anew.
	PerAttempt []string `json:"perAttempt,omitempty"`
	// Plan is recorded once for the nodes that share it. The others have PlanAt, the version of that event.
	Plan   *Plan `json:"plan,omitempty" level:"2"`
	PlanAt int   `json:"planAt,omitempty" level:"2"`
	// Targets are the tasks that decide a DAG, if its template names any.
	Targets []string `json:"targets,omitempty"`
	// Deadline binds the node and everything inside it.
	Deadline Deadline `json:"deadline,omitzero"`

	Pod string `json:"pod,omitempty"`
	// StartBy is when a pod that is still Pending fails.
	StartBy time.Time `json:"startBy,omitzero"`
	// Unguarded is set on a pod that the disruption budget's selector leaves out.
	Unguarded bool `json:"unguarded,omitempty"`
	// Anchored is set on a pod that makes something which the workflow owns.
	Anchored bool `json:"anchored,omitempty" level:"2"`
	// Globals are in NodeAdmitted instead if the node is held.
	Globals Globals `json:"globals,omitzero" level:"2"`
}

// Globals are the variables of the workflow's that change as it runs and that a pod's template reads, as they were
// when the pod was decided on. They are nil if it reads none, and empty if those that it reads were not set.
// node.name is among them if an attempt reads it, and steps.name or tasks.name if an item does.
type Globals map[string]string

// NodeAdmitted lets a node that was held run.
type NodeAdmitted struct {
	fact
	Node    string  `json:"node"`
	Globals Globals `json:"globals,omitzero" level:"2"`
}

// OutputsSupplied holds values that a user has given a Suspend node.
type OutputsSupplied struct {
	fact
	Node       string      `json:"node"`
	Parameters []Parameter `json:"parameters,omitempty"`
	Message    string      `json:"message,omitempty"`
}

// Progress is how much of a node's work is done, in units of its own.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// ProgressReported is what a step says of itself.
type ProgressReported struct {
	fact
	Node string `json:"node"`
	Progress
}

// NodeSkipped adds a node whose `when` was false or whose loop was empty.
type NodeSkipped struct {
	fact
	Placement
	Message string `json:"message"`
}

// NodeOmitted adds a task whose `depends` was false.
type NodeOmitted struct {
	fact
	Placement
	Message string `json:"message"`
}

// NodeRejected adds a node that is in Error before it could start.
type NodeRejected struct {
	fact
	Placement
	Message string `json:"message"`
}

// LoopExpanded fixes a loop's items. Each of the nodes that follow for this step names its own.
type LoopExpanded struct {
	fact
	// Node is the Steps or DAG node that the step belongs to.
	Node  string            `json:"node"`
	Step  string            `json:"step"`
	Items []json.RawMessage `json:"items"`
	// Tags are those in the items that are left for whoever reads them.
	Tags []string `json:"tags,omitempty" level:"2"`
}

// Outputs is what a node produced.
type Outputs struct {
	Parameters []Parameter `json:"parameters,omitempty"`
	Artifacts  []Artifact  `json:"artifacts,omitempty"`
	Result     *string     `json:"result,omitempty"`
}

// NodeEnd is what the three ways of finishing share. A Retry node has its last attempt's outputs, and
// outputs that came by OutputsReceived are not repeated here.
type NodeEnd struct {
	Node     string  `json:"node"`
	Message  string  `json:"message,omitempty"`
	Outputs  Outputs `json:"outputs,omitzero"`
	ExitCode *int    `json:"exitCode,omitempty"`
	Host     string  `json:"host,omitempty"`
	// Usage is Argo's resourcesDuration.
	Usage     map[string]int64 `json:"usage,omitempty"`
	Footprint Footprint        `json:"footprint,omitzero" level:"2"`
	// Final marks a failure that another attempt could not mend.
	Final bool `json:"final,omitempty"`
	// Cause is set on a failure. Culprits are the first few nodes whose failure it passes on.
	Cause    Cause    `json:"cause,omitempty" level:"2"`
	Culprits []string `json:"culprits,omitempty" level:"2"`
}

// NodeSucceeded finishes a node that has done its work.
type NodeSucceeded struct {
	fact
	NodeEnd
}

// NodeFailed finishes a node whose work has gone wrong.
type NodeFailed struct {
	fact
	NodeEnd
}

// NodeErrored finishes a node that could not be carried out.
type NodeErrored struct {
	fact
	NodeEnd
}

// HooksFinished says that a finished node's hooks have all run, or never will. What follows the node waits for it.
type HooksFinished struct {
	fact
	Node string `json:"node"`
}

// RetryScheduled says that a Retry node will make another attempt, at once if there is no DueAt.
type RetryScheduled struct {
	fact
	Node string `json:"node"`
	// Attempt counts from 0, as the `retries` variable does.
	Attempt int       `json:"attempt"`
	Backoff string    `json:"backoff,omitempty"`
	DueAt   time.Time `json:"dueAt,omitzero"`
	// Futile counts the attempts in a row that got nowhere, as when their pod was refused.
	Futile int `json:"futile,omitempty" level:"2"`
}

// BackoffElapsed ends the wait that RetryScheduled began.
type BackoffElapsed struct {
	fact
	Node    string `json:"node"`
	Attempt int    `json:"attempt"`
}

// RetriesExhausted says why a Retry node makes no further attempt.
type RetriesExhausted struct {
	fact
	Node     string `json:"node"`
	Attempts int    `json:"attempts"`
	Reason   string `json:"reason"`
}

// NodeWarned says that a node runs in a way that its author may not expect. It changes no outcome.
type NodeWarned struct {
	fact    `level:"2"`
	Node    string `json:"node"`
	Warning string `json:"warning"`
}
