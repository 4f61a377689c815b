package pod

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

func hasSaver(pod *corev1.Pod) bool {
	isSaver := func(container corev1.Container) bool { return container.Name == SaverContainer }
	return slices.ContainsFunc(pod.Spec.Containers, isSaver)
}

// reportersExit is nil while the container that reports has none.
func reportersExit(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	return finalExit(pod, statusOf(pod, reporterOf(firstFilled(namesIn(pod, annotationMembers), []string{spec.MainContainer}))))
}

// hasDismissedSaver reports whether the step has left a report, after which its saver ends by itself.
func hasDismissedSaver(pod *corev1.Pod) bool {
	exit := reportersExit(pod)
	if exit == nil {
		return false
	}
	_, err := protocol.ParseMessage(exit.Message)
	return !errors.Is(err, protocol.ErrNoReport)
}

// wasKilledBesideSaver reports whether the step died after it had joined its saver, which then reports in its place.
func wasKilledBesideSaver(pod *corev1.Pod) bool {
	exit := reportersExit(pod)
	return hasSaver(pod) && exit != nil && exit.ExitCode != 0 && !hasDismissedSaver(pod) && !neverJoined(exit)
}

// isSalvaging reports whether the step's end must wait for what its saver makes of its volumes.
func isSalvaging(pod *corev1.Pod) bool {
	return wasKilledBesideSaver(pod) && !isTerminal(pod) && statusOf(pod, SaverContainer).State.Terminated == nil
}

// withSalvage gives a killed step the saver's report, and names the saver's own death if that left outputs unsaved.
func withSalvage(pod *corev1.Pod, end End) End {
	saver := statusOf(pod, SaverContainer).State.Terminated
	switch {
	case saver == nil || end.Phase == "":
	case saver.ExitCode == 0 && wasKilledBesideSaver(pod):
		end.TerminationMessage = saver.Message
	case end.Phase == events.Succeeded && saverFailure(pod) != "":
		if report, err := protocol.ParseMessage(end.TerminationMessage); err != nil || report.Problem != "" {
			end.Phase, end.Message = events.Error, saverFailure(pod)
		}
	}
	return end
}

// saverFailure says why no output can be saved any more, if that is so.
func saverFailure(pod *corev1.Pod) string {
	exit := finalExit(pod, statusOf(pod, SaverContainer))
	if exit == nil || exit.ExitCode == 0 {
		return ""
	}
	return exitMessage(SaverContainer, exit)
}
