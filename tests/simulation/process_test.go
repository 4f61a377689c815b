package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
)

const pollInterval = 200 * time.Millisecond

// process is one replica of Wakeline. A crash cuts its ports: whatever it was doing can change nothing more.
type process struct {
	*world
	controller *controller.Controller
	// connection is the store as this process has seen it.
	connection *storetest.Memory
	name       string
	dead       bool
	restartAt  time.Time

	jobs    []func(context.Context)
	watched []func()
	// inStore is set during a call to the store, when the controller may be holding a stream's turn.
	// inCall counts the calls of any kind that it is in the middle of.
	inStore bool
	inCall  int

	polledAt time.Time
	// mustPoll says that the next poll has work whatever the wake times are.
	mustPoll bool
	// isPolling keeps polls from overlapping, since one may call the cluster.
	isPolling bool
}

// Go makes the process its controller's Executor.
func (p *process) Go(_ controller.Place, job func(context.Context)) { p.jobs = append(p.jobs, job) }

// Waiting claims a long queue at times, so that pods are also built late.
func (p *process) Waiting(controller.Queue, string) int { return pick(p.world, 0, 0, 0, 1_000) }

func (p *process) start() {
	p.dead, p.jobs, p.watched, p.mustPoll = false, nil, nil, true
	p.connection, _ = p.store.Join(events.Current) // It reads its own level.
	config := controller.Config{
		Store: storePort{p}, Cluster: clusterPort{p}, Executor: p, Entropy: p.entropy, Log: zerolog.Nop(), Policy: p.policy,
		Pods: pod.Settings{Installation: "sim", Shim: pod.Shim{Image: "shim", CallbackURL: "http://wakeline"}},
	}
	config.Notifications = p.notifications()
	if p.leases != nil {
		// A restart may come back under its old name, or as another pod.
		p.name = cmp.Or(pick(p.world, p.name, ""), fmt.Sprint("replica-", p.random.Uint32()))
		config.Peers, config.Replica = peersPort{p}, p.name
	}
	p.controller = controller.New(config)
	for _, existing := range p.cluster.pods {
		p.tell(nil, existing.Pod)
	}
}

func (p *process) crash() {
	p.dead, p.restartAt = true, p.now.Add(p.upTo(pick(p.world, time.Second, time.Second, 20*time.Second, 90*time.Second)))
	p.counts["(crashes)"]++
}

// tell queues a watch event, which may be lost or repeated. A nil after is a removal.
func (p *process) tell(before, after *corev1.Pod) {
	deliver := func() { p.controller.Pods.PodChanged(before, after) }
	if after == nil {
		deliver = func() { p.controller.Pods.PodRemoved(before) }
	}
	for send := !p.dead && !p.chance(p.odds.loseWatch); send; send = p.chance(p.odds.repeatWatch) {
		p.watched = append(p.watched, deliver)
	}
}

func (p *process) possibleSteps() (steps []func()) {
	if p.dead {
		if p.inCall == 0 && !p.restartAt.After(p.now) {
			steps = append(steps, p.start)
		}
		return steps
	}
	if len(p.watched) > 0 {
		steps = append(steps, func() {
			// Mostly in order, but a direct read can overtake the watch, which looks the same as this.
			at := 0
			if p.chance(p.odds.repeatWatch) {
				at = p.random.IntN(len(p.watched))
			}
			deliver := p.watched[at]
			p.watched = slices.Delete(p.watched, at, at+1)
			deliver()
		})
	}
	if p.inStore {
		return steps
	}
	if len(p.jobs) > 0 {
		steps = append(steps, p.runJob, p.runJob)
	}
	if !p.isPolling && moment.Reached(p.nextChange(), p.now) {
		steps = append(steps, p.poll)
	}
	return steps
}

func (p *process) runJob() {
	at := p.random.IntN(len(p.jobs))
	job := p.jobs[at]
	p.jobs = slices.Delete(p.jobs, at, at+1)
	job(ctx)
}

func (p *process) poll() {
	p.polledAt, p.mustPoll = p.now, false
	p.isPolling = true
	_ = p.controller.Poll(ctx) // A failure has set mustPoll again.
	p.isPolling = false
	if !p.calm && !p.dead && p.chance(0.02) {
		_ = p.controller.Sweep(ctx)
	}
}

// nextChange leaves out the polls that would find nothing.
func (p *process) nextChange() (next time.Time) {
	if p.dead {
		return moment.Earliest(p.restartAt)
	}
	if p.mustPoll {
		next = p.now
	}
	shards, _ := p.controller.Lease.Shards()
	next = moment.Earliest(next, p.store.NextWake(shards), p.store.NextOccurrence(shards), p.controller.NextReminder())
	if p.leases != nil {
		next = moment.Earliest(next, p.polledAt.Add(controller.LeaseLength/3))
	}
	if soonest := p.polledAt.Add(pollInterval); !next.IsZero() && next.Before(soonest) {
		return soonest
	}
	return next
}

// anyProcess gives one that is up, as a load balancer would, or nil.
func (w *world) anyProcess() *process {
	up := slices.DeleteFunc(slices.Clone(w.processes), func(p *process) bool { return p.dead || p.inStore })
	if len(up) == 0 {
		return nil
	}
	return pick(w, up...)
}
