package simulation

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// askForReuse does so also of some steps that cannot share a pod.
func (g *generator) askForReuse(t *spec.Template) {
	if g.chance(0.2) {
		t.Metadata.Annotations[spec.AnnotationReuse] = pick(g.world, "workflow", "namespace", "namespace", "never")
		t.Metadata.Annotations[spec.AnnotationReuseMax] = pick(g.world, "1", "3")
	}
}

// stepKey stands for a pod's UID in the ledger, for a step in a worker.
func stepKey(workerUID, workflowUID, podName string) string {
	return workerUID + "/" + workflowUID + "/" + podName
}

// ledgerKey is what the ledger knows the run of a node's pod by.
func ledgerKey(state *workflow.State, p *workflow.Pod) string {
	if p.IsShared() {
		return stepKey(p.UID, state.Stream.UID, p.Name)
	}
	return p.UID
}

// checkAssignment sees that pools keep to their size and their owner.
func (w *world) checkAssignment(state *workflow.State, assigned events.WorkerAssigned) {
	n := state.Node(assigned.Node)
	w.checkHoldsLocks(state, n)
	owner := state.Owner()
	if n.Pod.Pool.NamespaceWide {
		owner = pod.NamespaceOwner(namespace, n.Pod.Pool.ID)
		w.ledger.disturbed[state.Stream.UID] = w.ledger.disturbed[state.Stream.UID] || w.ledger.disturbed[owner.UID]
	}
	for _, p := range w.cluster.pods {
		if pool, _ := pod.PoolOf(p.Pod); string(p.UID) == assigned.UID && (pool != n.Pod.Pool || !owner.Owns(p.Pod)) {
			w.fail("%s was given to %s, which is of another pool", n.Name, p.Name)
		}
	}
}

// checkCommitted sees that a worker hears only of an assignment that is in the history.
func (w *simulatedWorker) checkCommitted(attempt protocol.Attempt) {
	isItsOwn := func(record events.Record) bool {
		assigned, is := record.Event.(events.WorkerAssigned)
		return is && assigned.UID == string(w.pod.UID)
	}
	if !w.database.rewound[attempt.Workflow] && !slices.ContainsFunc(w.history(attempt.Workflow), isItsOwn) {
		w.fail("acknowledged means committed: %s was handed %s before that was committed", w.pod.Name, attempt.Pod)
	}
}

// Promise 4: an attempt runs once. After lost commits that takes the worker which ran it to be heard in time.
func (w *simulatedWorker) checkRunsOnce(attempt protocol.Attempt) {
	earlier := w.ledger.ranIn[attempt]
	w.ledger.ranIn[attempt] = w
	w.counts["(steps in workers)"]++
	if earlier == nil {
		return
	}
	isUnhindered := w.faults.crash+w.faults.fail+w.faults.unknownOutcome+w.faults.pause == 0 && len(w.processes) == 1 &&
		w.obstacles.lostRights.from.IsZero() && w.obstacles.hangingWebhook.from.IsZero()
	isHeard := earlier.isAlive() && !earlier.isCutOff() && isUnhindered
	if !w.database.rewound[attempt.Workflow] || isHeard {
		w.fail("one pod for one attempt: %s ran in %s, and again in %s", attempt.Pod, earlier.pod.Name, w.pod.Name)
	}
}

// checkNotRunInWorker is for a pod that is being created.
func (w *world) checkNotRunInWorker(ref pod.Ref) {
	for attempt := range w.ledger.ranIn {
		if attempt.Workflow == ref.Owner.UID && attempt.Pod == ref.Name && !w.database.rewound[attempt.Workflow] {
			w.fail("one pod for one attempt: %s ran in a worker, and has a pod of its own too", ref.Name)
		}
	}
}

// checkWorkerDeletion sees that Wakeline ends no worker that still has a step to report.
func (w *world) checkWorkerDeletion(p *simulatedPod) {
	if !p.worker.isAlive() || p.DeletionTimestamp != nil || w.database.failedOver {
		return
	}
	for _, state := range w.ledger.workflows {
		for _, n := range state.Nodes {
			if n.Pod != nil && n.Pod.UID == string(p.UID) && !n.Finished() {
				w.ledger.disturbed[state.Stream.UID] = true
				if len(state.EarlierRuns) == 0 { // A retry may come as the last run's worker is being deleted.
					w.fail("one result for one attempt: %s was deleted while it had %s", p.Name, n.Name)
				}
			}
		}
	}
}

func (r reasons) saysOfWorker(n *workflow.Node) bool {
	switch worker := n.Pod.Worker; {
	case worker == "":
		return r.says(n.Name, "a worker of its pool")
	case r.says(n.Name, "worker "+worker+" to stop it"):
		return r.wasToldToStop(n)
	case n.Phase == events.Pending:
		return r.says(n.Name, "worker "+worker+" to start it")
	default:
		return r.ledger.started[ledgerKey(r.state, n.Pod)] && r.says(n.Name, "worker "+worker+" to finish it")
	}
}

// nextTending is when a replica may next create or delete a worker, or the zero time if none has a pool.
func (w *world) nextTending() (next time.Time) {
	for _, p := range w.processes {
		if !p.dead && len(p.controller.Pools.Counts()) > 0 {
			next = moment.Earliest(next, p.nextChange())
		}
	}
	return next
}
