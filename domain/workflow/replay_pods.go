package workflow

import (
	"fmt"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// observationOf recovers what was heard of a pod. What one observation said at once is told a piece at a time.
func (r *Replay) observationOf(next events.Record) Input {
	switch e := next.Event.(type) {
	case events.PodCreated:
		return PodSeen{pod.Observation{Name: e.Pod, UID: e.UID}}
	case events.PodWaiting:
		return r.seen(e.Node, pod.Observation{Waiting: e.Reason})
	case events.PodRunning:
		return r.seen(e.Node, pod.Observation{Started: true, Host: e.Host})
	case events.DaemonReady:
		return r.seen(e.Node, pod.Observation{ReadyAt: e.Address})
	case events.PodTerminating:
		return r.seen(e.Node, pod.Observation{Deleting: e.Reason, GoneBy: e.LostAt.Add(-terminationSlack)})
	case events.ContainerRunning:
		return r.memberSeen(r.state.nodes[e.Node], events.Running, "")
	case events.OutputsUndelivered:
		if p := r.podOf(e.Node); p != nil {
			return deliveryTroubleNoted{p, e.Cause}
		}
	case events.PodStopRequested:
		if e.Errored {
			return deliveryGivenUp{r.podOf(e.Node)}
		}
	case events.PodSignalled:
		if p := r.podOf(e.Node); p != nil {
			return PodSignalled{Pod: p.Name, Grace: e.GiveUpAt.Sub(r.now) - stopSlack}
		}
	case events.PodCleanupScheduled:
		if replaced, is := r.eventAhead(1).(events.PodReplaced); is && replaced.Node == e.Node {
			return r.seen(e.Node, pod.Observation{End: pod.End{Phase: events.Error, Message: replaced.Reason, NeverStarted: true}})
		}
	case events.OutputsReceived:
		if p := r.podOf(e.Node); p != nil {
			report := reportOf(e.Outputs)
			report.Problem = e.Problem
			return Upload{Pod: p.Name, Report: report}
		}
	case events.ProgressReported:
		if p := r.podOf(e.Node); p != nil && next.Actor != events.ActorController {
			return Upload{Pod: p.Name, Report: protocol.Report{Progress: progressOf(e), Interim: true}}
		}
		return r.endOfPod()
	case events.ArtifactsDeleted:
		return PodSeen{pod.Observation{Name: e.Pod, End: pod.End{Phase: events.Succeeded}}}
	case events.ArtifactGCFailed:
		return PodSeen{pod.Observation{Name: e.Pod, End: pod.End{Phase: events.Failed, Message: e.Reason}}}
	case events.PodLost:
		return r.endOfPod()
	case events.NodeSucceeded, events.NodeFailed, events.NodeErrored:
		phase, end := endOf(e)
		if member := r.memberSeen(r.state.nodes[end.Node], phase, end.Message); member != nil {
			return member
		}
		return r.endOfPod()
	}
	return nil
}

func (r *Replay) podOf(node string) *Pod {
	if n := r.state.nodes[node]; n != nil {
		return n.Pod
	}
	return nil
}

// seen gives nil unless the node has a pod that is known to exist.
func (r *Replay) seen(node string, observed pod.Observation) Input {
	p := r.podOf(node)
	if p == nil || p.UID == "" {
		return nil
	}
	observed.Name, observed.UID = p.Name, p.UID
	return PodSeen{observed}
}

func (r *Replay) memberSeen(n *Node, phase events.Phase, message string) Input {
	if n == nil || n.Type != events.NodeContainer || !r.state.livePods.has(n.Parent.Pod) || n.Parent.Pod.UID == "" {
		return nil
	}
	return memberSeen{n.Parent, pod.Member{Name: strings.TrimPrefix(n.Name, n.Parent.Name+"."), Phase: phase, Message: message}}
}

// memberSeen is less than a PodSeen, which would also say that the pod has not started.
type memberSeen struct {
	set    *Node
	member pod.Member
}

func (i memberSeen) decide(d *decision) { d.noteMembers(i.set, []pod.Member{i.member}) }

// recordedEnd is the records that a pod's end makes.
type recordedEnd struct {
	events.NodeEnd
	phase    events.Phase
	progress string
	lost     bool
	// then is the event after the node's own.
	then events.Event
}

func (r *Replay) readEnd() (end recordedEnd) {
	at := 0
	if reported, is := r.eventAhead(at).(events.ProgressReported); is {
		end.progress, at = progressOf(reported), at+1
	}
	if _, end.lost = r.eventAhead(at).(events.PodLost); end.lost {
		at++
	}
	for isMember := true; isMember; at++ {
		end.phase, end.NodeEnd = endOf(r.eventAhead(at))
		n := r.state.nodes[end.Node]
		isMember = n != nil && n.Type == events.NodeContainer
	}
	for ; ; at++ {
		switch end.then = r.eventAhead(at); end.then.(type) {
		case events.OutputsMemoized, events.LockReleased, events.MetricsEmitted:
		default:
			return end
		}
	}
}

// endOfPod tells apart, by what each leaves, a pod that was refused, found missing, seen to end, or given up by a timer.
func (r *Replay) endOfPod() Input {
	end := r.readEnd()
	p := r.podOf(end.Node)
	if !r.state.livePods.has(p) {
		return nil
	}
	stopped, lingers := end.then.(events.PodStopRequested)
	cleanup, cleaned := end.then.(events.PodCleanupScheduled)
	lingers, cleaned = lingers && stopped.Node == end.Node, cleaned && cleanup.Pod == p.Name
	// A dismissed daemon, and a set without a main container, have a report and no exit code.
	reported := end.ExitCode != nil || end.progress != "" || end.Outputs.Result != nil || len(end.Outputs.Parameters)+len(end.Outputs.Artifacts) > 0
	switch leftNoTrace := !reported && !lingers && !cleaned && end.Host == "" && end.Usage == nil && !end.Final; {
	case cleaned && cleanup.Force:
		return nil
	case p.UID == "" && p.stop == nil:
		return r.refusalOfPod(p, end.NodeEnd)
	case leftNoTrace && (end.lost || p.stop != nil):
		return PodsChecked{Check: CheckPods{Pods: []pod.Ref{r.state.refOf(p)}, signalled: map[string]bool{p.Name: p.stop != nil && p.stop.signalled}}}
	}
	observed := pod.End{
		Phase: end.phase, Message: end.Message, Final: end.Final, Usage: end.Usage, Exited: end.ExitCode != nil, Lingering: lingers,
		Lost: end.lost || (p.stop != nil && cleaned && cleanup.DueAt.Equal(r.now)),
	}
	if reported {
		report := reportOf(end.Outputs)
		report.Progress = end.progress
		observed.TerminationMessage = report.Framed()
	}
	if end.ExitCode != nil {
		observed.ExitCode = *end.ExitCode
	}
	return r.seen(end.Node, pod.Observation{Host: end.Host, End: observed})
}

// refusalOfPod takes off what podRefused adds to the server's words.
func (r *Replay) refusalOfPod(p *Pod, end events.NodeEnd) Input {
	refusal, patches := end.Message, r.state.Program.Spec.PodSpecPatch+"\n"+p.node.routine.PodSpecPatch
	for _, tag := range expression.Tags(patches) {
		refusal, _, _ = strings.Cut(refusal, fmt.Sprintf("; %s gave ", tag))
	}
	return EffectFailed{Effect: Effect{EffectCreatePod, p.Name}, Error: refusal, Permanent: true, Final: end.Final}
}

func progressOf(e events.ProgressReported) string { return fmt.Sprintf("%d/%d", e.Done, e.Total) }

func reportOf(outputs events.Outputs) protocol.Report {
	report := protocol.Report{Result: outputs.Result, Parameters: byName(outputs.Parameters)}
	for _, artifact := range outputs.Artifacts {
		report.Artifacts = append(report.Artifacts, artifact.Name)
	}
	return report
}
