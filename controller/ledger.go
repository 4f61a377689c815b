package controller

import (
	"maps"
	"time"

	"github.com/wakeline/wakeline/domain/moment"
	"github.com/wakeline/wakeline/domain/workflow"
)

const (
	// window bounds the tasks of one kind that a workflow has under way or backing off, so that a large
	// fan-out neither fills memory with pods nor starves the other workflows.
	window = 64

	firstRetry   = 250 * time.Millisecond
	longestRetry = 10 * time.Second
)

// outcome is how a task ended.
type outcome struct {
	task workflow.Task
	// input is nil if the task was dropped before it began.
	input  workflow.Input
	failed bool
}

// effectLedger knows which of a workflow's tasks are under way, and which wait to be tried again.
type effectLedger struct {
	// running holds each task under its subject.
	running map[workflow.Task]workflow.Task
	backoff map[workflow.Task]backoff
}

type backoff struct {
	wait  time.Duration
	until time.Time
}

// after is the ledger as it will be once the outcomes are committed.
func (l effectLedger) after(outcomes []outcome, now time.Time) effectLedger {
	next := effectLedger{running: maps.Clone(l.running), backoff: maps.Clone(l.backoff)}
	for _, ended := range outcomes {
		delete(next.running, ended.task.Subject())
		if !ended.failed {
			delete(next.backoff, ended.task)
			continue
		}
		if next.backoff == nil {
			next.backoff = map[workflow.Task]backoff{}
		}
		wait := min(longestRetry, max(firstRetry, 2*next.backoff[ended.task].wait))
		next.backoff[ended.task] = backoff{wait, now.Add(wait)}
	}
	return next
}

// choose marks and returns the owed tasks that should start now.
func (l *effectLedger) choose(state *workflow.State, now time.Time) (tasks []workflow.Task) {
	maps.DeleteFunc(l.backoff, func(task workflow.Task, _ backoff) bool { return !state.Owes(task, now) })
	underWay := map[workflow.TaskKind]int{}
	for _, task := range l.running {
		underWay[task.Kind]++
	}
	for _, task := range state.Owed(now, window) {
		if _, busy := l.running[task.Subject()]; busy || l.backoff[task].until.After(now) || underWay[task.Kind] >= window {
			continue
		}
		if l.running == nil {
			l.running = map[workflow.Task]workflow.Task{}
		}
		l.running[task.Subject()] = task
		underWay[task.Kind]++
		tasks = append(tasks, task)
	}
	return tasks
}

func (l effectLedger) nextRetry(now time.Time) (next time.Time) {
	for _, waiting := range l.backoff {
		if waiting.until.After(now) {
			next = moment.Earliest(next, waiting.until)
		}
	}
	return next
}

func (l effectLedger) isBackingOff() bool { return len(l.backoff) > 0 }
