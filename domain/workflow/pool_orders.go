package workflow

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/pool"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// stepsPerAnswer bounds what one answer to a worker holds. The worker calls again at once.
const stepsPerAnswer = 64

const poolHasChanged = "Wakeline's settings now give it another pod"

// Worker is a pod that has proved to be one of a pool's.
type Worker struct {
	Pool events.Pool
	Pod  pod.Observation
	// Grace is how long a step may take to stop.
	Grace time.Duration
}

// HasUsedWorkers reports whether Demands has ever had anything to say.
func (s *State) HasUsedWorkers() bool { return s.pods.pools.wasUsed }

// Demands says what the workflow has to do with each pool. A halted one takes no worker.
func (s *State) Demands() (demands []pool.Demand) {
	if s.Finished() {
		return nil
	}
	for steps := range s.pods.pools.inUse.All() {
		demand := steps.demand()
		if s.Halted != "" {
			demand.Queued = 0
		}
		demands = append(demands, demand)
	}
	return demands
}

// WorkerRequests gives the requests of the steps that the records have left without a pod, and that can share one.
// Deciding on those in the same commit saves each the round of its effect, which does the same for any that are left.
func (s *State) WorkerRequests(records []events.Record, settings pod.Settings, now time.Time) (requests []Input) {
	for _, record := range records {
		n := s.nodeInNeedOfPod(record.Event)
		if n == nil || n.Pod == nil || !s.builder.mayShare(n, settings) {
			continue
		}
		if s.WasCostly() {
			break
		}
		if !s.Owes(Effect{EffectCreatePod, n.Pod.Name}, now) {
			continue
		}
		if shared := s.share(n.Pod, settings, now); shared != nil {
			requests = append(requests, requestFor(n.Pod, shared))
		}
	}
	return requests
}

func (s *State) nodeInNeedOfPod(event events.Event) *Node {
	switch e := event.(type) {
	case events.NodeStarted:
		return s.Node(e.Node)
	case events.NodeAdmitted:
		return s.Node(e.Node)
	case events.WorkerDeclined:
		return s.Node(e.Node)
	}
	return nil
}

// share gives nil for a step that cannot share, for whatever reason: its own pod's effect deals with that. The work
// counts as the last decision's.
func (s *State) share(p *Pod, settings pod.Settings, now time.Time) *pod.Shared {
	s.resolution.resolve()
	s.costs.reopen()
	defer s.costs.close()
	request, err := s.builder.request(p.node, now)
	if err != nil {
		return nil
	}
	shared, err := pod.Share(request, settings)
	if err != nil {
		return nil
	}
	return shared
}

// stepOf gives nil unless the attempt is that of a step in the worker's pool.
func (s *State) stepOf(worker Worker, attempt protocol.Attempt) *Pod {
	p := s.pods.byName[attempt.Pod]
	if p == nil || p.among == nil || p.among.pool.ID != worker.Pool.ID || s.attemptOf(p) != attempt {
		return nil
	}
	return p
}

func (s *State) attemptOf(p *Pod) protocol.Attempt {
	return protocol.Attempt{Workflow: s.Stream.UID, Pod: p.Name, Fingerprint: p.node.fingerprint()}
}

// LogBytesOf says how much of an attempt's log is kept. It is 0 for one that the worker has no business with.
func (s *State) LogBytesOf(worker Worker, attempt protocol.Attempt) int {
	if p := s.stepOf(worker, attempt); p.isQueued() || p.isAssignedTo(worker.Pod.UID) {
		return s.logBytes
	}
	return 0
}

// Offer is a worker's readiness for more steps.
type Offer struct {
	Worker Worker
	// Room is how many steps of this workflow it may have in all.
	Room int
	// RanElsewhere, unless it is nil, says which attempts are left to another worker that remembers them.
	RanElsewhere func(protocol.Attempt) bool
}

// Match gives the inputs that give queued steps to a worker, and what it is to be told of those once they are committed.
func (s *State) Match(offer Offer, settings pod.Settings, now time.Time) (inputs []Input, run []protocol.Assignment) {
	worker := offer.Worker
	room := min(stepsPerAnswer, offer.Room-len(s.pods.pools.assignedTo(worker.Pool.ID, worker.Pod.UID)))
	takes := func(p *Pod) bool {
		return s.mayStart(p, now) && (offer.RanElsewhere == nil || !offer.RanElsewhere(s.attemptOf(p)))
	}
	for _, p := range s.pods.pools.firstQueued(worker.Pool.ID, room, takes) {
		if len(inputs) > 0 && s.WasCostly() {
			break
		}
		if assignment, fits := s.assignmentOf(p, settings, now); fits {
			inputs, run = append(inputs, assignWorker{Pod: p.Name, worker: worker.Pod}), append(run, assignment)
		} else {
			inputs = append(inputs, declineWorker{Pod: p.Name, Reason: poolHasChanged})
		}
	}
	return inputs, run
}

func (s *State) mayStart(p *Pod, now time.Time) bool {
	return s.Halted == "" && p.stop == nil && createPod{}.isWanted(s, p, now)
}

func (s *State) assignmentOf(p *Pod, settings pod.Settings, now time.Time) (_ protocol.Assignment, fits bool) {
	shared := s.share(p, settings, now)
	if shared == nil || shared.Pool.ID != p.Pool.ID {
		return protocol.Assignment{}, false
	}
	return protocol.Assignment{Attempt: s.attemptOf(p), LogBytes: s.logBytes, Task: shared.Task}, true
}

// Orders gives all that a worker is owed after a call, by the state alone. matched spares building those tasks again.
func (s *State) Orders(
	call WorkerCalled, matched []protocol.Assignment, settings pod.Settings, now time.Time,
) (run []protocol.Assignment, stop []protocol.Attempt) {
	reported := map[protocol.Attempt]protocol.StepReport{}
	for _, report := range call.Steps {
		reported[report.Attempt] = report
		if report.End == nil && !report.Stopping && s.isUnwanted(call.Worker, report.Attempt) {
			stop = append(stop, report.Attempt)
		}
	}
	for _, p := range s.pods.pools.assignedTo(call.Worker.Pool.ID, call.Worker.Pod.UID) {
		attempt := s.attemptOf(p)
		report, isReported := reported[attempt]
		at := slices.IndexFunc(matched, func(assignment protocol.Assignment) bool { return assignment.Attempt == attempt })
		switch {
		case p.stop != nil && !report.Stopping:
			stop = append(stop, attempt)
		case at >= 0:
			run = append(run, matched[at])
		case isReported || len(run) >= stepsPerAnswer:
		default:
			if assignment, fits := s.assignmentOf(p, settings, now); fits {
				run = append(run, assignment)
			} else {
				stop = append(stop, attempt) // The worker gives it back.
			}
		}
	}
	return run, stop
}

// isUnwanted reports whether an attempt runs although its step has ended, or is another's. One that the workflow has
// yet to reach, as after lost commits, runs on.
func (s *State) isUnwanted(worker Worker, attempt protocol.Attempt) bool {
	p := s.pods.byName[attempt.Pod]
	if p == nil || s.pods.toCreate.Has(p) {
		return s.Finished()
	}
	return !s.stepOf(worker, attempt).isAssignedTo(worker.Pod.UID)
}

// WorkerFor builds a pool's worker for a slot, from a step that waits for one. If the step would now have another pool,
// it gives the inputs that send it there instead. It gives neither if no step waits.
func (s *State) WorkerFor(poolID string, slot int, settings pod.Settings, now time.Time) (*corev1.Pod, []Input, error) {
	var moves []Input
	for _, p := range s.pods.pools.firstQueued(poolID, stepsPerAnswer, func(p *Pod) bool { return s.mayStart(p, now) }) {
		if shared := s.share(p, settings, now); shared != nil && shared.Pool.ID == poolID {
			worker, err := shared.Worker(slot)
			return worker, moves, err
		}
		moves = append(moves, declineWorker{Pod: p.Name, Reason: poolHasChanged})
	}
	return nil, moves, nil
}

// abbreviated is fit to store, whatever a worker has said.
func abbreviated(text string) string { return strings.ToValidUTF8(expression.Abbreviate(text), "") }
