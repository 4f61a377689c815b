package protocol

import (
	"slices"
	"time"
)

// A worker is a pod whose shim stays, and runs step after step. It posts a Call whenever it has news, and otherwise
// keeps one waiting. A call holds all that has not been acknowledged, and an answer all that the worker is owed, so
// either may be lost, repeated or late. Calls may overlap: a later one ends the wait of an earlier.
const (
	// WorkerRoute is followed by /NAMESPACE/OWNER-UID/POD.
	WorkerRoute = "/shim/v1/workers"
	// WorkerVariable carries a Worker.
	WorkerVariable = "WAKELINE_WORKER"

	// IdentityPath holds a service account token for IdentityAudience, which Kubernetes binds to the pod and renews.
	// The API server does not take it. Each call bears it in IdentityHeader.
	IdentityFolder   = "/.wakeline-identity"
	IdentityPath     = IdentityFolder + "/token"
	IdentityAudience = "wakeline.io/worker"
	IdentityHeader   = "Wakeline-Pod-Identity"

	// LongestWait is how long Wakeline holds a call that it has nothing to say to.
	LongestWait = 20 * time.Second
	// MostRedials is how often in a row a worker is sent to look for the replica that has its pool.
	MostRedials = 24
	// MaxCallBytes has room for one step's outputs and log. A worker leaves what does not fit to its next call.
	MaxCallBytes = MaxUploadBytes + 16<<20
	// MostReports in one call are far more than a worker can have steps.
	MostReports = 4096

	// ExitUnreachable is what a worker exits with that never got an answer. Its termination message says why.
	ExitUnreachable = 69
)

// Worker tells a worker's shim what it is.
type Worker struct {
	// URL takes its calls, which bear Token.
	URL   string `json:"url"`
	Token string `json:"token"`
	// Capacity is how many steps it runs at once.
	Capacity int `json:"capacity"`
	// It asks to leave once it has had no step for Idle, or is older than MaxAge.
	Idle   time.Duration `json:"idle"`
	MaxAge time.Duration `json:"maxAge"`
	// GraceSeconds is how long the pod has from SIGTERM to SIGKILL.
	GraceSeconds int64 `json:"grace"`
	// Container is for a worker that runs commands.
	Container Container `json:"container,omitzero"`
}

// Attempt names one run of a step. A worker runs each at most once.
type Attempt struct {
	// Workflow is a UID, and Pod the name that the step's own pod would have.
	Workflow string `json:"workflow"`
	Pod      string `json:"pod"`
	// Fingerprint tells apart two of one name, which only commits that the database has lost can give.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Call is what a worker says.
type Call struct {
	// Sequence rises with each call.
	Sequence int64 `json:"sequence"`
	// Redials counts the answers in a row that have asked for that.
	Redials int `json:"redials,omitempty"`
	// Leaving says that the worker takes no more steps, and waits to be dismissed. It is never taken back.
	Leaving bool `json:"leaving,omitempty"`
	// Steps has each attempt that the worker has been given or told to stop, until its end is acknowledged.
	Steps []StepReport `json:"steps,omitempty"`
	// Recall is set after an answer that asked for it.
	Recall *Recall `json:"recall,omitempty"`
}

// HasNews reports whether the worker keeps anything until the call is answered.
func (c Call) HasNews() bool {
	return slices.ContainsFunc(c.Steps, func(step StepReport) bool { return step.End != nil || step.Log != nil || step.Progress != "" })
}

// Recall lists the attempts that a worker has begun and still remembers.
type Recall struct {
	// Asked repeats Answer.Recall.
	Asked    string    `json:"asked"`
	Attempts []Attempt `json:"attempts,omitempty"`
}

// StepReport is where an attempt stands.
type StepReport struct {
	Attempt
	// StartedAt is zero until the step has begun.
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Stopping says that the worker has heard that it is to stop.
	Stopping bool `json:"stopping,omitempty"`
	// Progress is the last N/M that the step wrote, unless that has been acknowledged.
	Progress string   `json:"progress,omitempty"`
	Log      *LogPart `json:"log,omitempty"`
	End      *StepEnd `json:"end,omitempty"`
}

// LogPart is the part of a step's log that has not been acknowledged, after the last line that has.
type LogPart struct {
	// Lines are as the kubelet serves them with timestamps. Each time is later than the one before.
	Lines []byte `json:"lines"`
	// Cut says that lines before these were dropped, since the log has outgrown Assignment.LogBytes.
	Cut bool `json:"cut,omitempty"`
}

// StepEnd is what the kubelet would say of the step's container.
type StepEnd struct {
	FinishedAt time.Time `json:"finishedAt"`
	ExitCode   int       `json:"exitCode,omitempty"`
	// Message is the termination message. Its size is not limited, so its Report holds all outputs.
	Message string `json:"message,omitempty"`
	// Reason is empty for a step that ran to its end, or was stopped by Wakeline.
	Reason EndReason `json:"reason,omitempty"`
}

// EndReason is what else has ended an attempt.
type EndReason string

// The reasons. With the last four, Message is plain text that says why.
const (
	EndOutOfMemory EndReason = "OOMKilled"
	// EndDeadline is for Task.ActiveSeconds.
	EndDeadline EndReason = "DeadlineExceeded"
	// EndDrained says that the worker's pod was told to end while the step ran.
	EndDrained EndReason = "Drained"
	// EndNoInputs says that an input artifact could not be loaded, so that the command never ran.
	EndNoInputs EndReason = "NoInputs"
	// EndReturned says that it has not run and will not here: the worker was leaving or full, or was told to stop it first.
	EndReturned EndReason = "Returned"
	// EndUnfit says that it has not run, and needs a pod of its own.
	EndUnfit EndReason = "Unfit"
	// EndForgotten says that it has run before, and that the worker no longer has its result.
	EndForgotten EndReason = "Forgotten"
)

// Answer is what Wakeline says. Unless it has Redial or Recall, it acknowledges all that the call has reported.
type Answer struct {
	// Redial asks for the call to be made again on a new connection, which may reach the pool's own replica.
	Redial bool `json:"redial,omitempty"`
	// Recall, unless it is empty, asks for the call to be made again with a Recall.
	Recall string `json:"recall,omitempty"`
	// Run may repeat an attempt. If that has ended, the worker reports its end again.
	Run []Assignment `json:"run,omitempty"`
	// Stop may name an attempt that the worker has not been given, which it then returns.
	Stop []Attempt `json:"stop,omitempty"`
	// Dismissed lets a worker that is leaving exit with 0, which says that it has no step to report.
	Dismissed bool `json:"dismissed,omitempty"`
}

// IsEmpty reports whether the answer asks nothing of the worker.
func (a Answer) IsEmpty() bool {
	return !a.Redial && a.Recall == "" && len(a.Run) == 0 && len(a.Stop) == 0 && !a.Dismissed
}

// Assignment is a step for a worker. It was committed before it was handed out.
type Assignment struct {
	Attempt
	// LogBytes is how much of the end of its log Wakeline keeps.
	LogBytes int  `json:"logBytes,omitempty"`
	Task     Task `json:"task"`
}
