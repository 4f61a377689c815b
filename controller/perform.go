package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// performer does a workflow's actions. It leaves the cluster's errors as they are, since the history shows them.
type performer struct {
	cluster      Cluster
	catalog      *Catalog
	repositories *Repositories
	caches       *Caches
	logs         *logKeeper
	// ownNamespace is Wakeline's, whose plugins every workflow has.
	ownNamespace string
}

func (p *performer) perform(ctx context.Context, action workflow.Action) (workflow.EffectDone, error) {
	switch e := action.(type) {
	case workflow.CreatePod:
		created, err := p.cluster.CreatePod(ctx, e.Pod)
		if err != nil {
			return workflow.EffectDone{}, err
		}
		return workflow.EffectDone{Result: workflow.PodSeen{Observation: pod.Observe(created)}}, nil
	case workflow.AwaitWorker:
		return workflow.EffectDone{Result: e.Request}, nil
	case workflow.StopPod:
		grace, err := p.stopPod(ctx, e)
		return workflow.EffectDone{Result: workflow.PodSignalled{Pod: e.Pod.Name, Grace: grace}}, err
	case workflow.LabelPod:
		return workflow.EffectDone{Fact: events.PodLabelled{Pod: e.Pod.Name}}, p.cluster.LabelPod(ctx, e.Pod)
	case workflow.DeletePod:
		return workflow.EffectDone{Fact: events.PodDeleted{Pod: e.Pod.Name}}, p.deletePod(ctx, e)
	case workflow.SaveLog:
		saved, err := p.logs.complete(ctx, e)
		return workflow.EffectDone{Fact: saved}, err
	case workflow.CheckPods:
		found, err := p.checkPods(ctx, e)
		return workflow.EffectDone{Result: workflow.PodsChecked{Check: e, Found: found}}, err
	case workflow.ApplyBudget:
		applied := workflow.BudgetApplied{MinAvailable: e.Budget.Spec.MinAvailable.IntValue()}
		return workflow.EffectDone{Result: applied}, p.cluster.ApplyBudget(ctx, e.Budget)
	case workflow.DeleteBudget:
		return workflow.EffectDone{Fact: events.PDBDeleted{}}, p.cluster.DeleteBudget(ctx, e.Budget)
	case workflow.RemoveObjects:
		return workflow.EffectDone{Fact: events.ObjectsRemoved{}}, p.removeObjects(ctx, e.Owner)
	case workflow.CreateObject:
		uid, err := p.cluster.CreateObject(ctx, e.Object)
		created := events.ObjectCreated{Kind: string(e.Kind), Name: e.Object.GetName(), UID: uid}
		return workflow.EffectDone{Fact: created}, err
	case workflow.DeleteObject:
		deleted := events.ObjectDeleted{Kind: string(e.Object.Kind), Name: e.Object.Name}
		return workflow.EffectDone{Fact: deleted}, p.cluster.DeleteObject(ctx, e.Object)
	case workflow.ReadRepository:
		read, err := p.repositories.read(ctx, e)
		return workflow.EffectDone{Fact: read}, err
	case workflow.ReadPlugins:
		read, err := readPlugins(ctx, p.cluster, p.ownNamespace, e)
		return workflow.EffectDone{Fact: read}, err
	case workflow.ReadCache:
		entry, err := p.caches.read(ctx, e.Namespace, e.Key)
		return workflow.EffectDone{Result: workflow.CacheFound{Request: e, Entry: entry}}, err
	case workflow.ReadConfigMap:
		found, err := p.cluster.ConfigMap(ctx, e.Namespace, e.Question.Name)
		return workflow.EffectDone{Fact: e.Answer(found)}, err
	case workflow.ReadTemplate:
		pinned, err := p.catalog.findTemplate(ctx, e.Namespace, e.Origin)
		return workflow.EffectDone{Fact: events.TemplateRead{Origin: e.Origin, Pinned: pinned}}, err
	case workflow.ReadEntrypoint:
		read, err := p.readEntrypoint(ctx, e)
		return workflow.EffectDone{Result: workflow.ImageRead{Read: read}}, err
	}
	return workflow.EffectDone{}, fmt.Errorf("no way to do %T", action)
}

func (p *performer) readEntrypoint(ctx context.Context, e workflow.ReadEntrypoint) (events.EntrypointRead, error) {
	found, err := p.cluster.Entrypoint(ctx, e.Query)
	isShuttingDown := errors.Is(ctx.Err(), context.Canceled)
	if err != nil && e.Optional && !isShuttingDown && !errors.Is(err, ErrNoRight) {
		return events.EntrypointRead{Image: e.Query.Image, Problem: errorText(err)}, nil
	}
	return events.EntrypointRead{Image: e.Query.Image, Entrypoint: found.Entrypoint, Cmd: found.Cmd, User: found.User}, err
}

func (p *performer) stopPod(ctx context.Context, stop workflow.StopPod) (grace time.Duration, err error) {
	found, err := findPod(ctx, p.cluster, stop.Pod)
	if found == nil {
		return 0, err
	}
	if stop.Delete || (stop.DeleteUnstarted && !pod.Observe(found).Started) {
		return pod.GracePeriod(found), p.cluster.DeletePod(ctx, pod.RefOf(found), false)
	}
	return pod.GracePeriod(found), p.cluster.StopPod(ctx, pod.RefOf(found))
}

// deletePod looks a pod up first only if its UID was never recorded.
func (p *performer) deletePod(ctx context.Context, deletion workflow.DeletePod) error {
	if deletion.Pod.UID == "" {
		found, err := findPod(ctx, p.cluster, deletion.Pod)
		if found == nil {
			return err
		}
		deletion.Pod = pod.RefOf(found)
	}
	return p.cluster.DeletePod(ctx, deletion.Pod, deletion.Force)
}

func (p *performer) checkPods(ctx context.Context, check workflow.CheckPods) (map[string]pod.Observation, error) {
	names := make([]string, len(check.Pods))
	for i, ref := range check.Pods {
		names[i] = ref.Name
	}
	pods, err := p.cluster.FindPods(ctx, check.Owner, names)
	found := make(map[string]pod.Observation, len(pods))
	for _, each := range pods {
		if _, isWorker := pod.PoolOf(each); isWorker {
			continue
		}
		p.logs.notice(each)
		found[each.Name] = pod.Observe(each)
	}
	return found, err
}

func (p *performer) removeObjects(ctx context.Context, owner pod.Owner) error {
	pods, _, err := p.cluster.Inventory(ctx)
	for _, each := range pods {
		if err == nil && owner.Owns(each) {
			err = p.cluster.DeletePod(ctx, pod.RefOf(each), false)
		}
	}
	objects, listErr := p.cluster.Objects(ctx)
	for _, object := range objects {
		if object.Owner.UID == owner.UID {
			err = errors.Join(err, p.cluster.DeleteObject(ctx, object))
		}
	}
	return errors.Join(err, listErr, p.cluster.DeleteBudget(ctx, pod.Ref{Owner: owner, Name: owner.Name}))
}
