package events

// Cause says why a node, a workflow or a tick did not succeed. Programs read it, and people the message beside it.
type Cause string

// The causes.
const (
	// CauseStepFailed passes on the failure of something inside, and adds nothing to it.
	CauseStepFailed Cause = "StepFailed"
	// CauseFailFast and CauseRetriesStopped follow such a failure too, and have a reason of their own.
	CauseFailFast       Cause = "FailFast"
	CauseRetriesStopped Cause = "RetriesStopped"

	CausePodFailed    Cause = "PodFailed"
	CausePodLost      Cause = "PodLost"
	CausePodRefused   Cause = "PodRefused"
	CauseDaemonExited Cause = "DaemonExited"
	// CauseOutputs is an output that was not produced, or could not be worked out or delivered.
	CauseOutputs Cause = "Outputs"
	// CauseInvalid is a template, a tag or an expression that could not be used.
	CauseInvalid     Cause = "Invalid"
	CauseLockRefused Cause = "LockRefused"
	// CauseSetByUser is a Suspend node that a user has failed.
	CauseSetByUser Cause = "SetByUser"

	// CauseDeadline is any time limit, a step's or the workflow's.
	CauseDeadline Cause = "Deadline"
	// CauseShutdown is a stop, a terminate or a deletion.
	CauseShutdown Cause = "Shutdown"
	// CauseAborted is a workflow that could not go on.
	CauseAborted Cause = "Aborted"

	// CauseWhenFalse is a tick that its cron's `when` has skipped.
	CauseWhenFalse Cause = "WhenFalse"
	// CauseWaitFailed is a tick that has given up waiting for other crons.
	CauseWaitFailed Cause = "WaitFailed"
	// CauseCycle is a tick that would wait for its own cron, or a binding that would follow its own run.
	CauseCycle Cause = "Cycle"

	// CauseUnknown stands for one that an earlier release, or Argo, did not record.
	CauseUnknown Cause = "Unknown"
)

// FailedStep is the innermost node whose failure has failed a workflow.
type FailedStep struct {
	Node    string `json:"node"`
	Cause   Cause  `json:"cause"`
	Message string `json:"message,omitempty"`
}
