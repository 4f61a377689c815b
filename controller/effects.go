package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wakeline/wakeline/domain/workflow"
)

// ConfirmedFor is how long after a commit or a renewal of the lease a pod may be created without asking the store
// again. A step can run twice only if another controller creates, records and removes its pod within this time.
const ConfirmedFor = time.Second

// preparedAhead is how many of a namespace's waiting tasks may hold their pods. The others hold only their names.
const preparedAhead = 256

var errSuperseded = errors.New("the workflow has moved on")

// dispatch needs the stream's turn. The effect itself runs without it.
func (c *Controller) dispatch(s *stream, task workflow.Task, confirmedAt time.Time) {
	place := Place{Lane: laneOf(task.Kind), Namespace: s.namespace, Fresh: !s.workflow.HasHadPod()}
	var effect workflow.Effect
	var err error
	if c.Executor.Waiting(place.Lane, place.Namespace) < preparedAhead {
		effect, err = c.prepare(s, task, confirmedAt)
	}
	withdrawn := &atomic.Bool{}
	if task.Kind == workflow.TaskCreatePod {
		if s.creates == nil {
			s.creates = map[workflow.Task]*atomic.Bool{}
		}
		s.creates[task] = withdrawn
	}
	c.acquire(s.identity())
	act := func(ctx context.Context) {
		defer c.release(s)
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if err == nil && (!c.stillWanted(ctx, s, task, confirmedAt) || withdrawn.Load()) {
			err = errSuperseded
		}
		var done workflow.TaskDone
		if began := c.Store.Now(); err == nil {
			done, err = c.perform(ctx, effect)
			c.Meter.Performed(task.Kind, c.Store.Now().Sub(began), err)
		}
		c.report(s, task, done, err)
	}
	c.Executor.Go(place, func(ctx context.Context) {
		if effect == nil && err == nil {
			effect, err = c.prepareLate(ctx, s, task)
		}
		// Only the effect shows that a pod needs its image looked up first.
		if _, looksUp := effect.(workflow.ReadEntrypoint); looksUp {
			c.Executor.Go(Place{Lane: LaneImages, Namespace: place.Namespace, Fresh: place.Fresh}, act)
			return
		}
		act(ctx)
	})
}

func (c *Controller) prepare(s *stream, task workflow.Task, now time.Time) (workflow.Effect, error) {
	effect, err := s.workflow.Prepare(task, c.Pods, now)
	if err != nil {
		return nil, &Refusal{Err: err, Final: true}
	}
	return effect, nil
}

func (c *Controller) prepareLate(ctx context.Context, s *stream, task workflow.Task) (effect workflow.Effect, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = errSuperseded
	_ = c.takeTurn(ctx, s, func() error { // Only a panic can fail it, and that is recorded.
		if now := c.Store.Now(); s.workflow != nil && s.workflow.Owes(task, now) {
			effect, err = c.prepare(s, task, now)
		}
		return nil
	})
	return effect, err
}

// withdrawCreates comes before the commit that records a pod's UID. A create whose outcome was unknown may
// be waiting to be repeated, and would make the pod again if that has gone meanwhile.
func (s *stream) withdrawCreates(now time.Time) {
	for task, withdrawn := range s.creates {
		if !s.workflow.Owes(task, now) {
			withdrawn.Store(true)
			delete(s.creates, task)
		}
	}
}

func laneOf(kind workflow.TaskKind) Lane {
	switch kind {
	case workflow.TaskCreatePod, workflow.TaskStopPod, workflow.TaskCheckPods, workflow.TaskApplyBudget, workflow.TaskCreateObject:
		return LanePods
	case workflow.TaskReadConfigMap, workflow.TaskReadTemplate, workflow.TaskReadRepository, workflow.TaskReadCache:
		return LaneLookups
	}
	return LaneCleanUp
}

// mayUndo are the tasks that must not come late. A deletion is among them since a retry wants the same object again.
var mayUndo = []workflow.TaskKind{
	workflow.TaskCreatePod, workflow.TaskApplyBudget, workflow.TaskDeleteBudget, workflow.TaskCreateObject, workflow.TaskDeleteObject,
	workflow.TaskCollectArtifacts,
}

// stillWanted keeps a write that has waited in line from undoing what has been done meanwhile.
func (c *Controller) stillWanted(ctx context.Context, s *stream, task workflow.Task, confirmedAt time.Time) bool {
	switch {
	case !c.holds(s.uid):
		return false
	case !slices.Contains(mayUndo, task.Kind) || c.Store.Now().Sub(confirmedAt) <= ConfirmedFor:
		return true
	case task.Kind == workflow.TaskCreatePod && c.heldSince(s.uid, confirmedAt):
		return true // This replica's own decisions withdraw it.
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	head, err := c.head(ctx, s.uid)
	return err == nil && s.workflow != nil && s.workflow.Version == head.Version && s.workflow.Owes(task, c.Store.Now())
}

func (c *Controller) report(s *stream, task workflow.Task, done workflow.TaskDone, err error) {
	done.Task = task
	ended := outcome{task: task, input: done, failed: err != nil}
	if errors.Is(err, errSuperseded) {
		ended.input = nil
	} else if err != nil {
		refusal, permanent := errors.AsType[*Refusal](err)
		ended.input = workflow.TaskFailed{Task: task, Error: errorText(err), Permanent: permanent, Final: permanent && refusal.Final}
	}
	c.post(s.identity(), func(mail *mailbox) {
		mail.outcomes, mail.since = append(mail.outcomes, ended), cmp.Or(mail.since, c.Store.Now())
	})
}

// errorText is fit to store, whatever a server has said.
func errorText(err error) string { return strings.ToValidUTF8(err.Error(), "\uFFFD") }
