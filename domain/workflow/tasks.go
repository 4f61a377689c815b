package workflow

import (
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/events"
)

// TaskKind is a kind of thing that a workflow can be owed. The names are stored in EffectFailed.
type TaskKind string

// The kinds of task.
const (
	TaskCreatePod     TaskKind = "CreatePod"
	TaskStopPod       TaskKind = "StopPod"
	TaskDeletePod     TaskKind = "DeletePod"
	TaskCheckPods     TaskKind = "CheckPods"
	TaskApplyBudget   TaskKind = "ApplyPDB"
	TaskDeleteBudget  TaskKind = "DeletePDB"
	TaskReadConfigMap TaskKind = "ReadConfigMap"
	TaskReadTemplate  TaskKind = "ReadTemplate"
	TaskRemoveObjects TaskKind = "RemoveObjects"

	TaskSaveLog          TaskKind = "SaveLog"
	TaskReadRepository   TaskKind = "ReadRepository"
	TaskReadCache        TaskKind = "ReadCache"
	TaskCreateObject     TaskKind = "CreateObject"
	TaskDeleteObject     TaskKind = "DeleteObject"
	TaskCollectArtifacts TaskKind = "CollectArtifacts"
)

// Task is one thing that is owed. There is no outbox: it is what the state wants, less what the
// history says was done.
type Task struct {
	Kind   TaskKind
	Target string
}

// Subject is the same for tasks that touch the same object, which must not run at once.
func (t Task) Subject() Task {
	switch t.Kind {
	case TaskStopPod, TaskDeletePod, TaskCollectArtifacts:
		t.Kind = TaskCreatePod
	case TaskDeleteObject:
		t.Kind = TaskCreateObject
	case TaskDeleteBudget:
		t.Kind = TaskApplyBudget
	}
	return t
}

// haltedRetry is how often a halted stream is looked at.
const haltedRetry = 5 * time.Minute

// Owed lists the tasks that are due, at most limit of each kind.
func (s *State) Owed(now time.Time, limit int) []Task {
	tasks := []Task{{Kind: TaskRemoveObjects}, {Kind: TaskApplyBudget}, {Kind: TaskDeleteBudget}, {Kind: TaskCheckPods}}
	for _, o := range s.objects {
		tasks = append(tasks, Task{TaskCreateObject, o.target()}, Task{TaskDeleteObject, o.target()})
	}
	if s.Collecting() {
		tasks = append(tasks, Task{TaskCollectArtifacts, s.collection.running.Pod})
	}
	tasks = slices.DeleteFunc(tasks, func(task Task) bool { return !s.Owes(task, now) })
	take := func(task Task, taken *int) bool {
		if *taken++; *taken > limit || !s.Owes(task, now) {
			return false
		}
		tasks = append(tasks, task)
		return true
	}
	taken := 0
	for task := range s.lookups.open.all() {
		if !take(task, &taken) {
			break
		}
	}
	for _, kind := range []TaskKind{TaskStopPod, TaskCreatePod, TaskSaveLog, TaskDeletePod} {
		taken = 0
		for p := range s.podsFor(kind).all() {
			if kind == TaskDeletePod && s.toSave.has(p) && taken < limit {
				taken++ // Its log goes first, and holds up no other pod.
			} else if !take(Task{kind, p.Name}, &taken) {
				break
			}
		}
	}
	return tasks
}

func (s *State) podsFor(kind TaskKind) *queue[*Pod] {
	switch kind {
	case TaskStopPod:
		return &s.toStop
	case TaskSaveLog:
		return &s.toSave
	case TaskDeletePod:
		return &s.toDelete
	}
	return &s.toCreate
}

// Owes reports whether a task is due.
func (s *State) Owes(task Task, now time.Time) bool {
	if s.Halted != "" {
		return task.Kind == TaskRemoveObjects && s.halt.abandoned && !s.halt.cleanedUp
	}
	switch p := s.pods[task.Target]; task.Kind {
	case TaskCreatePod:
		return s.toCreate.has(p) && !s.awaitsBudget() && s.awaitedObject() == nil && !s.windsDown(p.node) &&
			!moment.Reached(moment.Earliest(p.node.timer(), s.deadlineOver(p.node)), now)
	case TaskStopPod:
		return s.toStop.has(p)
	case TaskDeletePod:
		return s.toDelete.has(p) && !p.deleteAt.After(now) && !s.toSave.has(p)
	case TaskSaveLog:
		return s.toSave.has(p) && !p.saveAt.After(now)
	case TaskCheckPods:
		return s.suspects.len() > 0 || moment.Reached(s.nextCheck(), now)
	case TaskApplyBudget:
		return s.wantsBudget() && s.budget.stale
	case TaskDeleteBudget:
		return s.budget.translated && !s.wantsBudget()
	case TaskCreateObject:
		return s.owesCreation(s.object(task.Target))
	case TaskDeleteObject:
		return s.owesDeletion(s.object(task.Target))
	case TaskCollectArtifacts:
		return s.Collecting() && s.collection.running.Pod == task.Target && !s.collection.nextLook().After(now)
	}
	return s.lookups.open.has(task)
}

// NextWake is when Decide must be called again even if nothing is heard. It is the zero time only if
// the workflow has finished and nothing is, or will be, owed.
func (s *State) NextWake(now time.Time) time.Time {
	var wake time.Time
	if s.Live {
		wake = s.ExpiresAt
	}
	// The outcome of a task prompts a look. This is for when it is lost with its process.
	if len(s.Owed(now, 1)) > 0 || (!s.Finished() && s.Halted == "") {
		wake = moment.Earliest(wake, now.Add(Beat))
	}
	if s.Halted != "" {
		if !s.halt.abandoned {
			wake = moment.Earliest(wake, now.Add(haltedRetry))
		}
		return wake
	}
	if s.toDelete.len() > 0 && s.toDelete.first().deleteAt.After(now) {
		wake = moment.Earliest(wake, s.toDelete.first().deleteAt)
	}
	if s.toSave.len() > 0 && s.toSave.first().saveAt.After(now) {
		wake = moment.Earliest(wake, s.toSave.first().saveAt)
	}
	if next := s.collection.nextLook(); next.After(now) {
		wake = moment.Earliest(wake, next)
	}
	if s.Finished() {
		return wake
	}
	if s.HasUnsettledClaims() || s.mayMove() && (s.agenda.len() > 0 || s.canFeedStarved()) {
		return now
	}
	if !s.windingDown() && s.deadline.After(now) {
		wake = moment.Earliest(wake, s.deadline)
	}
	if s.nextCheck().After(now) {
		wake = moment.Earliest(wake, s.nextCheck())
	}
	return moment.Earliest(wake, s.timers.next(), s.hookPoll.at)
}

// TaskDone says that a task was done, and what came of it.
type TaskDone struct {
	Task Task
	// Result is what was learnt, for Decide to weigh. Fact is instead an event to record as it is.
	Result Input
	Fact   events.Event
}

func (i TaskDone) decide(d *decision) {
	if _, hadFailed := d.failures[i.Task]; hadFailed {
		d.Emit(events.EffectRecovered{Effect: string(i.Task.Kind), Target: i.Task.Target})
	}
	if i.Result != nil {
		i.Result.decide(d)
	} else if d.Owes(i.Task, d.now) {
		d.Emit(i.Fact)
	}
}

// TaskFailed says that a task could not be done. It stays owed, unless the failure is permanent and
// the workflow can take it as an answer.
type TaskFailed struct {
	Task  Task
	Error string
	// Permanent says that trying again will not help. Final says that another attempt of the node will not either.
	Permanent, Final bool
}

func (i TaskFailed) decide(d *decision) {
	switch kind := i.Task.Kind; {
	case !d.Owes(i.Task, d.now):
	case i.Permanent && kind == TaskCreatePod:
		d.podRefused(d.pods[i.Task.Target].node, i.Error, i.Final)
	case i.Permanent && kind == TaskReadConfigMap:
		d.Emit(events.ConfigMapRead{ConfigMapQuestion: d.lookups.questions[i.Task].configMap, Problem: i.Error})
	case i.Permanent && kind == TaskReadRepository:
		d.Emit(events.RepositoryRead{Problem: i.Error})
	case i.Permanent && kind == TaskCreateObject:
		d.abort("%s: %s", i.Task.Target, i.Error)
	case i.Permanent && kind == TaskCollectArtifacts:
		d.collectorFailed(i.Error)
	case i.Permanent && kind == TaskApplyBudget && !d.budget.created && !d.windDown.final:
		d.abort("podDisruptionBudget: %s", i.Error)
	case !sameTrouble(d.failures[i.Task].message, i.Error):
		d.Emit(events.EffectFailed{Effect: string(kind), Target: i.Task.Target, Error: i.Error})
	}
}
