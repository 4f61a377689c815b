package pod

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// WorkerState is all that a worker's status means to its pool.
type WorkerState struct {
	Observation
	// Over says that it reports nothing more, and Why is then the message of the steps that are lost with it.
	Over bool
	Why  string
	// Unreachable says that it gave up without an answer, so that it has run no step.
	Unreachable bool
}

// ObserveWorker reads a worker's pod.
func ObserveWorker(pod *corev1.Pod) WorkerState {
	state := WorkerState{Observation: Observe(pod), Over: true}
	exit, moversExit := finalExit(pod, statusOf(pod, spec.MainContainer)), finalExit(pod, statusOf(pod, MoverContainer))
	ended := "its worker " + pod.Name + " ended"
	switch {
	case exit != nil && exit.ExitCode == protocol.ExitUnreachable:
		state.Unreachable, state.Why = true, joined("its worker could not reach Wakeline", said(exit))
	case state.End.Lost:
		state.Why = state.End.Message
	case state.End.Phase != "":
		state.Why = joined(ended, state.End.Message)
	case exit != nil && exit.ExitCode == 0: // It was dismissed, so the kubelet's reason is not worth waiting for.
		state.Why = ended
	case exit == nil && moversExit != nil && moversExit.ExitCode != 0 && pod.DeletionTimestamp == nil:
		state.Why = joined(ended, exitMessage(MoverContainer, moversExit))
	default:
		state.Over = false
	}
	return state
}

// ObserveStep is what Observe would give for a step's own pod, from its worker's pod and what that reports. A step that
// the worker hands back has no End.
func ObserveStep(worker Observation, report protocol.StepReport) Observation {
	seen := Observation{
		Name: report.Pod, UID: worker.UID, Host: worker.Host, Fingerprint: report.Fingerprint, Started: !report.StartedAt.IsZero(),
		Deleting: worker.Deleting, GoneBy: worker.GoneBy, Warnings: worker.Warnings,
	}
	if seen.Started {
		seen.Footprint = events.Footprint{
			Requests: worker.Footprint.Requests, ImageIDs: worker.Footprint.ImageIDs, ScheduledAt: asStored(report.StartedAt),
		}
	}
	if report.End == nil {
		return seen
	}
	seen.End = stepEnd(worker, *report.End)
	if seen.Started && seen.End.Phase != "" && !report.End.FinishedAt.Before(report.StartedAt) {
		seen.Footprint.ExitedAt = asStored(report.End.FinishedAt)
		seen.End.Usage = stepUsage(seen.Footprint)
	}
	return seen
}

func asStored(at time.Time) time.Time { return at.UTC().Truncate(time.Microsecond) }

func stepEnd(worker Observation, reported protocol.StepEnd) End {
	exit := &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: int32(reported.ExitCode), Message: reported.Message}
	end := End{Phase: events.Failed, Exited: true, ExitCode: reported.ExitCode, TerminationMessage: reported.Message}
	switch reported.Reason {
	case protocol.EndReturned, protocol.EndUnfit:
		return End{}
	case protocol.EndNoInputs:
		return End{Phase: events.Error, Message: joined("its input artifacts could not be loaded", reported.Message)}
	case protocol.EndForgotten:
		return End{Phase: events.Error, Lost: true, Message: joined("its worker has run it, and has its result no more", reported.Message)}
	case protocol.EndDrained:
		end.Phase, end.Message, end.Lost = events.Error, cmp.Or(worker.Deleting, MessageDeleted), true
		return end
	case protocol.EndDeadline:
		end.Message = messagePastDeadline
		return end
	case protocol.EndOutOfMemory:
		exit.Reason = string(reported.Reason)
	}
	switch {
	case reported.ExitCode != 0:
		end.Message = exitMessage(spec.MainContainer, exit)
	case wasInterrupted(corev1.ContainerStatus{State: corev1.ContainerState{Terminated: exit}}):
		end.Message = interruptionMessage(spec.MainContainer)
	default:
		end.Phase = events.Succeeded
	}
	return end
}
