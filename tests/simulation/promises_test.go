package simulation

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/projections/rebuild"
	"github.com/wakeline/wakeline/shim/protocol"
)

// ledger is what really happened, kept apart from what any controller believes.
type ledger struct {
	// workflows are folded from the commits as they are made.
	workflows map[string]*workflow.State
	locks     map[string]*lock.State
	// By podKey: when a pod's UID entered the history, and how often it was asked for.
	recorded    map[string]time.Time
	createCalls map[string]int
	// These have pods' UIDs: those whose container started, and those that ran to a successful end.
	started, didItsWork map[string]bool
	// disturbed has the workflows that something from outside may make fail.
	disturbed        map[string]bool
	libraryMayBeGone bool
	// keys are those that pods were told to write to, by podKey. keyOfPod has them by the pods' UIDs.
	keys, keyOfPod map[string]string
	// By pods' UIDs: what they printed, which of them cannot reach Wakeline, and why a kubelet ended them.
	logs          map[string]*containerLog
	cutOff        map[string]bool
	disruptedWith map[string]string
	// ranIn has the last worker that began each attempt.
	ranIn map[protocol.Attempt]*simulatedWorker
}

func newLedger() ledger {
	return ledger{
		keys: map[string]string{}, keyOfPod: map[string]string{},
		workflows: map[string]*workflow.State{}, recorded: map[string]time.Time{}, createCalls: map[string]int{},
		started: map[string]bool{}, didItsWork: map[string]bool{}, disturbed: map[string]bool{}, locks: map[string]*lock.State{},
		logs: map[string]*containerLog{}, cutOff: map[string]bool{}, disruptedWith: map[string]string{},
		ranIn: map[protocol.Attempt]*simulatedWorker{},
	}
}

func podKey(ref pod.Ref) string { return ref.Owner.UID + "/" + ref.Name }

// Promise 1: acknowledged means committed.
func (w *world) checkAcknowledged(listing projections.Listing) {
	if heads, _ := w.store.Heads(ctx, listing.Stream.UID); len(heads) == 0 || heads[0].Version < listing.Version {
		w.fail("acknowledged means committed: version %d of %s is not in the store", listing.Version, listing.Stream.Name)
	}
}

// Promise 2, never stuck, holds after every commit. stepWhile checks that everything does end.
func (w *world) checkCommit(changes []controller.Change) {
	for _, change := range changes {
		for _, record := range change.Records {
			w.counts[events.Name(record.Event)]++
			if halted, isHalt := record.Event.(events.StreamHalted); isHalt {
				w.fail("%s was halted: %s", change.Stream.Name, halted.Reason)
			}
		}
		if change.Stream.Kind != events.KindWorkflow {
			continue
		}
		if change.Expected == 0 {
			w.ledger.workflows[change.Stream.UID] = workflow.New(change.Stream)
		}
		state := w.ledger.workflows[change.Stream.UID]
		for _, record := range change.Records {
			w.checkEvent(state, record)
			state.Apply(record)
		}
		if !state.Finished() && (change.WakeAt.IsZero() || change.WakeAt.After(w.now.Add(moment.SafetyBeat))) {
			w.fail("never stuck: %s is unfinished, and its wake time is %s", change.Stream.Name, change.WakeAt)
		}
		w.checkParallelism(state)
	}
	w.checkLocks(changes)
	w.checkHolders()
}

// Promise 3: never silent.
func (w *world) checkExplanations() {
	for _, head := range w.store.All() {
		state := w.ledger.workflows[head.Stream.UID]
		if state == nil || state.Finished() {
			continue
		}
		explanation, _ := controller.Explain(ctx, w.store, head.Stream)
		if len(explanation.Waits) == 0 {
			w.fail("never silent: %s is unfinished, and waits for nothing", head.Stream.Name)
		}
		w.checkReasons(state, explanation.Waits)
	}
}

// createCall is when a controller began to ask for a pod.
type createCall struct {
	at             time.Time
	afterRecording bool
}

// Promise 4: once a pod's UID is recorded, it is not asked for again. Postgres cannot fence Kubernetes, so
// a create that another controller has overtaken a moment ago is excused.
func (w *world) checkCreation(ref pod.Ref, asked createCall) {
	overtaken := len(w.processes) > 1 && asked.at.Sub(w.ledger.recorded[podKey(ref)]) <= controller.ConfirmedFor
	w.ledger.createCalls[podKey(ref)]++
	if w.calm && w.ledger.createCalls[podKey(ref)] > 1 {
		w.fail("work is proportional to the change: %s was created twice", ref.Name)
	}
	if asked.afterRecording && !overtaken && w.cluster.find(ref) == nil {
		w.fail("one pod for one attempt: %s was created again", ref.Name)
	}
}

// Promise 4: a pod is deleted only after its result is committed, or the decision to stop it.
func (w *world) checkDeletion(p *simulatedPod) {
	if isWorker(p.Pod) {
		w.checkWorkerDeletion(p)
		return
	}
	ref := pod.RefOf(p.Pod)
	if w.database.rewound[ref.Owner.UID] {
		return // Its result was committed, and lost.
	}
	state := w.ledger.workflows[ref.Owner.UID]
	at := slices.IndexFunc(state.Nodes, func(n *workflow.Node) bool { return n.Pod != nil && n.Pod.Name == ref.Name })
	if at >= 0 && state.Nodes[at].ExitCode != nil && w.policy.LogBytes > 0 && w.calm {
		if _, err := w.store.SavedLog(ctx, ref.Owner.UID, ref.Name, spec.MainContainer); err != nil {
			w.fail("%s was deleted before its log was saved", ref.Name)
		}
	}
	if at < 0 || state.Nodes[at].Finished() {
		return
	}
	if !slices.ContainsFunc(w.history(ref.Owner.UID), func(record events.Record) bool {
		stop, isStop := record.Event.(events.PodStopRequested)
		return isStop && stop.Node == state.Nodes[at].Name
	}) {
		w.fail("one result for one attempt: %s was deleted before its result was committed", ref.Name)
	}
}

// checkEvent sees each event of a workflow with the state before it.
func (w *world) checkEvent(state *workflow.State, record events.Record) {
	switch e := record.Event.(type) {
	case events.PodCreated:
		w.ledger.recorded[state.Stream.UID+"/"+e.Pod] = w.now
		w.checkHoldsLocks(state, state.Node(e.Node))
	case events.WorkerAssigned:
		w.checkAssignment(state, e)
	case events.PodReplaced:
		if old := state.Node(e.Node).Pod; w.ledger.started[old.UID] && !w.database.rewound[state.Stream.UID] {
			w.fail("one pod for one attempt: %s had started, and was replaced", old.Name)
		}
	case events.PodStopRequested:
		if e.Errored {
			w.checkGivenUp(state, e)
		}
	case events.NodeStarted:
		if state.Node(e.Node) != nil || state.Finished() {
			w.fail("%s started twice, or after its workflow's end", e.Node)
		}
	case events.NodeSucceeded:
		w.checkEnd(state, e.NodeEnd, events.Succeeded)
	case events.NodeFailed:
		w.checkEnd(state, e.NodeEnd, events.Failed)
		if p := state.Node(e.Node).Pod; p != nil {
			w.checkReason(ledgerKey(state, p), e.Message)
		}
	case events.NodeErrored:
		w.checkEnd(state, e.NodeEnd, events.Error)
	case events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored:
		w.checkWorkflowEnd(state)
	case events.TTLExpired:
		if !state.Finished() || record.Time.Before(state.ExpiresAt) {
			w.fail("%s expired early", state.Stream.Name)
		}
	}
}

// Promise 4: a node has one result, and it is its pod's.
func (w *world) checkEnd(state *workflow.State, end events.NodeEnd, phase events.Phase) {
	switch n := state.Node(end.Node); {
	case n.Finished():
		w.fail("one result for one attempt: %s ended twice", n.Name)
	case slices.ContainsFunc(n.Children, func(child *workflow.Node) bool { return !child.Finished() && !child.Daemoned }):
		w.fail("%s ended before what it contains", n.Name)
	case phase != events.Succeeded && end.Message == "" && n.Type != events.NodeTaskGroup:
		w.fail("never silent: %s ended in %s with no reason", n.Name, phase)
	case n.Pod == nil || phase != events.Succeeded || isDaemon(state, n):
	case !w.ledger.didItsWork[ledgerKey(state, n.Pod)]:
		w.fail("one result for one attempt: %s succeeded, and its pod did not do its work", n.Name)
	case end.Outputs.Result != nil && *end.Outputs.Result != ledgerKey(state, n.Pod):
		w.fail("one result for one attempt: %s has the result of %s", n.Name, *end.Outputs.Result)
	}
}

// checkWorkflowEnd sees that nothing is left running, and that only a terminate, a deletion or an abort
// has kept the exit handler from running.
func (w *world) checkWorkflowEnd(state *workflow.State) {
	if slices.ContainsFunc(state.Nodes, func(n *workflow.Node) bool { return !n.Finished() }) {
		w.fail("%s ended with a node unfinished", state.Stream.Name)
	}
	owed := state.Program.Spec.OnExit != "" && len(state.Nodes) > 0 && state.Live && state.Shutdown != spec.ShutdownTerminate &&
		!state.StartedAt.IsZero()
	if owed && state.Node(state.Stream.Name+".onExit") == nil {
		w.fail("%s ended without its exit handler", state.Stream.Name)
	}
}

func (w *world) checkParallelism(state *workflow.State) {
	limit := state.Program.Spec.Parallelism
	if limit == nil {
		return
	}
	live := slices.DeleteFunc(slices.Clone(state.Nodes), func(n *workflow.Node) bool { return n.Pod == nil || n.Finished() || n.Address != "" })
	if int64(len(live)) > *limit {
		w.fail("%s has %d pods, over its parallelism", state.Stream.Name, len(live))
	}
}

// Promise 6: work is proportional to the change. Without faults, a running workflow's history is never
// read back, and each pod costs one create. TestOnePodCostsTheSameInAnyWorkflow measures the deciding.
func (w *world) checkLoad(uid string) {
	if state := w.ledger.workflows[uid]; w.calm && state != nil && !state.Finished() && !w.isNoticed(uid) {
		w.fail("work is proportional to the change: the history of %s was read again", state.Stream.Name)
	}
}

// checkOutcomes runs once everything has finished.
func (w *world) checkOutcomes() {
	for _, head := range w.store.All() {
		state := w.ledger.workflows[head.Stream.UID]
		if state == nil {
			continue
		}
		promised := state.Manifest.Metadata.Annotations[annotationMustSucceed]
		mustSucceed := (promised == "true" || promised == afterRetry && len(state.EarlierRuns) > 0) &&
			!w.ledger.disturbed[head.Stream.UID] && !w.ledger.libraryMayBeGone
		// Only a user gives such a workflow a deadline, which its resubmission keeps.
		ranOutOfTime := state.Manifest.Spec.ActiveDeadlineSeconds != nil && state.Cause == events.CauseDeadline
		if mustSucceed && state.Phase != events.Succeeded && !ranOutOfTime {
			w.fail("faults of Wakeline's own machinery made %s end in %s: %s", head.Stream.Name, state.Phase, state.Message)
		}
		w.checkLogs(state)
		if state.Live && !state.ExpiresAt.IsZero() {
			w.fail("%s has outlived its TTL", head.Stream.Name)
		}
		if gc := state.Program.Spec.PodGC; gc != nil && gc.Strategy == spec.OnPodCompletion {
			w.checkNoPodsOf(state.Owner(), func(*simulatedPod) bool { return true }, "podGC")
		}
		w.checkNoPodsOf(state.Owner(), func(p *simulatedPod) bool { return !hasEnded(p) }, "its workflow's end")
	}
	if len(w.cluster.budgets) > 0 && len(w.processes) == 1 && len(w.database.rewound) == 0 {
		w.fail("leak: the budget of %s outlived its workflow", w.cluster.budgets[0].Name)
	}
}

// checkNoPodsOf leaves to the sweep only what a second controller, a dead machine or lost commits have left.
func (w *world) checkNoPodsOf(owner pod.Owner, unwanted func(*simulatedPod) bool, after string) {
	for _, p := range w.cluster.pods {
		if isWorker(p.Pod) && !p.worker.isAlive() && w.faults.loseWatch > 0 {
			continue // After a restart, only the watch or the sweep tells of it.
		}
		if owner.Owns(p.Pod) && unwanted(p) && !p.onDeadNode && len(w.processes) == 1 && !w.database.rewound[owner.UID] {
			w.fail("leak: pod %s outlived %s", p.Name, after)
		}
	}
}

func (w *world) checkNothingLeaks() {
	for _, head := range w.store.All() {
		if head.Live && (head.Stream.Kind == events.KindWorkflow || head.Stream.Kind == events.KindCron) {
			w.fail("leak: %s is still live", head.Stream.Name)
		}
		w.checkNoPodsOf(pod.Owner{UID: head.Stream.UID}, func(*simulatedPod) bool { return true }, "its workflow")
	}
	if w.now.Before(w.database.jumpedBackFrom) {
		w.now = w.database.jumpedBackFrom // The sweep counts from a workflow's end, which may have been then.
	}
	for range 2 {
		w.now = w.now.Add(5 * time.Minute)
		for _, p := range w.processes {
			if p.dead {
				p.start()
			}
			// Its lease has lapsed meanwhile, so the first to poll takes every shard.
			if err := errors.Join(p.controller.Poll(ctx), p.controller.Sweep(ctx)); err != nil {
				w.fail("the sweep failed: %v", err)
			}
		}
		w.stepWhile("sweeping", func() bool { return len(w.users) > 0 || w.anythingOwed() })
	}
	if c := w.cluster; len(c.pods)+len(c.budgets)+len(c.objects) > 0 {
		for _, p := range c.pods {
			w.fail("leak: pod %s is left: %+v", p.Name, pod.Observe(p.Pod))
		}
		w.fail("leak: %d budgets and %d other objects are left", len(c.budgets), len(c.objects))
	}
	w.checkArtifactsDeleted()
	w.checkKeys()
}

// Promise 5: history is the truth.
func (w *world) checkHistories() {
	for _, head := range w.store.All() {
		history := w.history(head.Stream.UID)
		stored, rebuilt := w.store.Listing(head.Stream.UID), rebuild.Listing(head.Stream, history)
		stored.Checkpoint, rebuilt.Checkpoint, rebuilt.Labels = nil, nil, spec.Union(rebuilt.Labels)
		if !reflect.DeepEqual(stored, rebuilt) {
			w.fail("history is the truth: the listing of %s is\n%s, and rebuilt it is\n%s", head.Stream.Name, stored.Status, rebuilt.Status)
		}
		switch head.Stream.Kind {
		case events.KindCron:
			w.checkTicks(history)
			w.checkLateTicks(history)
			w.checkWaits(history)
		case events.KindBinding:
			w.checkSequels(head.Stream, history)
		case events.KindWorkflow:
			w.checkBackoffs(history)
			w.checkModes(history)
			w.checkLateRun(history)
		}
	}
}

// checkBackoffs sees that no restart has reset or skipped one.
func (w *world) checkBackoffs(history []events.Record) {
	dueAt, scheduledAt := map[string]time.Time{}, map[string]time.Time{}
	for _, record := range history {
		switch e := record.Event.(type) {
		case events.RetryScheduled:
			if !dueAt[e.Node].IsZero() {
				w.fail("the backoff of %s was scheduled again", e.Node)
			}
			dueAt[e.Node], scheduledAt[e.Node] = e.DueAt, record.Time
		case events.BackoffElapsed:
			if record.Time.Before(dueAt[e.Node]) || w.calm && record.Time.Sub(dueAt[e.Node]) > time.Second {
				w.fail("the backoff of %s ended at %s, not %s", e.Node, record.Time, dueAt[e.Node])
			}
			delete(dueAt, e.Node)
		case events.NodeStarted:
			if e.Hook == "" && !dueAt[e.Parent].IsZero() {
				w.fail("%s started during a backoff", e.Node)
			}
		case events.ClockWentBack:
			for node, scheduled := range scheduledAt {
				if !dueAt[node].IsZero() && scheduled.After(record.Time) {
					dueAt[node], scheduledAt[node] = record.Time.Add(dueAt[node].Sub(scheduled)), record.Time
				}
			}
		case events.WorkflowRetried:
			clear(dueAt)
		case events.TTLExpired:
			if w.calm && record.Time.Sub(e.DueAt) > time.Second {
				w.fail("a TTL was %s late", record.Time.Sub(e.DueAt))
			}
		}
	}
}

func isDaemon(state *workflow.State, n *workflow.Node) bool {
	routine, err := state.Program.Routine(n.Origin, n.Template)
	return err == nil && routine.IsDaemon()
}

// checkArtifactsDeleted runs once every workflow is deleted, so that every strategy has had its turn.
func (w *world) checkArtifactsDeleted() {
	for _, head := range w.store.All() {
		state := w.ledger.workflows[head.Stream.UID]
		if state == nil || state.CollectionProblem != "" {
			continue
		}
		for _, n := range state.Nodes {
			for _, artifact := range n.Outputs.Artifacts {
				if n.Pod != nil && artifact.GC != "" && !slices.Contains(n.DeletedArtifacts, artifact.Name) {
					w.fail("leak: artifact %s of %s was not deleted", artifact.Name, n.Name)
				}
			}
		}
	}
}
