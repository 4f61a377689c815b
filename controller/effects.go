package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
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
	c.Executor.Go(place, func(ctx context.Context) {
		defer c.release(s)
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if effect == nil && err == nil {
			effect, err = c.prepareLate(ctx, s, task)
		}
		if err == nil && (!c.stillWanted(ctx, s, task, confirmedAt) || withdrawn.Load()) {
			err = errSuperseded
		}
		var done workflow.TaskDone
		if began := c.Store.Now(); err == nil {
			done, err = c.perform(ctx, effect)
			c.Meter.Performed(task.Kind, c.Store.Now().Sub(began), err)
		}
		c.report(s, task, done, err)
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

func (c *Controller) perform(ctx context.Context, effect workflow.Effect) (workflow.TaskDone, error) {
	switch e := effect.(type) {
	case workflow.CreatePod:
		created, err := c.Cluster.CreatePod(ctx, e.Pod)
		if err != nil {
			return workflow.TaskDone{}, err
		}
		return workflow.TaskDone{Result: workflow.PodSeen{Observation: pod.Observe(created)}}, nil
	case workflow.StopPod:
		grace, err := c.stopPod(ctx, e)
		return workflow.TaskDone{Result: workflow.PodSignalled{Pod: e.Pod.Name, Grace: grace}}, err
	case workflow.DeletePod:
		return workflow.TaskDone{Fact: events.PodDeleted{Pod: e.Pod.Name}}, c.deletePod(ctx, e)
	case workflow.SaveLog:
		saved, err := c.saveLog(ctx, e)
		return workflow.TaskDone{Fact: saved}, err
	case workflow.CheckPods:
		found, err := c.checkPods(ctx, e)
		return workflow.TaskDone{Result: workflow.PodsChecked{Check: e, Found: found}}, err
	case workflow.ApplyBudget:
		return workflow.TaskDone{Result: workflow.BudgetApplied{MinAvailable: e.Budget.Spec.MinAvailable.IntValue()}}, c.Cluster.ApplyBudget(ctx, e.Budget)
	case workflow.DeleteBudget:
		return workflow.TaskDone{Fact: events.PDBDeleted{}}, c.Cluster.DeleteBudget(ctx, e.Budget)
	case workflow.RemoveObjects:
		return workflow.TaskDone{Fact: events.ObjectsRemoved{}}, c.removeObjects(ctx, e.Owner)
	case workflow.CreateObject:
		uid, err := c.Cluster.CreateObject(ctx, e.Object)
		return workflow.TaskDone{Fact: events.ObjectCreated{Kind: string(e.Kind), Name: e.Object.GetName(), UID: uid}}, err
	case workflow.DeleteObject:
		return workflow.TaskDone{Fact: events.ObjectDeleted{Kind: string(e.Object.Kind), Name: e.Object.Name}}, c.Cluster.DeleteObject(ctx, e.Object)
	case workflow.ReadRepository:
		read, err := c.readRepository(ctx, e)
		return workflow.TaskDone{Fact: read}, err
	case workflow.ReadCache:
		entry, err := c.readCache(ctx, e.Namespace, e.Key)
		return workflow.TaskDone{Result: workflow.CacheFound{Request: e, Entry: entry}}, err
	case workflow.ReadConfigMap:
		found, err := c.Cluster.ConfigMap(ctx, e.Namespace, e.Question.Name)
		return workflow.TaskDone{Fact: e.Answer(found)}, err
	case workflow.ReadTemplate:
		pinned, err := c.findTemplate(ctx, e.Namespace, e.Origin)
		return workflow.TaskDone{Fact: events.TemplateRead{Origin: e.Origin, Pinned: pinned}}, err
	case workflow.ReadEntrypoint:
		found, err := c.Cluster.Entrypoint(ctx, e.Query)
		return workflow.TaskDone{Fact: events.EntrypointRead{Image: e.Query.Image, Entrypoint: found.Entrypoint, Cmd: found.Cmd}}, err
	}
	return workflow.TaskDone{}, fmt.Errorf("no way to do %T", effect)
}

// findPod gives nil if the cluster has no pod that ref matches.
func (c *Controller) findPod(ctx context.Context, ref pod.Ref) (*corev1.Pod, error) {
	found, err := c.Cluster.FindPods(ctx, ref.Owner, []string{ref.Name})
	for _, candidate := range found {
		if candidate.Name == ref.Name && ref.Matches(candidate) {
			return candidate, err
		}
	}
	return nil, err
}

func (c *Controller) stopPod(ctx context.Context, stop workflow.StopPod) (grace time.Duration, err error) {
	found, err := c.findPod(ctx, stop.Pod)
	if found == nil {
		return 0, err
	}
	if stop.Delete {
		return pod.GracePeriod(found), c.Cluster.DeletePod(ctx, pod.RefOf(found), false)
	}
	return pod.GracePeriod(found), c.Cluster.StopPod(ctx, pod.RefOf(found))
}

// deletePod looks a pod up first only if its UID was never recorded.
func (c *Controller) deletePod(ctx context.Context, deletion workflow.DeletePod) error {
	if deletion.Pod.UID == "" {
		found, err := c.findPod(ctx, deletion.Pod)
		if found == nil {
			return err
		}
		deletion.Pod = pod.RefOf(found)
	}
	return c.Cluster.DeletePod(ctx, deletion.Pod, deletion.Force)
}

func (c *Controller) checkPods(ctx context.Context, check workflow.CheckPods) (map[string]pod.Observation, error) {
	names := make([]string, len(check.Pods))
	for i, ref := range check.Pods {
		names[i] = ref.Name
	}
	pods, err := c.Cluster.FindPods(ctx, check.Owner, names)
	found := make(map[string]pod.Observation, len(pods))
	for _, each := range pods {
		found[each.Name] = pod.Observe(each)
	}
	return found, err
}

func (c *Controller) removeObjects(ctx context.Context, owner pod.Owner) error {
	pods, _, err := c.Cluster.Inventory(ctx)
	for _, each := range pods {
		if err == nil && owner.Owns(each) {
			err = c.Cluster.DeletePod(ctx, pod.RefOf(each), false)
		}
	}
	objects, listErr := c.Cluster.Objects(ctx)
	for _, object := range objects {
		if object.Owner.UID == owner.UID {
			err = errors.Join(err, c.Cluster.DeleteObject(ctx, object))
		}
	}
	return errors.Join(err, listErr, c.Cluster.DeleteBudget(ctx, pod.Ref{Owner: owner, Name: owner.Name}))
}
