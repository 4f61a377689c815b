package events

import "time"

// PodCreated records a pod's UID. From here on its absence is PodLost, never another create.
type PodCreated struct {
	fact
	Node string `json:"node"`
	Pod  string `json:"pod"`
	UID  string `json:"uid"`
	// ShowsEnd says that the pod has Argo's label "completed", which is owed its change once the step has ended.
	ShowsEnd  bool      `json:"showsEnd,omitempty" level:"2"`
	Footprint Footprint `json:"footprint,omitzero" level:"2"`
}

// PodLabelled says that a pod's label "completed" is now true.
type PodLabelled struct {
	fact `level:"2"`
	Pod  string `json:"pod"`
}

// PodWaiting says why a pod has not started.
type PodWaiting struct {
	fact
	Node      string    `json:"node"`
	Reason    string    `json:"reason"`
	Footprint Footprint `json:"footprint,omitzero" level:"2"`
}

// PodRunning says that the main container has started.
type PodRunning struct {
	fact
	Node      string    `json:"node"`
	Host      string    `json:"host,omitempty"`
	Footprint Footprint `json:"footprint,omitzero" level:"2"`
}

// ContainerRunning says that a member of a containerSet has started.
type ContainerRunning struct {
	fact
	Node string `json:"node"`
}

// DaemonReady lets what follows a daemon start.
type DaemonReady struct {
	fact
	Node    string `json:"node"`
	Address string `json:"address"`
}

// PodTerminating says that something else is deleting a pod. If it is still there at LostAt, its
// machine is taken for dead.
type PodTerminating struct {
	fact
	Node   string    `json:"node"`
	Reason string    `json:"reason"`
	LostAt time.Time `json:"lostAt"`
}

// PodLost says that a pod went, or stopped answering, without a result.
type PodLost struct {
	fact
	Node   string `json:"node"`
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
}

// PodReplaced gives a node a new pod, because its last one was disrupted before it ever started.
type PodReplaced struct {
	fact
	Node   string `json:"node"`
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
	// Footprint is that of the last one.
	Footprint Footprint `json:"footprint,omitzero" level:"2"`
}

// PodStopRequested decides to stop a pod. An unfinished node fails with Reason when the pod has
// ended, or at GiveUpAt.
type PodStopRequested struct {
	fact
	Node     string    `json:"node"`
	Reason   string    `json:"reason"`
	GiveUpAt time.Time `json:"giveUpAt,omitzero"`
	// Cause is what an unfinished node fails for.
	Cause Cause `json:"cause,omitempty" level:"2"`
	// Dismissed is set for a daemon that is no longer needed, which succeeds instead.
	Dismissed bool `json:"dismissed,omitempty"`
	// Errored is set if the fault is not the step's own, so that it ends in Error.
	Errored bool `json:"errored,omitempty" level:"2"`
}

// PodSignalled says that the cluster has been told to stop a pod, and how long that may take.
type PodSignalled struct {
	fact
	Node     string    `json:"node"`
	GiveUpAt time.Time `json:"giveUpAt,omitzero"`
}

// PodCleanupScheduled decides when a pod whose result is committed is deleted.
type PodCleanupScheduled struct {
	fact
	Node  string    `json:"node"`
	Pod   string    `json:"pod"`
	DueAt time.Time `json:"dueAt"`
	// Force skips the grace period, which a dead machine would never see out.
	Force bool `json:"force,omitempty"`
	// LogProblem is set if the pod's log is given up with it.
	LogProblem string `json:"logProblem,omitempty" level:"2"`
}

// LogSaved says that the end of a pod's log is kept beside the history, or that it cannot be.
type LogSaved struct {
	fact
	Pod   string `json:"pod"`
	Bytes int    `json:"bytes"`
	// Cut says that the start is missing.
	Cut bool `json:"cut,omitempty"`
	// Rotated says that more is kept than the pod still has.
	Rotated bool `json:"rotated,omitempty" level:"2"`
	// Problem says what else is missing, and why.
	Problem string `json:"problem,omitempty"`
	// ImageIDs complete the Footprint of a step that ended before the kubelet had seen it start.
	ImageIDs map[string]string `json:"imageIDs,omitempty" level:"2"`
}

// PodDeleted says that the cluster has accepted a pod's deletion.
type PodDeleted struct {
	fact
	Pod string `json:"pod"`
}

// OutputsReceived holds outputs that were too large for the pod's termination message.
type OutputsReceived struct {
	fact
	Node    string  `json:"node"`
	Outputs Outputs `json:"outputs"`
	// Problem says which declared output could not be read.
	Problem string `json:"problem,omitempty"`
}

// OutputsUndelivered says that a pod's shim cannot reach Wakeline with its outputs, and keeps trying.
type OutputsUndelivered struct {
	fact  `level:"2"`
	Node  string `json:"node"`
	Cause string `json:"cause"`
}

// Message is what the node says meanwhile.
func (e OutputsUndelivered) Message() string {
	return "the step's outputs cannot be delivered to --callback-url: " + e.Cause
}

// PDBTranslated decides the integer minAvailable that stands for the declared budget now.
type PDBTranslated struct {
	fact
	Declared     string `json:"declared"`
	LivePods     int    `json:"livePods"`
	MinAvailable int    `json:"minAvailable"`
}

// PDBCreated says that the workflow's disruption budget exists.
type PDBCreated struct {
	fact
	MinAvailable int `json:"minAvailable"`
}

// PDBUpdated says that the budget in the cluster has a new minAvailable.
type PDBUpdated struct {
	fact
	MinAvailable int `json:"minAvailable"`
}

// PDBDeleted says that the workflow's disruption budget is gone.
type PDBDeleted struct{ fact }

// ObjectCreated says that a volume claim exists, or the anchor that owns the workflow's resources.
type ObjectCreated struct {
	fact
	Kind string `json:"kind"`
	Name string `json:"name"`
	UID  string `json:"uid"`
}

// ObjectDeleted says that the cluster has accepted the deletion of a volume claim or an anchor.
type ObjectDeleted struct {
	fact
	Kind string `json:"kind"`
	Name string `json:"name"`
}
