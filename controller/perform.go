package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

func (c *Controller) perform(ctx context.Context, action workflow.Action) (workflow.EffectDone, error) {
	switch e := action.(type) {
	case workflow.CreatePod:
		created, err := c.Cluster.CreatePod(ctx, e.Pod)
		if err != nil {
			return workflow.EffectDone{}, err
		}
		return workflow.EffectDone{Result: workflow.PodSeen{Observation: pod.Observe(created)}}, nil
	case workflow.StopPod:
		grace, err := c.stopPod(ctx, e)
		return workflow.EffectDone{Result: workflow.PodSignalled{Pod: e.Pod.Name, Grace: grace}}, err
	case workflow.DeletePod:
		return workflow.EffectDone{Fact: events.PodDeleted{Pod: e.Pod.Name}}, c.deletePod(ctx, e)
	case workflow.SaveLog:
		saved, err := c.saveLog(ctx, e)
		return workflow.EffectDone{Fact: saved}, err
	case workflow.CheckPods:
		found, err := c.checkPods(ctx, e)
		return workflow.EffectDone{Result: workflow.PodsChecked{Check: e, Found: found}}, err
	case workflow.ApplyBudget:
		return workflow.EffectDone{Result: workflow.BudgetApplied{MinAvailable: e.Budget.Spec.MinAvailable.IntValue()}}, c.Cluster.ApplyBudget(ctx, e.Budget)
	case workflow.DeleteBudget:
		return workflow.EffectDone{Fact: events.PDBDeleted{}}, c.Cluster.DeleteBudget(ctx, e.Budget)
	case workflow.RemoveObjects:
		return workflow.EffectDone{Fact: events.ObjectsRemoved{}}, c.removeObjects(ctx, e.Owner)
	case workflow.CreateObject:
		uid, err := c.Cluster.CreateObject(ctx, e.Object)
		return workflow.EffectDone{Fact: events.ObjectCreated{Kind: string(e.Kind), Name: e.Object.GetName(), UID: uid}}, err
	case workflow.DeleteObject:
		return workflow.EffectDone{Fact: events.ObjectDeleted{Kind: string(e.Object.Kind), Name: e.Object.Name}}, c.Cluster.DeleteObject(ctx, e.Object)
	case workflow.ReadRepository:
		read, err := c.readRepository(ctx, e)
		return workflow.EffectDone{Fact: read}, err
	case workflow.ReadCache:
		entry, err := c.readCache(ctx, e.Namespace, e.Key)
		return workflow.EffectDone{Result: workflow.CacheFound{Request: e, Entry: entry}}, err
	case workflow.ReadConfigMap:
		found, err := c.Cluster.ConfigMap(ctx, e.Namespace, e.Question.Name)
		return workflow.EffectDone{Fact: e.Answer(found)}, err
	case workflow.ReadTemplate:
		pinned, err := c.findTemplate(ctx, e.Namespace, e.Origin)
		return workflow.EffectDone{Fact: events.TemplateRead{Origin: e.Origin, Pinned: pinned}}, err
	case workflow.ReadEntrypoint:
		read, err := c.readEntrypoint(ctx, e)
		return workflow.EffectDone{Result: workflow.ImageRead{Read: read}}, err
	}
	return workflow.EffectDone{}, fmt.Errorf("no way to do %T", action)
}

func (c *Controller) readEntrypoint(ctx context.Context, e workflow.ReadEntrypoint) (events.EntrypointRead, error) {
	found, err := c.Cluster.Entrypoint(ctx, e.Query)
	isShuttingDown := errors.Is(ctx.Err(), context.Canceled)
	if err != nil && e.Optional && !isShuttingDown {
		return events.EntrypointRead{Image: e.Query.Image, Problem: errorText(err)}, nil
	}
	return events.EntrypointRead{Image: e.Query.Image, Entrypoint: found.Entrypoint, Cmd: found.Cmd, User: found.User}, err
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
		c.logs.notice(each)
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
