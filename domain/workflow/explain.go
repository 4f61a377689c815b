package workflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/events"
)

// explainer says what nodes and timers wait for.
type explainer struct {
	run        *facts
	failures   *effectFailures
	control    *control
	pods       *podTracker
	cleanup    *cleanup
	budget     *budget
	objects    *objectSet
	collection *collection
	tree       *tree
	throttle   *throttle
	futility   *futility

	owes func(Effect, time.Time) bool
}

// Explain lists all that the workflow is waiting for. wakeAt is its stored wake time, and locks are its AwaitedLocks.
func (s *State) Explain(now, wakeAt time.Time, locks ...*lock.State) []explain.Wait {
	s.resolution.resolve()
	var waits []explain.Wait
	for _, effect := range s.Owed(now, MaxNodes) {
		if wait, tell := s.explainEffect(effect, wakeAt); tell {
			waits = append(waits, wait)
		}
	}
	if s.Halted != "" && !s.halt.abandoned {
		return append(waits, explain.Wait{
			For: "a fault in Wakeline to be mended: " + s.Halted, Since: s.halt.since, Trouble: true,
			Next: "it is tried again; terminate and delete still work", At: wakeAt,
		})
	}
	for _, n := range s.Nodes {
		if wait := s.explainer.node(n, now); wait.For != "" {
			wait.Subject = n.Name
			waits = append(waits, wait)
		}
	}
	return slices.Concat(s.locks.explain(locks), waits, s.explainer.timers(now))
}

// explainEffect leaves out what a node tells better, and routine checks.
func (s *State) explainEffect(effect Effect, wakeAt time.Time) (explain.Wait, bool) {
	if failed, isFailing := s.failures.byEffect[effect]; isFailing {
		return explain.Wait{
			Subject: effect.Target, For: fmt.Sprintf("%s, which keeps failing: %s", effect.Kind, failed.message),
			Since: failed.since, Next: "it is tried again, in turn with the others of its namespace", Trouble: true,
		}, true
	}
	if delay, isDelayed := s.failures.delays[effect.Kind]; isDelayed && effect.Kind != EffectCreatePod {
		return explain.Wait{
			Subject: effect.Target, For: fmt.Sprintf("%s, but %s", effect.Kind, delay.message), Since: delay.since,
			Trouble: true,
		}, true
	}
	wait := explain.Wait{Subject: effect.Target, For: string(effect.Kind), Next: "it is done, at the latest", At: wakeAt}
	return wait, !effect.Traits().routine
}

func (ex *explainer) node(n *Node, now time.Time) explain.Wait {
	switch {
	case !ex.throttle.mayMove() || ex.tree.isInsideHeld(n):
	case n.Finished() && n.awaitsHooks && !n.hasRunningHook() && !ex.throttle.hasRoomForPod():
		return heldBack(n, "the workflow's", *ex.run.Program.Spec.Parallelism)
	case n.Finished():
	case n.Held && n.awaitsAnswer(): // Its lock request or its lookup tells.
	case n.Pod != nil:
		return ex.pod(n, now)
	case n.suspension != nil && n.suspension.length != nil && !n.Held:
		return explain.Wait{
			For: "its duration, or a user to resume it", Since: n.StartedAt, Next: "it succeeds",
			At: n.suspension.resumeAt,
		}
	case n.Approval != nil && !n.Held:
		return explain.Wait{For: "the approval of " + history.DescribeApprovers(n.Approval), Since: n.StartedAt}
	case n.suspension != nil && !n.Held:
		return explain.Wait{For: "a user to resume it, or to set its outputs", Since: n.StartedAt}
	case n.retry != nil && !n.retry.dueAt.IsZero() && ex.futility.stuck.Has(n):
		return explain.Wait{
			For: "its backoff, since " + ex.futility.streaks[n].String(), Since: ex.futility.streaks[n].since,
			Next: fmt.Sprintf("attempt %d starts", len(n.Children)+1), At: n.retry.dueAt, Trouble: true,
		}
	case n.retry != nil && !n.retry.dueAt.IsZero():
		return explain.Wait{
			For:   fmt.Sprintf("its backoff, after attempt %d ended with: %s", len(n.Children), n.lastChild().Message),
			Since: n.retry.since, Next: fmt.Sprintf("attempt %d starts", len(n.Children)+1), At: n.retry.dueAt,
		}
	case n.frame != nil && n.frame.ready.Len() > 0 && n.atParallelism():
		return heldBack(n, "the template's", *n.routine.Parallelism)
	case !ex.throttle.hasRoomForPod() && n.hasSomethingToStart():
		return heldBack(n, "the workflow's", *ex.run.Program.Spec.Parallelism)
	}
	return explain.Wait{}
}

func (n *Node) awaitsAnswer() bool {
	return (n.lockRequest != nil && !n.lockRequest.Held) || (n.Memo != nil && !n.Memo.Answered)
}

func (n *Node) hasSomethingToStart() bool {
	return n.Held || (n.frame != nil && n.frame.ready.Len() > 0) || (n.retry != nil && n.unfinished == 0)
}

func heldBack(n *Node, whose string, limit int64) explain.Wait {
	return explain.Wait{
		For: fmt.Sprintf("room under %s parallelism of %d", whose, limit), Since: n.StartedAt,
		Next: "a step starts when another ends",
	}
}

func (ex *explainer) pod(n *Node, now time.Time) explain.Wait {
	p := n.Pod
	wait := explain.Wait{Since: n.StartedAt, At: n.timer()}
	if !wait.At.IsZero() {
		wait.Next = "it is stopped if it gets no further"
	}
	create := Effect{EffectCreatePod, p.Name}
	delay, isDelayed := ex.failures.delays[EffectCreatePod]
	switch {
	case p.IsShared():
		return sharedStep(n, wait)
	case p.stop != nil:
		wait.For = fmt.Sprintf("pod %s to stop: %s", p.Name, p.stop.reason)
		wait.Since, wait.Next = p.stop.since, "the step fails, at the latest"
	case !p.LostAt.IsZero():
		wait.For, wait.Next, wait.Trouble = fmt.Sprintf("pod %s to go: %s", p.Name, n.Message), "it is taken for lost", true
	case ex.failures.has(create) && ex.owes(create, now): // The effect tells it.
	case p.UID == "" && ex.budget.isAwaited():
		wait.For = "the disruption budget, before pod " + p.Name + " is created"
	case p.UID == "" && ex.objects.awaited() != nil:
		wait.For = ex.objects.awaited().target() + ", before pod " + p.Name + " is created"
	case p.UID == "" && isDelayed:
		wait.For, wait.Trouble = fmt.Sprintf("pod %s to be created, but %s", p.Name, delay.message), true
	case p.UID == "":
		wait.For = "pod " + p.Name + " to be created"
	case n.Phase == events.Pending && n.Message != "":
		wait.For, wait.Trouble = fmt.Sprintf("pod %s to start: %s", p.Name, n.Message), true
	case n.Phase == events.Pending:
		wait.For = "pod " + p.Name + " to start"
	case ex.pods.undelivered.Has(p):
		return p.undelivered.explain(p.Name)
	case p.serving:
		wait.For, wait.Next = "the steps that use it as a daemon", "it is stopped when they have ended"
	case n.routine.IsDaemon():
		wait.For = "pod " + p.Name + " to be ready"
	default:
		wait.For = "pod " + p.Name + " to finish"
	}
	return wait
}

func (ex *explainer) timers(now time.Time) (waits []explain.Wait) {
	if !ex.run.Finished() && !ex.control.windingDown() && !ex.control.deadline.IsZero() {
		waits = append(waits, explain.Wait{
			For: "its steps, within activeDeadlineSeconds", Since: ex.run.StartedAt, Next: "the workflow is stopped",
			At: ex.control.deadline,
		})
	}
	if ex.control.isPaused() && !ex.run.Finished() {
		waits = append(waits, explain.Wait{For: "a user to resume it: it is suspended"})
	}
	if c := ex.collection; c.running != nil {
		waits = append(waits, explain.Wait{Subject: c.running.Pod, For: "artifactGC's pod to finish", Since: c.since})
	} else if !c.retryAt.IsZero() {
		waits = append(waits, explain.Wait{
			For: "artifactGC, which has failed: " + ex.run.CollectionProblem, Next: "it is tried again", At: c.retryAt,
			Trouble: true,
		})
	}
	for p := range ex.cleanup.toDelete.All() {
		// artifactGC's pod has no node. It is due at once, which a clock that is behind may put after now.
		if p.node != nil && p.deleteAt.After(now) {
			waits = append(waits, explain.Wait{
				Subject: p.Name, For: "podGC's delay", Since: p.node.FinishedAt, Next: "the pod is deleted",
				At: p.deleteAt,
			})
		}
	}
	if ex.run.Live && !ex.run.ExpiresAt.IsZero() {
		waits = append(waits, explain.Wait{
			For: "its time to live", Since: ex.run.FinishedAt, Next: "the workflow and its pods are removed",
			At: ex.run.ExpiresAt,
		})
	}
	return waits
}

func (lr *lockRequests) explain(locks []*lock.State) (waits []explain.Wait) {
	waiting := map[string][]*LockRequest{}
	for c := range lr.open.All() {
		for i := 0; !c.Held && i < len(c.Locks); i++ {
			waiting[c.Locks[i]] = append(waiting[c.Locks[i]], c)
		}
	}
	const next = "it starts when its turn comes"
	for _, l := range locks {
		name, holders := l.Name().String(), lr.describeHolders(l)
		for _, c := range waiting[name] {
			place := "about to queue"
			if at := l.Place(c.Ticket); at > 0 {
				place = fmt.Sprintf("in place %d of %d", at, len(l.Queue))
			} else if l.IsHeldBy(c.Ticket) {
				place = "which it has just been granted"
			}
			waits = append(waits, explain.Wait{
				Subject: c.nodeName(), For: fmt.Sprintf("lock %s, %s; %s", name, place, holders),
				Since: c.since, Next: next, Trouble: l.Reading != nil && l.Reading.Problem != "",
			})
		}
		delete(waiting, name)
	}
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		for _, c := range waiting[name] {
			waits = append(waits, explain.Wait{Subject: c.nodeName(), For: "lock " + name, Since: c.since, Next: next})
		}
	}
	return waits
}

// describeHolders names none of another namespace, which the reader may have no right to see.
func (lr *lockRequests) describeHolders(l *lock.State) string {
	const named = 5
	limit, known := l.Limit()
	itsLimit := fmt.Sprintf("its limit is %d", limit)
	if l.Reading != nil && l.Reading.Problem != "" {
		itsLimit = fmt.Sprintf("its limit was %d and cannot be read now (%s)", limit, l.Reading.Problem)
	}
	switch {
	case !known && l.Reading != nil:
		return "its limit cannot be read: " + l.Reading.Problem
	case !known:
		return "its limit is being read"
	case len(l.Holders) == 0:
		return itsLimit + ", and nobody holds it"
	}
	var names []string
	for _, holder := range l.Holders[:min(named, len(l.Holders))] {
		name, isNear := strings.CutPrefix(holder.Holder, lr.run.Stream.Namespace+"/")
		if !isNear {
			name = "a workflow of another namespace"
		}
		names = append(names, name)
	}
	if more := len(l.Holders) - named; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return itsLimit + ", and it is held by " + strings.Join(names, ", ")
}
