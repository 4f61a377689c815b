package workflow

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	// maxReplacements bounds the new pods that a node gets for ones that never started.
	maxReplacements = 3
	// TerminationSlack is how long past its grace period a deleted pod may take to go.
	TerminationSlack = 10 * time.Second
	// stopSlack is how long past its grace period a stopped pod may take to end: the kubelet must first notice.
	stopSlack = 30 * time.Second
	// SlowStart is how long a pod may be Pending for no stated reason before the history says so.
	SlowStart = 5 * time.Minute
	// stopTimeout ends the wait for a pod that the cluster cannot even be told to stop.
	stopTimeout = 10 * time.Minute
)

// podRules decides what follows from what pods do, and when they are stopped.
type podRules struct {
	run      *facts
	journal  *journal
	control  *control
	scopes   *scopes
	pods     *podTracker
	logs     *podLogs
	cleanup  *cleanup
	tree     *tree
	outputs  *outputRules
	finisher *finisher
	builder  *podBuilder
}

// PodSeen is what the cluster says of a pod. It may be old, and may come twice.
type PodSeen struct{ pod.Observation }

func (seen PodSeen) read() podObserved {
	observed := podObserved{Observation: seen.Observation}
	// A set without a main container has a report and no exit code.
	if end := seen.End; end.Exited || end.TerminationMessage != "" {
		observed.Report = readReport(end.TerminationMessage)
	}
	return observed
}

func (seen PodSeen) decide(s *State) {
	observed := seen.read()
	if p := s.pods.byName[seen.Name]; s.pods.live.Has(p) && p.UID == "" && seen.Fingerprint != "" {
		wanted := p.node.fingerprint()
		observed.OtherInputs = wanted != "" && wanted != seen.Fingerprint
	}
	s.takeInTurn(seen.Name, observed)
}

// podObserved is PodSeen with its termination message read. Report is nil unless the step has run to an end.
type podObserved struct {
	pod.Observation
	Report *podReport `json:"report,omitzero"`
	// OtherInputs says that the pod was made for commits that the database has lost, with values that are not the step's.
	OtherInputs bool `json:"otherInputs,omitzero"`
}

func (seen podObserved) decide(s *State) {
	if s.collection.isRunning() && s.collection.running.Pod == seen.Name {
		s.collection.collectorSeen(seen.Observation)
		return
	}
	s.podRules.observe(seen)
}

// newsOf is what the history does not yet say of the pod's footprint.
func (seen podObserved) newsOf(p *Pod) events.Footprint { return seen.Footprint.Beyond(p.Footprint) }

func (pr *podRules) observe(seen podObserved) {
	p := pr.pods.byName[seen.Name]
	if !pr.pods.live.Has(p) || (p.UID != "" && p.UID != seen.UID) {
		return
	}
	n := p.node
	if p.UID == "" {
		pr.journal.Emit(events.PodCreated{
			Node: n.Name, Pod: p.Name, UID: seen.UID, ShowsEnd: seen.ShowsEnd, Footprint: seen.newsOf(p),
		})
		for _, warning := range seen.Warnings {
			pr.builder.warn(n, warning)
		}
	}
	if seen.OtherInputs && p.stop == nil && p.Replacements < maxReplacements {
		pr.replace(n, seen, "the pod was made with other inputs, by commits that the database has lost")
		return
	}
	if !seen.End.NeverStarted {
		pr.noteMembers(n, seen.Members)
	}
	if seen.End.Phase != "" {
		pr.ended(n, seen)
		return
	}
	if seen.Started && n.Phase == events.Pending {
		pr.journal.Emit(events.PodRunning{Node: n.Name, Host: seen.Host, Footprint: seen.newsOf(p)})
	}
	if seen.Deleting == "" {
		pr.noteReady(n, seen.ReadyAt)
	}
	switch {
	case !p.LostAt.IsZero():
	case seen.Deleting != "":
		pr.journal.Emit(events.PodTerminating{
			Node: n.Name, Reason: seen.Deleting, LostAt: seen.GoneBy.Add(TerminationSlack),
		})
	case n.Phase == events.Pending && seen.Waiting != "" && !sameTrouble(seen.Waiting, n.Message):
		pr.journal.Emit(events.PodWaiting{Node: n.Name, Reason: seen.Waiting, Footprint: seen.newsOf(p)})
	case n.Phase == events.Pending && n.Message == "" && pr.journal.now.Sub(p.createdAt) >= SlowStart:
		const slow = "the pod is slow to start, as for a large image or a volume that does not mount; " +
			"its Kubernetes events say why"
		pr.journal.Emit(events.PodWaiting{Node: n.Name, Reason: slow, Footprint: seen.newsOf(p)})
	}
}

// sameTrouble keeps a history from growing with every count or port number in a message, and with the
// kubelet's turns between pulling an image and backing off.
func sameTrouble(a, b string) bool {
	essence := func(message string) string {
		if strings.HasPrefix(message, "ErrImagePull") || strings.HasPrefix(message, "ImagePullBackOff") {
			return "image pull"
		}
		return strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r >= '0' && r <= '9' }), "0")
	}
	return essence(a) == essence(b)
}

func (pr *podRules) replace(n *Node, seen podObserved, reason string) {
	p := n.Pod
	pr.journal.Emit(events.PodCleanupScheduled{Node: n.Name, Pod: p.Name, DueAt: pr.journal.now})
	next := fmt.Sprintf("%s-%s-r%d", pr.tree.podName(n), pr.run.Stream.UID[:5], p.Replacements+1)
	pr.journal.Emit(events.PodReplaced{Node: n.Name, Pod: next, Reason: reason, Footprint: seen.newsOf(p)})
}

func (pr *podRules) ended(n *Node, seen podObserved) {
	p, end := n.Pod, seen.End
	isReplaceable := n.Phase == events.Pending && p.stop == nil && p.Replacements < maxReplacements
	if end.NeverStarted && isReplaceable && !pr.control.cutOff(n).given() {
		pr.replace(n, seen, end.Message)
		return
	}
	if n.Type == events.NodePlugin {
		end = pod.PluginsEnd(end)
	}
	phase := end.Phase
	result := events.NodeEnd{
		Node: n.Name, Cause: events.CausePodFailed,
		Message: end.Message, Host: seen.Host, Final: end.Final, Usage: end.Usage, Footprint: seen.newsOf(p),
	}
	if end.Exited {
		result.ExitCode = &end.ExitCode
	}
	if seen.Report != nil {
		var problem string
		result.Outputs, problem = pr.outputs.atExit(n, *seen.Report)
		if problem != "" && phase == events.Succeeded {
			phase, result.Cause, result.Message = events.Error, events.CauseOutputs, problem
		}
	}
	switch {
	case p.stop != nil:
		var why reason
		phase, why = p.stop.outcome()
		result.Cause, result.Message = why.cause, why.message
		if p.stop.dismissed {
			result.ExitCode = nil
		}
	case end.Lost:
		result.Cause = events.CausePodLost
		pr.journal.Emit(events.PodLost{Node: n.Name, Pod: p.Name, Reason: end.Message})
	case phase == events.Succeeded && n.routine.IsDaemon():
		phase, result.Cause, result.Message = events.Failed, events.CauseDaemonExited, "the daemon exited by itself"
	}
	pr.finisher.end(phase, result)
	switch {
	case end.Lingering:
		pr.journal.Emit(events.PodStopRequested{Node: n.Name, Reason: "the step has ended and its pod has not"})
	case end.Lost && !end.Exited && !p.IsShared():
		pr.journal.Emit(events.PodCleanupScheduled{Node: n.Name, Pod: p.Name, DueAt: pr.journal.now})
	}
	pr.cleanup.collectPod(n)
}

// refused ends a node whose pod cannot be made. If a value that a patch gave is in the refusal, it
// says which tag that came from.
func (pr *podRules) refused(n *Node, refusal string, final bool) {
	patches := pr.run.Program.Spec.PodSpecPatch + "\n" + n.routine.PodSpecPatch
	if final && !strings.Contains(refusal, "podSpecPatch") {
		if _, values, isInvalid := strings.Cut(refusal, "Invalid value"); isInvalid {
			refusal += spec.TagValues(patches, pr.scopes.ofNode(n, n.StartedAt, "pod"), values)
		}
	}
	pr.finisher.end(events.Error, events.NodeEnd{
		Node: n.Name, Message: refusal, Cause: events.CausePodRefused, Final: final,
	})
}

// podMissing is a live pod that was asked for, and is not there.
type podMissing struct {
	Pod string `json:"pod"`
}

func (i podMissing) decide(s *State) {
	if p := s.pods.byName[i.Pod]; s.pods.live.Has(p) {
		s.podRules.gone(p.node)
	}
}

// gone ends a node whose pod the cluster no longer has.
func (pr *podRules) gone(n *Node) {
	reason := pod.MessageDeleted
	if !n.Pod.LostAt.IsZero() {
		reason = n.Message
	}
	pr.lose(n, reason)
}

func (pr *podRules) lose(n *Node, reason string) {
	if n.Pod.stop != nil {
		pr.endStopped(n)
		return
	}
	pr.journal.Emit(events.PodLost{Node: n.Name, Pod: n.Pod.Name, Reason: reason})
	pr.finisher.end(events.Error, events.NodeEnd{Node: n.Name, Message: reason, Cause: events.CausePodLost})
}

func (pr *podRules) endStopped(n *Node) {
	phase, why := n.Pod.stop.outcome()
	pr.finisher.end(phase, why.endOf(n))
}

// advance acts on a timer only once the pod has been asked for since it fell due: the pod may have
// started, or finished in time, while nobody was watching.
func (pr *podRules) advance(n *Node) {
	pr.addMembers(n)
	p, due := n.Pod, n.timer()
	switch {
	case p.stop != nil && p.isQueued():
		pr.endStopped(n)
	case pr.control.windsDown(n) && p.stop == nil && p.serving:
		pr.dismiss(n) // A daemon that is ready has done what was asked of it.
	case pr.control.windsDown(n) && p.stop == nil:
		pr.requestStop(n, pr.control.windDown.cause, pr.control.windDown.podMessage)
	case !moment.Reached(due, pr.journal.now):
	case !n.wasCheckedSinceDue():
		pr.pods.suspect(p)
	case p.stop != nil || moment.Reached(p.LostAt, pr.journal.now):
		pr.abandon(n)
	case moment.Reached(n.deadline.At, pr.journal.now):
		pr.requestStop(n, events.CauseDeadline, n.deadline.Message)
	default:
		message := "timeout: the pod was Pending for longer than pendingTimeout: " + n.Message
		pr.requestStop(n, events.CauseDeadline, strings.TrimSuffix(message, ": "))
	}
}

func (n *Node) wasCheckedSinceDue() bool {
	due := n.timer()
	return n.Pod != nil && !due.IsZero() && !n.Pod.verifiedAt.Before(due)
}

func (pr *podRules) requestStop(n *Node, cause events.Cause, reason string) {
	pr.journal.Emit(events.PodStopRequested{
		Node: n.Name, Reason: reason, Cause: cause, GiveUpAt: pr.journal.now.Add(stopTimeout),
	})
}

// abandon gives up on a pod that has outlived its grace period, as on a dead machine.
func (pr *podRules) abandon(n *Node) {
	p := n.Pod
	reason := cmp.Or(n.Message, "the pod was told to stop") + ", and did not end within its grace period"
	pr.journal.Emit(events.PodLost{Node: n.Name, Pod: p.Name, Reason: reason})
	if p.stop != nil {
		pr.endStopped(n)
	} else {
		pr.finisher.end(events.Error, events.NodeEnd{Node: n.Name, Message: reason, Cause: events.CausePodLost})
	}
	if p.IsShared() {
		pr.noteLogLost(p)
		return
	}
	cleanup := events.PodCleanupScheduled{Node: n.Name, Pod: p.Name, DueAt: pr.journal.now, Force: true}
	if pr.logs.toSave.Has(p) {
		cleanup.LogProblem = "the end of the log may be missing: the pod's node stopped answering"
	}
	pr.journal.Emit(cleanup)
}

// PodSignalled is the result of StopPod. Grace is how long the pod may take to end.
type PodSignalled struct {
	Pod   string        `json:"pod,omitzero"`
	Grace time.Duration `json:"grace,omitzero"`
}

func (i PodSignalled) decide(s *State) { s.podRules.signalled(i) }

func (pr *podRules) signalled(i PodSignalled) {
	p := pr.pods.byName[i.Pod]
	if !pr.pods.toStop.Has(p) {
		return
	}
	signalled := events.PodSignalled{Node: p.node.Name}
	if !p.node.Finished() {
		signalled.GiveUpAt = pr.journal.now.Add(i.Grace + stopSlack)
		pr.pods.suspect(p) // It may never have existed.
	}
	pr.journal.Emit(signalled)
}
