package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim/protocol"
)

// simulatedWorker does what the shim does in a worker's pod. It makes one call at a time.
type simulatedWorker struct {
	*cluster
	pod      *simulatedPod
	capacity int
	// sticksTo is the only replica that its load balancer gives it while that is up, if there is one.
	sticksTo *process

	jobs []*workerJob
	// past has the attempts whose ends were acknowledged.
	past []*workerJob

	born, idleSince, retireAt time.Time
	idle                      time.Duration
	leaving, drained          bool
	answered, exited          bool

	sequence int64
	redials  int
	recall   string
	callAt   time.Time
	inCall   bool
	// server is the replica that its connection leads to, and held is a call that waits there.
	server *controller.Controller
	held   *heldCall
}

type workerJob struct {
	protocol.Assignment
	startedAt, endsAt time.Time
	stopping          bool
	end               *protocol.StepEnd
	// acknowledged counts the lines of its log that Wakeline has.
	acknowledged int
}

type heldCall struct {
	protocol.Call
	worker controller.Worker
	woken  <-chan struct{}
}

func isWorker(p *corev1.Pod) bool {
	_, is := pod.PoolOf(p)
	return is
}

func (c *cluster) startWorker(p *simulatedPod) {
	pool, _ := pod.PoolOf(p.Pod)
	p.worker = &simulatedWorker{
		cluster: c, pod: p, capacity: pool.Capacity, born: c.now, idleSince: c.now, callAt: c.now,
		idle: pick(c.world, 3*time.Second, time.Minute), retireAt: c.now.Add(pick(c.world, 15*time.Second, time.Hour)),
	}
	if c.chance(0.2) {
		p.worker.sticksTo = pick(c.world, c.processes...)
	}
}

func (w *simulatedWorker) isAlive() bool {
	return w != nil && !w.exited && mainState(w.pod).Running != nil && !w.pod.onDeadNode && w.find(pod.RefOf(w.pod.Pod)) != nil
}

func (w *simulatedWorker) leaveAt() time.Time {
	if w.leaving || !w.answered {
		return time.Time{}
	}
	if len(w.jobs) == 0 {
		return moment.Earliest(w.retireAt, w.idleSince.Add(w.idle))
	}
	return w.retireAt
}

func (w *simulatedWorker) nextChange() time.Time {
	if !w.isAlive() {
		return time.Time{}
	}
	next := moment.Earliest(w.callAt, w.leaveAt())
	for _, job := range w.jobs {
		next = moment.Earliest(next, job.endsAt)
	}
	return next
}

// host gives nil once the connection has broken.
func (w *simulatedWorker) host() *process {
	for _, p := range w.processes {
		if p.controller == w.server && !p.dead {
			return p
		}
	}
	return nil
}

func (w *simulatedWorker) isDue() bool {
	if !w.isAlive() || w.inCall || (w.host() != nil && w.host().inStore) {
		return false
	}
	mustDrain := w.pod.DeletionTimestamp != nil && !w.drained
	return mustDrain || moment.Reached(w.nextChange(), w.now) || (w.held != nil && (w.host() == nil || isClosed(w.held.woken)))
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (w *simulatedWorker) act() {
	w.inCall = true
	defer func() { w.inCall = false }()
	if w.pod.DeletionTimestamp != nil && !w.drained {
		w.drained = true
		w.leave()
	}
	if moment.Reached(w.leaveAt(), w.now) {
		w.leave()
	}
	w.runJobs()
	switch {
	case moment.Reached(w.callAt, w.now):
		w.call()
	case w.held != nil && w.host() == nil:
		w.failed(errInjected)
	case w.held != nil && isClosed(w.held.woken):
		w.try(w.held.worker, w.held.Call)
	}
}

func (w *simulatedWorker) leave() { w.leaving, w.callAt = true, w.now }

func (w *simulatedWorker) runJobs() {
	running := 0
	for _, job := range w.jobs {
		if job.end == nil && !job.startedAt.IsZero() && (w.drained || moment.Reached(job.endsAt, w.now)) {
			w.finish(job)
		}
		if job.end == nil && !job.startedAt.IsZero() {
			running++
		}
	}
	for _, job := range w.jobs {
		switch {
		case job.end != nil || !job.startedAt.IsZero():
		case w.leaving || job.stopping:
			job.end, w.callAt = &protocol.StepEnd{Reason: protocol.EndReturned, Message: "it is leaving"}, w.now
		case w.chance(0.02):
			job.end, w.callAt = &protocol.StepEnd{Reason: protocol.EndUnfit, Message: "it needs a pod"}, w.now
		case running < w.capacity:
			w.begin(job)
			running++
		}
	}
}

func (w *simulatedWorker) keyOf(job *workerJob) string {
	return stepKey(string(w.pod.UID), job.Workflow, job.Pod)
}

func (w *simulatedWorker) begin(job *workerJob) {
	w.checkRunsOnce(job.Attempt)
	seconds, _ := strconv.Atoi(w.pod.Annotations[annotationSeconds])
	job.startedAt, job.endsAt = w.now, w.now.Add(time.Duration(seconds)*time.Second+w.upTo(200*time.Millisecond))
	w.callAt = moment.Earliest(w.callAt, w.now.Add(100*time.Millisecond))
	w.ledger.started[w.keyOf(job)] = true
	w.ledger.logs[w.keyOf(job)] = &containerLog{lines: []logLine{{w.now, "started"}}}
}

func (w *simulatedWorker) finish(job *workerJob) {
	key := w.keyOf(job)
	report := protocol.Report{
		Result: new(key), Parameters: map[string]string{"out": key}, Artifacts: []string{"file", "main-logs"},
	}
	end := &protocol.StepEnd{FinishedAt: w.now}
	switch {
	case w.drained:
		end.Reason, report.Interrupted = protocol.EndDrained, true
	case job.stopping:
		end.ExitCode, report.Interrupted = pick(w.world, 0, 143), true
	case w.failsFor(w.pod, job.Workflow):
		end.ExitCode = 1
	default:
		w.ledger.didItsWork[key] = true
	}
	log := w.ledger.logs[key]
	log.lines = append(log.lines, logLine{w.now.Add(time.Nanosecond), "last words"})
	end.Message = report.Framed()
	job.end, job.endsAt, w.idleSince, w.callAt = end, time.Time{}, w.now, w.now
}

func (w *simulatedWorker) reportOf(job *workerJob) protocol.StepReport {
	report := protocol.StepReport{Attempt: job.Attempt, StartedAt: job.startedAt, Stopping: job.stopping, End: job.end}
	log := w.ledger.logs[w.keyOf(job)]
	if log == nil || job.LogBytes == 0 || job.acknowledged == len(log.lines) {
		return report
	}
	report.Log = &protocol.LogPart{}
	for _, line := range log.lines[max(0, job.acknowledged-1):] {
		report.Log.Lines = append(report.Log.Lines, line.String()...)
	}
	return report
}

func (w *simulatedWorker) call() {
	w.sequence++
	call := protocol.Call{Sequence: w.sequence, Redials: w.redials, Leaving: w.leaving}
	for _, job := range w.jobs {
		call.Steps = append(call.Steps, w.reportOf(job))
	}
	if w.recall != "" {
		call.Recall = &protocol.Recall{Asked: w.recall}
		for _, job := range slices.Concat(w.past, w.jobs) {
			if !job.startedAt.IsZero() {
				call.Recall.Attempts = append(call.Recall.Attempts, job.Attempt)
			}
		}
	}
	w.held, w.callAt = nil, w.now.Add(protocol.LongestWait)
	if w.host() == nil {
		w.dial()
	}
	if w.host() == nil || w.isCutOff() {
		w.failed(errors.New("no route to host"))
		return
	}
	worker, err := w.server.Pools.Identify(ctx, pod.RefOf(w.pod.Pod), string(w.pod.UID))
	if err != nil {
		w.failed(err)
		return
	}
	w.try(worker, call)
}

func (w *simulatedWorker) dial() {
	server := w.anyProcess()
	if p := w.sticksTo; p != nil && !p.dead && !p.inStore {
		server = p
	}
	if server != nil {
		w.server = server.controller
	}
}

// isCutOff is true of some from their start, and of others from their first step.
func (w *simulatedWorker) isCutOff() bool {
	return w.ledger.cutOff[string(w.pod.UID)] && (w.sticksTo == nil || len(w.jobs) > 0)
}

func (w *simulatedWorker) try(worker controller.Worker, call protocol.Call) {
	w.held = nil
	if host := w.host(); host == nil || host.inStore {
		w.failed(errInjected)
		return
	}
	answer, woken, err := w.server.Pools.Try(ctx, worker, call)
	switch {
	case !w.isAlive():
	case err != nil || w.host() == nil || w.chance(w.odds.unknownOutcome):
		w.failed(errInjected)
	case woken != nil:
		w.held = &heldCall{call, worker, woken}
	default:
		w.hear(call, answer)
	}
}

func (w *simulatedWorker) failed(cause error) {
	w.held, w.server, w.redials, w.callAt = nil, nil, 0, w.now.Add(w.upTo(2*time.Second))
	if w.isCutOff() {
		w.print(w.pod, protocol.UndeliveredLine(w.pod.Name, cause))
		w.callAt = w.now.Add(5 * time.Second)
	}
	if !w.answered && w.now.Sub(w.born) >= 10*time.Second {
		w.counts["(workers that never got through)"]++
		w.exitWith(protocol.ExitUnreachable)
	}
}

func (w *simulatedWorker) exitWith(code int32) {
	w.exited = true
	exit := &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: w.stamp()}
	w.pod.unreportedExit = exit
	if w.pod.nextAt.IsZero() {
		w.after(w.pod, w.upTo(time.Second), func() { w.exit(w.pod, exit) })
	}
}

func (w *simulatedWorker) hear(call protocol.Call, answer protocol.Answer) {
	if !w.answered {
		w.answered, w.idleSince = true, w.now
	}
	w.callAt = w.now
	switch {
	case answer.Redial:
		w.server = nil
		w.redials++
		return
	case answer.Recall != "":
		w.recall = answer.Recall
		return
	}
	w.redials, w.recall = 0, ""
	w.acknowledge(call)
	for _, attempt := range answer.Stop {
		job := w.admit(protocol.Assignment{Attempt: attempt})
		job.stopping = true
		if !job.endsAt.IsZero() {
			job.endsAt = moment.Earliest(job.endsAt, w.now.Add(w.upTo(3*time.Second)))
		}
	}
	for _, assignment := range answer.Run {
		w.checkCommitted(assignment.Attempt)
		w.admit(assignment)
	}
	w.runJobs()
	if answer.Dismissed && len(w.jobs) == 0 {
		w.counts["(workers dismissed)"]++
		w.exitWith(0)
	}
}

func (w *simulatedWorker) acknowledge(call protocol.Call) {
	for _, report := range call.Steps {
		at := slices.IndexFunc(w.jobs, func(job *workerJob) bool { return job.Attempt == report.Attempt })
		job := w.jobs[at]
		if report.Log != nil {
			job.acknowledged = len(w.ledger.logs[w.keyOf(job)].lines)
		}
		if report.End != nil {
			w.jobs = slices.Delete(w.jobs, at, at+1)
		}
		if report.End != nil && !job.startedAt.IsZero() {
			w.past = append(w.past, job)
		}
	}
}

func (w *simulatedWorker) admit(assignment protocol.Assignment) *workerJob {
	isIt := func(job *workerJob) bool { return job.Attempt == assignment.Attempt }
	if at := slices.IndexFunc(w.jobs, isIt); at >= 0 {
		return w.jobs[at]
	}
	job := &workerJob{Assignment: assignment}
	if at := slices.IndexFunc(w.past, isIt); at >= 0 {
		w.counts["(attempts that a worker remembered)"]++
		job = w.past[at]
		w.past = slices.Delete(w.past, at, at+1)
	}
	w.jobs = append(w.jobs, job)
	return job
}

// moveClock keeps what the worker is about to do as far away as it was.
func (w *simulatedWorker) moveClock(move func(...*time.Time)) {
	if w == nil {
		return
	}
	move(&w.born, &w.idleSince, &w.retireAt, &w.callAt)
	for _, job := range w.jobs {
		move(&job.endsAt)
	}
}

func (c clusterPort) IdentifyPod(_ context.Context, token string) (pod.Identity, error) {
	return call(c.process, func() (pod.Identity, error) {
		for _, each := range c.cluster.pods {
			if string(each.UID) == token {
				return pod.Identity{Namespace: each.Namespace, Name: each.Name, UID: token}, nil
			}
		}
		return pod.Identity{}, pod.ErrNotAPod
	})
}

func (s storePort) Demands(context.Context) ([]controller.Demands, error) {
	return callStore(s, func() ([]controller.Demands, error) { return s.store.Demands(ctx) })
}
