package controller

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
)

// ConfirmedFor is how long after a commit or a renewal of the lease a pod may be created without asking the store
// again. A step can run twice only if another controller creates, records and removes its pod within this time.
const ConfirmedFor = time.Second

// preparedAhead is how many of a namespace's waiting effects may hold their pods. The others hold only their names.
const preparedAhead = 256

var errSuperseded = errors.New("the workflow has moved on")

var effectQueues = map[workflow.WorkQueue]Queue{
	workflow.QueuePods: QueuePods, workflow.QueueLookups: QueueLookups, workflow.QueueCleanUp: QueueCleanUp,
	workflow.QueueChecks: QueueChecks,
}

func placeOf(namespace string, kind workflow.EffectKind) Place {
	return Place{Queue: effectQueues[workflow.Effect{Kind: kind}.Traits().Queue], Namespace: namespace}
}

// dispatcher queues the effects that a commit has left owed, has them performed if they are still wanted by then,
// and posts their outcomes.
type dispatcher struct {
	store     Store
	executor  Executor
	lease     *Lease
	cache     *streamCache
	queue     *reconcileQueue
	turns     *turns
	performer *performer
	pacer     *pacer
	calls     *slowCalls
	podRate   *podRate
	pools     *poolBoard
	pods      pod.Settings
	meter     Meter
}

// effectJob is one effect, from its dispatch to its outcome. It holds its stream in the cache meanwhile.
type effectJob struct {
	stream *stream
	effect workflow.Effect
	place  Place
	// confirmedAt is when the store last confirmed the state that owes it. A repeat has repeated in its stead, which
	// tells the pacer of its end.
	confirmedAt time.Time
	repeated    func(failed bool)
	// era is that state's.
	era       int64
	withdrawn atomic.Bool
	// Either of these is set once the effect has been prepared.
	action workflow.Action
	err    error
}

// enqueue needs the stream's turn. The action itself runs without it.
func (d *dispatcher) enqueue(job *effectJob) {
	s := job.stream
	job.place = placeOf(s.namespace, job.effect.Kind)
	job.place.Fresh = !s.workflow.HasHadPod()
	if d.executor.Waiting(job.place.Queue, s.namespace) < preparedAhead && !job.isCostly() {
		d.prepare(job, job.confirmedAt)
	}
	s.noteCreate(job)
	d.cache.acquire(s.identity())
	d.executor.Go(job.place, func(ctx context.Context) { d.serve(ctx, job) })
}

func (j *effectJob) isCostly() bool {
	return j.effect.Kind == workflow.EffectCreatePod && j.stream.isCostly.Load()
}

// serve is a job's turn in its work queue.
func (d *dispatcher) serve(ctx context.Context, job *effectJob) {
	switch {
	case job.action != nil || job.err != nil:
	case job.isCostly():
		d.executor.Go(Place{Queue: QueueCostly, Namespace: job.place.Namespace}, func(ctx context.Context) {
			d.prepareLate(ctx, job)
			d.executor.Go(job.place, func(ctx context.Context) { d.serve(ctx, job) })
		})
		return
	default:
		d.prepareLate(ctx, job)
	}
	// Only the action shows that a pod needs its image looked up first.
	if _, looksUp := job.action.(workflow.ReadEntrypoint); looksUp {
		job.place.Queue = QueueImages
		d.executor.Go(job.place, func(ctx context.Context) { d.run(ctx, job) })
		return
	}
	d.run(ctx, job)
}

// prepare needs the stream's turn.
func (d *dispatcher) prepare(job *effectJob, now time.Time) {
	action, err := job.stream.workflow.Prepare(job.effect, d.pods, now)
	if job.stream.workflow.WasCostly() {
		job.stream.isCostly.Store(true)
	}
	if err != nil {
		job.err = &Refusal{Err: err, Final: true}
		return
	}
	job.action, job.err = action, nil
}

func (d *dispatcher) prepareLate(ctx context.Context, job *effectJob) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s := job.stream
	job.err = errSuperseded
	_ = d.turns.take(ctx, s, func() error { // Only a panic can fail it, and that is recorded.
		if now := d.store.Now(); s.workflow != nil && s.workflow.Owes(job.effect, now) {
			d.prepare(job, now)
		}
		return nil
	})
}

func (d *dispatcher) run(ctx context.Context, job *effectJob) {
	defer d.cache.release(job.stream)
	if _, creates := job.action.(workflow.CreatePod); creates && !job.withdrawn.Load() {
		if err := d.podRate.wait(ctx); err != nil {
			job.err = errSuperseded
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	done, err := d.attempt(ctx, job)
	d.queue.postOutcome(job.stream, outcomeOf(job.effect, done, err))
	if job.repeated != nil {
		job.repeated(err != nil)
	}
}

func (d *dispatcher) attempt(ctx context.Context, job *effectJob) (workflow.EffectDone, error) {
	if job.err != nil {
		return workflow.EffectDone{}, job.err
	}
	if !d.isStillWanted(ctx, job) || job.withdrawn.Load() || d.awaitsWorkers(job) {
		return workflow.EffectDone{}, errSuperseded
	}
	began := d.store.Now()
	endCall := d.calls.begin(job.stream.namespace, job.effect, job.action)
	done, err := d.performer.perform(ctx, job.action)
	endCall(err)
	d.meter.Performed(job.effect.Kind, d.store.Now().Sub(began), err)
	return done, err
}

// awaitsWorkers puts off a check, and so every timer, while workers may be on their way with steps that ended in time.
func (d *dispatcher) awaitsWorkers(job *effectJob) bool {
	check, checks := job.action.(workflow.CheckPods)
	return checks && len(check.Shared) > 0 && d.pools.awaitsResults(check.Shared)
}

// isStillWanted keeps a write that has waited in line from undoing what has been done meanwhile.
func (d *dispatcher) isStillWanted(ctx context.Context, job *effectJob) bool {
	s, effect := job.stream, job.effect
	switch {
	case !d.lease.holds(s.uid) || job.era != d.cache.era.Load():
		return false
	case job.repeated != nil:
	case !effect.Traits().MustBeTimely || d.store.Now().Sub(job.confirmedAt) <= ConfirmedFor:
		return true
	case effect.Kind == workflow.EffectCreatePod && d.lease.heldSince(s.uid, job.confirmedAt):
		return true // This replica's own decisions withdraw it.
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	head, err := readHead(ctx, d.store, s.uid)
	isLatest := err == nil && s.workflow != nil && s.workflow.Version == head.Version
	return isLatest && s.workflow.Owes(effect, d.store.Now())
}

// noteCreate lets a create that has not begun be withdrawn. It needs the turn.
func (s *stream) noteCreate(job *effectJob) {
	if job.effect.Kind != workflow.EffectCreatePod {
		return
	}
	if s.creates == nil {
		s.creates = map[workflow.Effect]*atomic.Bool{}
	}
	s.creates[job.effect] = &job.withdrawn
}

// withdrawCreates comes before the commit that records a pod's UID. A create whose outcome was unknown may
// be waiting to be repeated, and would make the pod again if that has gone meanwhile.
func (s *stream) withdrawCreates(now time.Time) {
	for effect, withdrawn := range s.creates {
		if !s.workflow.Owes(effect, now) {
			withdrawn.Store(true)
			delete(s.creates, effect)
		}
	}
}

func outcomeOf(effect workflow.Effect, done workflow.EffectDone, err error) outcome {
	if err == nil {
		done.Effect = effect
		return outcome{effect: effect, input: done}
	}
	if errors.Is(err, errSuperseded) {
		return outcome{effect: effect, failed: true}
	}
	refusal, permanent := errors.AsType[*Refusal](err)
	failure := workflow.EffectFailed{
		Effect: effect, Error: errorText(err), Permanent: permanent, Final: permanent && refusal.Final,
	}
	return outcome{effect: effect, input: failure, failed: true}
}

// errorText is fit to store, whatever a server has said.
func errorText(err error) string { return strings.ToValidUTF8(err.Error(), "\uFFFD") }
