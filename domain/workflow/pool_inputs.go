package workflow

import (
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// toldOfDelay is how many of a pool's queued steps record why it has no worker. Explain tells it of them all.
const toldOfDelay = 16

// RequestWorker is the result of AwaitWorker.
type RequestWorker struct {
	Pod  string      `json:"pod"`
	Pool events.Pool `json:"pool"`
}

func requestFor(p *Pod, shared *pod.Shared) RequestWorker {
	return RequestWorker{Pod: p.Name, Pool: shared.Pool}
}

func (i RequestWorker) decide(s *State) {
	if !s.Owes(Effect{EffectCreatePod, i.Pod}, s.journal.now) {
		return
	}
	s.journal.Emit(events.WorkerRequested{Node: s.pods.byName[i.Pod].node.Name, Pool: i.Pool})
}

// assignWorker gives a queued step to a worker of its pool.
type assignWorker struct {
	Pod string `json:"pod"`
	// The rest is in its events.
	worker pod.Observation
}

func (i assignWorker) decide(s *State) {
	p := s.pods.byName[i.Pod]
	if !p.isQueued() {
		return
	}
	s.journal.Emit(events.WorkerAssigned{Node: p.node.Name, Worker: i.worker.Name, UID: i.worker.UID, Host: i.worker.Host})
	for _, warning := range i.worker.Warnings {
		s.builder.warn(p.node, warning)
	}
}

func (i assignWorker) restored(_ *State, made []events.Record) Input {
	assigned := eventAmong[events.WorkerAssigned](made)
	i.worker = pod.Observation{Name: assigned.Worker, UID: assigned.UID, Host: assigned.Host}
	for _, record := range made {
		if warned, is := record.Event.(events.NodeWarned); is {
			i.worker.Warnings = append(i.worker.Warnings, warned.Warning)
		}
	}
	return i
}

// declineWorker takes a step that has not run out of its pool. The rules then ask again where it is to run.
type declineWorker struct {
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
	OwnPod bool   `json:"ownPod,omitzero"`
}

func (i declineWorker) decide(s *State) {
	switch p := s.pods.byName[i.Pod]; {
	case p == nil || p.among == nil:
	case p.stop != nil:
		s.podRules.endStopped(p.node)
	default:
		s.journal.Emit(events.WorkerDeclined{Node: p.node.Name, Reason: i.Reason, OwnPod: i.OwnPod})
	}
}

// DeclinePool gives a pool's queued steps pods of their own, as many as one decision has room for.
type DeclinePool struct{ Pool, Reason string }

func (i DeclinePool) decide(s *State) {
	for _, p := range s.pods.pools.firstQueued(i.Pool, eventsPerDecision, anyPod) {
		s.take(declineWorker{Pod: p.Name, Reason: i.Reason, OwnPod: true})
	}
}

// PoolDelayed says why a pool has no worker that could take its queued steps. Without a Reason, it has one again.
type PoolDelayed struct {
	Pool   string `json:"pool"`
	Reason string `json:"reason"`
}

func (i PoolDelayed) decide(s *State) {
	for _, p := range s.pods.pools.firstQueued(i.Pool, toldOfDelay, anyPod) {
		if p.stop == nil && !sameTrouble(i.Reason, p.node.Message) {
			s.journal.Emit(events.PodWaiting{Node: p.node.Name, Reason: i.Reason})
		}
	}
}

// WorkerLost says that a worker will report nothing more.
type WorkerLost struct{ Pool, UID, Reason string }

func (i WorkerLost) decide(s *State) {
	for _, p := range s.pods.pools.assignedTo(i.Pool, i.UID) {
		s.take(stepLost{Pod: p.Name, Reason: i.Reason})
	}
}

type stepLost struct {
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
}

func (i stepLost) decide(s *State) {
	p := s.pods.byName[i.Pod]
	if p == nil || !p.isAssignedTo(p.UID) {
		return
	}
	s.podRules.lose(p.node, i.Reason)
	s.podRules.noteLogLost(p)
}

// noteLogLost is for a step whose worker has not reported its end.
func (pr *podRules) noteLogLost(p *Pod) {
	if pr.run.logBytes > 0 {
		pr.journal.Emit(events.LogSaved{Pod: p.Name, Problem: "the end of the log may be missing: its worker did not send it"})
	}
}

// workerSignalled says that a step's worker has heard that it is to stop.
type workerSignalled struct {
	Pod   string        `json:"pod"`
	Grace time.Duration `json:"grace,omitzero"`
}

func (i workerSignalled) decide(s *State) {
	if p := s.pods.byName[i.Pod]; s.pods.live.Has(p) && p.stop != nil && !p.stop.signalled {
		s.journal.Emit(events.PodSignalled{Node: p.node.Name, GiveUpAt: s.journal.now.Add(i.Grace + stopSlack)})
	}
}

// WorkerCalled is what a worker has said of this workflow's steps. None of it is postponed, since the worker lets go
// of it once the decision is committed.
type WorkerCalled struct {
	Worker Worker
	Steps  []protocol.StepReport
}

func (i WorkerCalled) decide(s *State) {
	for _, report := range i.Steps {
		p := s.stepOf(i.Worker, report.Attempt)
		if p.isQueued() && !hasNotRun(report) {
			s.take(assignWorker{Pod: p.Name, worker: i.Worker.Pod}) // The database has lost the commit that did.
		}
		if p.isAssignedTo(i.Worker.Pod.UID) {
			i.hear(s, p, report)
		}
	}
}

func hasNotRun(report protocol.StepReport) bool {
	return report.End != nil && (report.End.Reason == protocol.EndReturned || report.End.Reason == protocol.EndUnfit)
}

func (i WorkerCalled) hear(s *State, p *Pod, report protocol.StepReport) {
	if hasNotRun(report) {
		reason := abbreviated(report.End.Message)
		s.take(declineWorker{Pod: p.Name, Reason: reason, OwnPod: report.End.Reason == protocol.EndUnfit})
		return
	}
	if report.End == nil && report.Stopping {
		s.take(workerSignalled{Pod: p.Name, Grace: i.Worker.Grace})
	}
	if report.End == nil && report.StartedAt.IsZero() {
		return
	}
	if report.End == nil && report.Progress != "" {
		s.take(Upload{Pod: p.Name, Report: protocol.Report{Interim: true, Progress: report.Progress}})
	}
	seen := pod.ObserveStep(i.Worker.Pod, report)
	seen.Warnings = nil // The assignment has recorded them.
	s.take(PodSeen{seen}.read())
}
