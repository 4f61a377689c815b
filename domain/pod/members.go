package pod

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// neverJoined reports whether a member ended without the others being able to tell. They would wait for
// it for ever, so it ends the step at once.
func neverJoined(exit *corev1.ContainerStateTerminated) bool {
	return exit.ExitCode != 0 && (exit.Message == "" || strings.Contains(said(exit), protocol.NotJoined) ||
		exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun")
}

// decidingExit is the exit that ends the step, if that has come: of the container that failed first by a
// fault of its own, or else of the last to end.
func decidingExit(pod *corev1.Pod, containers []corev1.ContainerStatus) (deciding corev1.ContainerStatus, ended bool) {
	rank := func(status corev1.ContainerStatus) (class int, order int64) {
		switch exit := status.State.Terminated; {
		case exit.ExitCode == 0:
			return 2, -exit.FinishedAt.Unix()
		case strings.HasPrefix(said(exit), protocol.DependencyFailed):
			return 1, exit.FinishedAt.Unix()
		default:
			return 0, exit.FinishedAt.Unix()
		}
	}
	for _, status := range containers {
		if exit := finalExit(pod, status); exit != nil && neverJoined(exit) {
			return status, true
		}
	}
	if slices.ContainsFunc(containers, func(status corev1.ContainerStatus) bool { return finalExit(pod, status) == nil }) {
		return deciding, false
	}
	return slices.MinFunc(containers, func(a, b corev1.ContainerStatus) int {
		classA, orderA := rank(a)
		classB, orderB := rank(b)
		return cmp.Or(cmp.Compare(classA, classB), cmp.Compare(orderA, orderB))
	}), true
}

// withSetsOutputs gives a set's end the exit code and the report of main. A set without one has a code only if it failed.
func withSetsOutputs(pod *corev1.Pod, members []string, end End) End {
	reporter := reporterOf(members)
	end.TerminationMessage, end.Exited = "", end.ExitCode != 0
	if exit := finalExit(pod, statusOf(pod, reporter)); exit != nil {
		end.TerminationMessage = exit.Message
		if reporter == spec.MainContainer {
			end.Exited, end.ExitCode = true, int(exit.ExitCode)
		}
	}
	return end
}

// observeMembers leaves none unfinished once the step has ended.
func observeMembers(pod *corev1.Pod, names []string, end End) (members []Member) {
	for _, name := range names {
		member, status := Member{Name: name, Phase: events.Pending}, statusOf(pod, name)
		switch exit := finalExit(pod, status); {
		case exit != nil && exit.ExitCode == 0 && wasInterrupted(status):
			member.Phase, member.Message = events.Failed, interruptionMessage(name)
		case exit != nil && exit.ExitCode == 0:
			member.Phase = events.Succeeded
		case exit != nil:
			member.Phase, member.Message = events.Failed, exitMessage(name, exit)
		case end.Phase != "":
			member.Phase, member.Message = events.Failed, joined("the step ended before this container did", end.Message)
		case hasStarted(status):
			member.Phase = events.Running
		}
		members = append(members, member)
	}
	return members
}
