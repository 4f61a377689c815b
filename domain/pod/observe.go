package pod

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// MessageDeleted starts the message of a node whose pod was removed from outside. It is Argo's, which
// users' retry expressions look for.
const MessageDeleted = "pod deleted"

// Observation is all that a pod's status means to its workflow. Its JSON is stored with what is decided on it: add to
// that, and rename nothing.
type Observation struct {
	Name string `json:"name,omitzero"`
	UID  string `json:"-"`
	Host string `json:"host,omitzero"`
	// Waiting says why a container has not started, if there is a reason worth telling.
	Waiting string `json:"waiting,omitzero"`
	Started bool   `json:"started,omitzero"`
	// Deleting says why the pod is being deleted, and GoneBy is the end of its grace period.
	Deleting string    `json:"deleting,omitzero"`
	GoneBy   time.Time `json:"goneBy,omitzero"`
	End      End       `json:"end,omitzero"`
	// ReadyAt is a daemon's address, once all of its containers are ready.
	ReadyAt string `json:"readyAt,omitzero"`
	// Members are the containers of a containerSet. The step ends when all of them have.
	Members []Member `json:"members,omitzero"`
	// Warnings say where the pod is not what its manifest would lead one to expect.
	Warnings []string `json:"warnings,omitzero"`
	// ShowsEnd says that the pod has the label "completed".
	ShowsEnd bool `json:"showsEnd,omitzero"`
	// Fingerprint is that of the inputs that it was made with, if it says.
	Fingerprint string `json:"-"`
	// Footprint is stored by the events that follow, as far as it is new.
	Footprint events.Footprint `json:"-"`
}

// Member is where one container of a set stands: Pending, Running, Succeeded or Failed.
type Member struct {
	Name    string       `json:"name,omitzero"`
	Message string       `json:"message,omitzero"`
	Phase   events.Phase `json:"phase,omitzero"`
}

// Same reports whether a change means nothing, and can be dropped.
func (o Observation) Same(other Observation) bool { return reflect.DeepEqual(o, other) }

// End is a step's outcome. Phase is empty while there is none.
type End struct {
	Phase   events.Phase `json:"phase,omitzero"`
	Message string       `json:"message,omitzero"`
	// Exited says that the main container ran to an exit, with ExitCode and TerminationMessage.
	Exited             bool   `json:"exited,omitzero"`
	ExitCode           int    `json:"exitCode,omitzero"`
	TerminationMessage string `json:"-"`
	// Lost says that the pod was taken away before it had a result.
	Lost bool `json:"lost,omitzero"`
	// NeverStarted says that the cluster disrupted the pod, and that the main container is known not to have run.
	NeverStarted bool `json:"neverStarted,omitzero"`
	// Final says that another attempt would end the same.
	Final bool `json:"final,omitzero"`
	// Lingering says that other containers, such as an injected proxy, are still running.
	Lingering bool `json:"lingering,omitzero"`
	// Usage is Argo's resourcesDuration, less the resources of which it is 0.
	Usage map[string]int64 `json:"usage,omitzero"`
}

// Observe reads a pod. A step ends when its main container has, or all of a set: the kubelet reports the pod's phase later.
func Observe(pod *corev1.Pod) Observation {
	seen := Observation{Name: pod.Name, UID: string(pod.UID), Host: pod.Spec.NodeName, Started: true, Warnings: warningsOf(pod)}
	seen.ShowsEnd, seen.Fingerprint = pod.Labels[spec.LabelCompleted] != "", pod.Annotations[annotationInputs]
	if pod.DeletionTimestamp != nil {
		seen.Deleting, seen.GoneBy = deletionReason(pod), pod.DeletionTimestamp.UTC()
	}
	members := namesIn(pod, annotationMembers)
	var containers []corev1.ContainerStatus
	for _, name := range firstFilled(members, []string{spec.MainContainer}) {
		status := statusOf(pod, name)
		containers, seen.Started = append(containers, status), seen.Started && hasStarted(status)
	}
	for _, sidecar := range append(namesIn(pod, annotationSidecars), SaverContainer) {
		// Otherwise a step could wait for a sidecar whose image is missing, and nothing would say so.
		if status := statusOf(pod, sidecar); status.State.Waiting != nil && !hasStarted(status) {
			seen.Started = false
		}
	}
	switch deciding, ended := decidingExit(pod, containers); {
	case ended && isSalvaging(pod):
	case ended:
		seen.End = exitedEnd(pod, deciding, containers)
		if len(members) > 0 && seen.End.Phase != "" {
			seen.End = withSetsOutputs(pod, members, seen.End)
		}
		seen.End = withSalvage(pod, seen.End)
	case saverFailure(pod) != "" && !isTerminal(pod) && pod.DeletionTimestamp == nil:
		seen.End = End{Phase: events.Error, Message: saverFailure(pod)}
	case isTerminal(pod) || (pod.DeletionTimestamp != nil && pod.Spec.NodeName == ""):
		seen.End = unexitedEnd(pod, containers)
	case !seen.Started:
		seen.Waiting = waitingReason(pod)
		if strings.HasPrefix(seen.Waiting, "InvalidImageName") {
			seen.End = End{Phase: events.Error, Message: seen.Waiting, Final: true}
		}
	case pod.Annotations[annotationDaemon] != "" && isReady(pod):
		seen.ReadyAt = pod.Status.PodIP
	}
	if seen.End.Phase != "" {
		seen.End.Lingering, seen.End.Usage = lingers(pod), usage(pod)
	}
	seen.Members = observeMembers(pod, members, seen.End)
	seen.Footprint = footprintOf(pod, seen)
	return seen
}

func hasRun(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.Reason != reasonStatusUnknown
}

func hasStarted(status corev1.ContainerStatus) bool {
	return hasRun(status) || status.State.Running != nil || status.LastTerminationState.Terminated != nil
}

// finalExit is nil unless the container has run and will not be restarted.
func finalExit(pod *corev1.Pod, status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	exit := status.State.Terminated
	if hasRun(status) && (exit.ExitCode == 0 || pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure || isTerminal(pod)) {
		return exit
	}
	return nil
}

// isReady goes by the containers, native sidecars included: the pod's own condition also waits for readiness gates.
func isReady(pod *corev1.Pod) bool {
	isUnready := func(container corev1.Container) bool { return !statusOf(pod, container.Name).Ready }
	isAwaited := func(status corev1.ContainerStatus) bool { return !status.Ready && status.State.Terminated == nil }
	return !slices.ContainsFunc(pod.Spec.Containers, isUnready) &&
		!slices.ContainsFunc(pod.Status.InitContainerStatuses, isAwaited)
}

// reasonStatusUnknown is the kubelet's stand-in for the exit of a container that it never ran or has lost.
const reasonStatusUnknown = "ContainerStatusUnknown"

func isTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func lingers(pod *corev1.Pod) bool {
	goesOn := func(container corev1.Container) bool {
		return !hasRun(statusOf(pod, container.Name)) && (container.Name != SaverContainer || !hasDismissedSaver(pod))
	}
	return !isTerminal(pod) && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Spec.Containers, goesOn)
}

func statusOf(pod *corev1.Pod, container string) corev1.ContainerStatus {
	return findStatus(pod.Status.ContainerStatuses, container)
}

func findStatus(statuses []corev1.ContainerStatus, container string) corev1.ContainerStatus {
	for _, status := range statuses {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind && condition.Status == status {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func disruption(pod *corev1.Pod) corev1.PodCondition {
	return conditionOf(pod, corev1.DisruptionTarget, corev1.ConditionTrue)
}

func deletionReason(pod *corev1.Pod) string {
	if cause := disruption(pod); cause.Reason != "" {
		return joined(MessageDeleted, cause.Reason, cause.Message)
	}
	return MessageDeleted
}

// sidecarFailure passes over a sidecar that was killed, or that ended after the step.
func sidecarFailure(pod *corev1.Pod, stepEnded time.Time) string {
	for _, name := range namesIn(pod, annotationSidecars) {
		exit := finalExit(pod, statusOf(pod, name))
		if exit != nil && exit.ExitCode != 0 && exit.ExitCode != exitKilled && exit.ExitCode != exitTerminated &&
			!exit.FinishedAt.After(stepEnded) {
			return exitMessage(name, exit)
		}
	}
	return ""
}

func exitMessage(container string, exit *corev1.ContainerStateTerminated) string {
	return joined(fmt.Sprintf("%s: %s (exit code %d)", container, exit.Reason, exit.ExitCode), said(exit))
}

// said is a container's termination message, less the shim's report.
func said(exit *corev1.ContainerStateTerminated) string {
	if report, err := protocol.ParseMessage(exit.Message); err == nil {
		return strings.TrimSpace(report.Message)
	}
	return strings.TrimSpace(exit.Message)
}

// unexitedEnd is the outcome of a pod that is over although one of the step's containers has no exit.
func unexitedEnd(pod *corev1.Pod, containers []corev1.ContainerStatus) End {
	// The pod collector fails the pods of a vanished machine with whatever status they last reported.
	reportedByKubelet := disruption(pod).Reason != reasonPodGC && pod.Status.Reason != "NodeLost"
	untouched := !slices.ContainsFunc(containers, func(status corev1.ContainerStatus) bool {
		return status.ContainerID != "" || hasStarted(status) || status.RestartCount > 0
	})
	neverStarted := pod.Spec.NodeName == "" || (reportedByKubelet && untouched)
	switch {
	case pod.DeletionTimestamp != nil:
		return End{Phase: events.Error, Message: deletionReason(pod), Lost: true, NeverStarted: neverStarted}
	case pod.Status.Reason == "DeadlineExceeded":
		return End{Phase: events.Failed, Message: pod.Status.Message}
	case pod.Status.Reason != "":
		return End{Phase: events.Failed, Message: joined(pod.Status.Reason, pod.Status.Message), NeverStarted: neverStarted}
	}
	for _, init := range pod.Status.InitContainerStatuses {
		if exit := init.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return End{Phase: events.Error, Message: exitMessage(init.Name, exit)}
		}
	}
	return End{
		Phase:   events.Error,
		Lost:    true,
		Message: joined("the pod ended and its main container has no exit code", disruption(pod).Message),
	}
}

func waitingReason(pod *corev1.Pod) string {
	if unscheduled := conditionOf(pod, corev1.PodScheduled, corev1.ConditionFalse); unscheduled.Reason != "" {
		return joined(unscheduled.Reason, unscheduled.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && !isRoutine(waiting) {
			return joined(waiting.Reason, waiting.Message)
		}
	}
	return ""
}

func isRoutine(waiting *corev1.ContainerStateWaiting) bool {
	return waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing"
}

func joined(parts ...string) string {
	filled := slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.ToValidUTF8(strings.Join(filled, ": "), "\uFFFD")
}

// GracePeriod is how long the pod's containers have between SIGTERM and SIGKILL.
func GracePeriod(pod *corev1.Pod) time.Duration {
	seconds := cmp.Or(pod.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	return time.Duration(*seconds) * time.Second
}
