package simulation

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

const annotationWatched = "wakeline.io/watched"

// interruption is why a kubelet ends a pod. For a deletion it is zero.
type interruption struct {
	reason, message string
	// stamps says that the pod gets a DisruptionTarget, and evicts that its containers are removed with their logs.
	stamps, evicts bool
}

var (
	deadline     = interruption{reason: "DeadlineExceeded", message: "Pod was active on the node longer than the specified deadline"}
	pressure     = interruption{reason: "Evicted", message: "The node was low on resource", stamps: true, evicts: true}
	storageLimit = interruption{reason: "Evicted", message: "Usage of EmptyDir volume exceeds the limit", evicts: true}
	preemption   = interruption{reason: "Preempting", message: "Preempted in order to admit critical pod", stamps: true, evicts: true}
	shutdown     = interruption{reason: "Terminated", message: "Pod was terminated in response to imminent node shutdown.", stamps: true}
)

func isWatched(p *simulatedPod) bool { return p.Annotations[annotationWatched] != "" }

// kill ends the containers early. A step may handle SIGTERM and exit with 0, its work undone. The kubelet reports
// the exits first, and holds back its reason until the phase is terminal.
func (c *cluster) kill(p *simulatedPod, why interruption) {
	p.nextAt, p.ending = time.Time{}, true
	if mainState(p).Running == nil {
		c.conclude(p, why)
		return
	}
	exit := p.unreportedExit
	if exit == nil {
		exit = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: pick[int32](c.world, 0, 137, 143), FinishedAt: c.stamp()}
		if isWatched(p) {
			exit.Message = protocol.Report{Interrupted: true}.Framed()
		}
		if why.stamps {
			c.ledger.disruptedWith[string(p.UID)] = why.message
		}
	}
	c.update(p, func(changed *corev1.Pod) {
		setMain(changed, corev1.ContainerState{Terminated: exit})
		if p.Annotations[annotationSidecar] != "" {
			stopped := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: c.stamp()}}
			changed.Status.ContainerStatuses = append(changed.Status.ContainerStatuses, corev1.ContainerStatus{Name: proxy, State: stopped})
		}
	})
	c.after(p, c.upTo(2*time.Second), func() { c.conclude(p, why) })
}

func hasRunningSaver(p *simulatedPod) bool {
	return p.unreportedExit == nil && slices.ContainsFunc(p.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == pod.SaverContainer && status.State.Running != nil
	})
}

// killBesideSaver is the kernel killing the step's whole container. Its saver reports later, in its place.
func (c *cluster) killBesideSaver(p *simulatedPod) {
	end := func(savers bool, exit corev1.ContainerStateTerminated) {
		exit.FinishedAt = c.stamp()
		c.update(p, func(changed *corev1.Pod) {
			for i, status := range changed.Status.ContainerStatuses {
				if (status.Name == pod.SaverContainer) == savers {
					changed.Status.ContainerStatuses[i].State = corev1.ContainerState{Terminated: &exit}
				}
			}
		})
	}
	p.ending = true
	c.counts["(steps killed beside their saver)"]++
	end(false, corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137, Message: protocol.Joined})
	c.after(p, c.upTo(5*time.Second), func() {
		end(true, corev1.ContainerStateTerminated{Reason: "Completed", Message: protocol.Report{Artifacts: []string{"main-logs"}}.Framed()})
		c.after(p, c.upTo(2*time.Second), func() { c.conclude(p, interruption{}) })
	})
}

// conclude gives the pod the phase of its exit codes. The reason survives only if that is Failed.
func (c *cluster) conclude(p *simulatedPod, why interruption) {
	c.update(p, func(changed *corev1.Pod) {
		if exit := mainState(p).Terminated; exit != nil && exit.ExitCode == 0 {
			changed.Status.Phase = corev1.PodSucceeded
		} else {
			changed.Status.Phase, changed.Status.Reason, changed.Status.Message = corev1.PodFailed, why.reason, why.message
		}
		if why.stamps {
			c.markDisrupted(changed, corev1.PodReasonTerminationByKubelet, why.message)
		}
	})
	p.containersRemoved = why.evicts
	if p.DeletionTimestamp != nil {
		c.after(p, c.upTo(time.Second), func() { c.delete(p, true) })
	}
}

func (c *cluster) markDisrupted(changed *corev1.Pod, reason, message string) {
	isEarlier := func(other corev1.PodCondition) bool { return other.Type == corev1.DisruptionTarget }
	changed.Status.Conditions = append(slices.DeleteFunc(changed.Status.Conditions, isEarlier), corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: c.stamp(),
	})
}

func (c *cluster) deleteFor(p *simulatedPod, reason string) {
	c.update(p, func(changed *corev1.Pod) { c.markDisrupted(changed, reason, "") })
	c.delete(p, false)
}

// planDisturbance is something from outside: a deletion, a kubelet's own decision, a dead machine or a closed network.
func (c *cluster) planDisturbance(p *simulatedPod) {
	if !pod.IsCollector(p.Pod) {
		c.ledger.disturbed[pod.RefOf(p.Pod).Owner.UID] = true
	}
	if c.chance(0.05) {
		c.ledger.cutOff[string(p.UID)] = true
		return
	}
	p.disturbAt = c.now.Add(c.upTo(pick(c.world, time.Second, 4*time.Second, 15*time.Second)))
	p.disturbance = func() {
		c.counts["(pods disturbed)"]++
		switch kind := c.random.IntN(6); {
		case kind < 2 || p.Spec.NodeName == "" || hasEnded(p) || p.ending:
			c.delete(p, kind == 0)
		case kind == 2:
			c.deleteFor(p, pick(c.world, "EvictionByEvictionAPI", corev1.PodReasonPreemptionByScheduler, "DeletionByTaintManager"))
		case kind == 3 && hasRunningSaver(p):
			c.killBesideSaver(p)
		case kind == 3 && isWatched(p):
			c.kill(p, storageLimit) // Only a shim can tell of it.
		case kind < 5:
			c.kill(p, pick(c.world, pressure, preemption, shutdown))
		default:
			c.loseNode(p)
		}
	}
}

// loseNode may follow a shutdown whose reason is never reported. The pod is deleted after a while, and nobody sees that through.
func (c *cluster) loseNode(p *simulatedPod) {
	if mainState(p).Running != nil && c.chance(0.3) {
		c.kill(p, interruption{})
	}
	p.onDeadNode, p.nextAt = true, time.Time{}
	p.disturbAt, p.disturbance = c.now.Add(c.upTo(time.Minute)), func() { c.deleteFor(p, "DeletionByTaintManager") }
}

// checkReason sees that a step which the kubelet has ended says why, as users' retry expressions need.
func (w *world) checkReason(podUID, message string) {
	reason := w.ledger.disruptedWith[podUID]
	isBareExit := strings.Contains(message, "(exit code")
	if reason != "" && isBareExit {
		w.fail("never silent: %s ended with %q, and not with %q", podUID, message, reason)
	}
}
