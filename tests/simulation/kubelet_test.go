package simulation

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// A generated template's annotations say how its pod behaves.
const (
	annotationSeconds = "sim/seconds"
	annotationFails   = "sim/fails"
	annotationSidecar = "sim/sidecar"
	annotationFlaky   = "sim/flaky"
	annotationServes  = "sim/serves"
)

func hasEnded(p *simulatedPod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func mainState(p *simulatedPod) corev1.ContainerState {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name != pod.SaverContainer {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

// setMain moves the step's own containers together, and leaves an injected proxy running.
func setMain(changed *corev1.Pod, state corev1.ContainerState) {
	changed.Status.ContainerStatuses = nil
	for _, container := range changed.Spec.Containers {
		status := corev1.ContainerStatus{Name: container.Name, State: state, Ready: state.Running != nil}
		if state.Waiting == nil {
			status.ContainerID = "container"
		}
		if container.Name == pod.SaverContainer && state.Terminated != nil {
			status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: state.Terminated.FinishedAt}
		}
		if container.Name != proxy {
			changed.Status.ContainerStatuses = append(changed.Status.ContainerStatuses, status)
		}
	}
}

const proxy, podAddress = "proxy", "10.0.0.1"

func (c *cluster) fails(p *simulatedPod) bool {
	if pod.IsCollector(p.Pod) {
		return c.chance(c.odds.fail * 3)
	}
	return c.failsFor(p, pod.RefOf(p.Pod).Owner.UID)
}

func (c *cluster) failsFor(p *simulatedPod, workflowUID string) bool {
	state := c.ledger.workflows[workflowUID]
	inFirstRun := state == nil || len(state.EarlierRuns) == 0
	return p.Annotations[annotationFails] == "true" || (p.Annotations[annotationFlaky] != "" && inFirstRun)
}

func (c *cluster) schedule(p *simulatedPod) {
	c.update(p, func(changed *corev1.Pod) {
		changed.Spec.NodeName, changed.Status.StartTime = pick(c.world, "node-a", "node-b"), new(c.stamp())
		setMain(changed, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: pick(c.world, "ContainerCreating", "ContainerCreating", "ErrImagePull")}})
		if changed.Annotations[annotationSidecar] != "" {
			changed.Spec.Containers = append(slices.Clip(changed.Spec.Containers), corev1.Container{Name: proxy})
		}
	})
	c.after(p, c.upTo(3*time.Second), func() {
		c.update(p, func(changed *corev1.Pod) {
			changed.Status.Phase, changed.Status.PodIP = corev1.PodRunning, podAddress
			installed := &corev1.ContainerStateTerminated{Message: protocol.Fingerprint(string(p.UID))}
			changed.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: spec.ShimContainer, State: corev1.ContainerState{Terminated: installed}}}
			changed.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue}, {Type: corev1.ContainersReady, Status: corev1.ConditionTrue},
			}
			setMain(changed, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: c.stamp()}})
		})
		c.ledger.started[string(p.UID)] = true
		if isWorker(p.Pod) {
			c.startWorker(p)
			return
		}
		if p.Annotations[annotationServes] != "" && !c.fails(p) {
			return
		}
		seconds, _ := strconv.Atoi(p.Annotations[annotationSeconds])
		c.after(p, time.Duration(seconds)*time.Second+c.upTo(time.Second), func() { c.complete(p) })
	})
}

// complete is the step reaching its own end, which its shim may get to announce.
func (c *cluster) complete(p *simulatedPod) {
	message, delivered := c.report(p)
	if mainState(p).Running == nil || !p.nextAt.IsZero() {
		return // Something else has happened to it during the upload.
	} else if !delivered {
		c.print(p, protocol.UndeliveredLine(p.Name, errors.New("no route to host")))
		c.after(p, 5*time.Second, func() { c.complete(p) })
		c.sweepAfterLoss(p)
		return
	}
	exit := &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: c.stamp(), Message: message}
	if c.fails(p) {
		exit.Reason, exit.ExitCode = "Error", 1
	}
	c.ledger.didItsWork[string(p.UID)] = exit.ExitCode == 0
	p.unreportedExit = exit
	if server := c.anyProcess(); server != nil && exit.ExitCode == 0 && message != "" && c.chance(0.5) {
		_ = server.controller.Pods.Announced(ctx, streamOf(p), p.Name, string(p.UID), protocol.Success{FinishedAt: c.now, Message: message})
		if mainState(p).Running != nil && p.nextAt.IsZero() {
			c.after(p, c.upTo(time.Second), func() { c.exit(p, exit) })
		}
		return
	}
	c.exit(p, exit)
}

func streamOf(p *simulatedPod) events.Stream {
	owner := pod.RefOf(p.Pod).Owner
	return events.Stream{UID: owner.UID, Kind: events.KindWorkflow, Namespace: owner.Namespace, Name: owner.Name}
}

// exit is the kubelet seeing the container's exit, which it reports before the pod's phase.
func (c *cluster) exit(p *simulatedPod, exit *corev1.ContainerStateTerminated) {
	c.update(p, func(changed *corev1.Pod) { setMain(changed, corev1.ContainerState{Terminated: exit}) })
	if p.Annotations[annotationSidecar] == "" {
		c.after(p, c.upTo(2*time.Second), func() {
			c.update(p, func(changed *corev1.Pod) {
				changed.Status.Phase = map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[exit.ExitCode == 0]
			})
		})
	}
}

// report does what the shim would. Each output is the pod's UID, so that a mix-up shows.
func (c *cluster) report(p *simulatedPod) (message string, delivered bool) {
	report := protocol.Report{
		Result: new(string(p.UID)), Parameters: map[string]string{"out": string(p.UID)}, Artifacts: []string{"file", "main-logs"},
	}
	if p.Annotations[spec.AnnotationProgress] != "" {
		report.Progress = "2/3"
	}
	if command := pod.MainOf(&p.Spec).Command; len(command) == 0 || !strings.Contains(command[0], "wakeline") || pod.IsCollector(p.Pod) {
		return "", true
	} else if c.ledger.cutOff[string(p.UID)] {
		return "", false
	} else if c.chance(0.7) {
		return report.Framed(), true
	}
	server := c.anyProcess()
	if server == nil {
		return "", false
	}
	_, err := server.controller.Workflows.Command(ctx, streamOf(p), workflow.Upload{Pod: p.Name, Report: report})
	return protocol.Report{Uploaded: true}.Framed(), err == nil
}
