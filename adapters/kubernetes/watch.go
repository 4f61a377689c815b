package kubernetes

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// selectorOf needs at least one shard.
func (c *Cluster) selectorOf(shards events.Shards) string {
	if shards == events.AllShards {
		return c.ours
	}
	var own []string
	for shard := range shards.All() {
		own = append(own, strconv.Itoa(shard))
	}
	return fmt.Sprintf("%s,%s in (%s)", c.ours, pod.LabelShard, strings.Join(own, ","))
}

func (c *Cluster) newInformer(namespace string, shards events.Shards) (cache.SharedIndexInformer, error) {
	source := cache.NewFilteredListWatchFromClient(c.core.RESTClient(), "pods", namespace, func(options *metav1.ListOptions) {
		options.LabelSelector = c.selectorOf(shards)
	})
	informer := cache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, nil)
	return informer, informer.SetTransform(func(object any) (any, error) {
		if whole, isPod := object.(*corev1.Pod); isPod {
			return trimmed(whole), nil
		}
		return object, nil
	})
}

// trimmed keeps what pod.Observe and the sweep read. Finished pods stay in the cache as long as in the cluster.
func trimmed(whole *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:                  whole.Namespace,
			Name:                       whole.Name,
			UID:                        whole.UID,
			ResourceVersion:            whole.ResourceVersion,
			CreationTimestamp:          whole.CreationTimestamp,
			DeletionTimestamp:          whole.DeletionTimestamp,
			DeletionGracePeriodSeconds: whole.DeletionGracePeriodSeconds,
			Finalizers:                 whole.Finalizers,
			Annotations:                pod.Roles(whole),
			Labels: map[string]string{
				pod.LabelWorkflowUID: whole.Labels[pod.LabelWorkflowUID],
				spec.LabelWorkflow:   whole.Labels[spec.LabelWorkflow],
				spec.LabelCompleted:  whole.Labels[spec.LabelCompleted],
			},
		},
		Spec: corev1.PodSpec{
			NodeName:                      whole.Spec.NodeName,
			RestartPolicy:                 whole.Spec.RestartPolicy,
			Resources:                     whole.Spec.Resources,
			Overhead:                      whole.Spec.Overhead,
			ActiveDeadlineSeconds:         whole.Spec.ActiveDeadlineSeconds,
			TerminationGracePeriodSeconds: whole.Spec.TerminationGracePeriodSeconds,
			InitContainers:                trimmedContainers(whole.Spec.InitContainers),
			Containers:                    trimmedContainers(whole.Spec.Containers),
		},
		Status: whole.Status,
	}
}

func trimmedContainers(whole []corev1.Container) (kept []corev1.Container) {
	for _, container := range whole {
		kept = append(kept, corev1.Container{
			Name: container.Name, Resources: container.Resources, RestartPolicy: container.RestartPolicy,
		})
	}
	return kept
}

// Watch tells listener of its shards' pods until ctx ends. When those change, the old watch goes on until the new
// one has caught up.
func (c *Cluster) Watch(ctx context.Context, listener controller.PodListener) error {
	var informers sync.WaitGroup
	defer informers.Wait()
	stopEarlier := func() {}
	for ctx.Err() == nil {
		shards, changed := listener.Shards()
		watching, stop := context.WithCancel(ctx)
		if shards != 0 {
			if err := c.startWatch(watching, &informers, listener, shards, changed); err != nil {
				stop()
				stopEarlier()
				return err
			}
		}
		stopEarlier()
		stopEarlier = stop
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	stopEarlier()
	return nil
}

// startWatch returns once every namespace's watch has caught up, or the shards have changed again. It does not wait
// for a namespace that it may not read, as one that has been deleted with its Role.
func (c *Cluster) startWatch(
	ctx context.Context,
	running *sync.WaitGroup,
	listener controller.PodListener,
	shards events.Shards,
	changed <-chan struct{},
) error {
	var stores []cache.Store
	var starting sync.WaitGroup
	for _, namespace := range c.namespaces {
		informer, err := c.newInformer(namespace, shards)
		if err != nil {
			return err
		}
		if err := forward(informer, listener); err != nil {
			return err
		}
		awaited, giveUp := context.WithCancel(ctx)
		defer giveUp()
		err = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
			cache.DefaultWatchErrorHandler(ctx, r, err)
			if apierrors.IsForbidden(err) {
				giveUp()
			}
		})
		if err != nil {
			return err
		}
		stores = append(stores, informer.GetStore())
		running.Go(func() { informer.RunWithContext(ctx) })
		starting.Go(func() {
			select {
			case <-informer.HasSyncedChecker().Done():
			case <-changed:
			case <-awaited.Done():
			}
		})
	}
	starting.Wait()
	c.watched.Store(&stores)
	return nil
}

func forward(informer cache.SharedIndexInformer, listener controller.PodListener) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { listener.PodChanged(nil, added.(*corev1.Pod)) },
		UpdateFunc: func(before, after any) { listener.PodChanged(before.(*corev1.Pod), after.(*corev1.Pod)) },
		DeleteFunc: func(last any) {
			if missed, isMissed := last.(cache.DeletedFinalStateUnknown); isMissed {
				last = missed.Obj
			}
			if removed, isPod := last.(*corev1.Pod); isPod {
				listener.PodRemoved(removed)
			}
		},
	})
	return err
}

// Inventory gives the watch's pods, and asks for the budgets.
func (c *Cluster) Inventory(ctx context.Context) (pods []*corev1.Pod, budgets []pod.Ref, err error) {
	if !cache.WaitForCacheSync(ctx.Done(), func() bool { return c.watched.Load() != nil }) {
		return nil, nil, ctx.Err()
	}
	for _, store := range *c.watched.Load() {
		for _, cached := range store.List() {
			pods = append(pods, cached.(*corev1.Pod))
		}
	}
	for _, namespace := range c.namespaces {
		list, err := c.policy.PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{LabelSelector: c.ours})
		if apierrors.IsForbidden(err) && len(c.namespaces) > 1 {
			continue // The others are still swept.
		} else if err != nil {
			return nil, nil, err
		}
		for i := range list.Items {
			budgets = append(budgets, pod.RefOf(&list.Items[i]))
		}
	}
	return pods, budgets, nil
}
