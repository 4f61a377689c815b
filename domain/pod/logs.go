package pod

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// ComplaintInterval is how often a shim that cannot deliver its outputs says so in its log.
	ComplaintInterval = protocol.UndeliveredEvery
	// ComplaintBytes is how much of the end of a log is searched for that.
	ComplaintBytes = 16 << 10
	longestCause   = 1000
)

// LoggedContainer is one whose log is read while it runs.
type LoggedContainer struct {
	Name string
	// IsStep is false for a sidecar, and for a container of Wakeline's own.
	IsStep    bool
	Running   bool
	StartedAt time.Time
}

// Logged leaves out the containers that others have injected.
func Logged(pod *corev1.Pod) (logged []LoggedContainer) {
	if IsCollector(pod) {
		return nil
	}
	step := firstFilled(namesIn(pod, annotationMembers), []string{spec.MainContainer})
	sidecars := namesIn(pod, annotationSidecars)
	for _, status := range pod.Status.ContainerStatuses {
		container := LoggedContainer{Name: status.Name, IsStep: slices.Contains(step, status.Name)}
		if running := status.State.Running; running != nil && !isTerminal(pod) {
			container.Running, container.StartedAt = true, running.StartedAt.Time
		}
		if container.IsStep || slices.Contains(sidecars, status.Name) || strings.HasPrefix(status.Name, "wakeline-") {
			logged = append(logged, container)
		}
	}
	return logged
}

// ComplaintIn gives the cause in the last complaint that a pod's shim has written in the lines.
func ComplaintIn(lines []byte, podName string) (cause string, found bool) {
	for line := range strings.Lines(string(lines[max(0, len(lines)-ComplaintBytes):])) {
		if said, is := protocol.ParseUndelivered(podName, line); is {
			cause, found = strings.ToValidUTF8(said[:min(len(said), longestCause)], ""), true
		}
	}
	return cause, found
}
