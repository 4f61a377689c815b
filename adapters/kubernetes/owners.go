package kubernetes

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
)

const (
	// ownerLifetime is far less than the 5 s for which a deleted namespace is left standing. So no pod names an earlier
	// namespace of the same name, for which the garbage collector would delete it.
	ownerLifetime = time.Second
	// noOwnerLifetime is how often a missing right is tried again, and logged.
	noOwnerLifetime = time.Minute
)

// podOwners makes each pod's namespace its controller, since kubectl drain refuses a pod that has none.
// No other object costs no write and is sure to outlive the pod.
type podOwners struct {
	namespaces  coreclient.NamespaceInterface
	reads       singleflight.Group
	byNamespace *cache.Expiring
}

func newPodOwners(namespaces coreclient.NamespaceInterface) *podOwners {
	return &podOwners{namespaces: namespaces, byNamespace: cache.NewExpiring()}
}

func (o *podOwners) of(ctx context.Context, p *corev1.Pod) ([]metav1.OwnerReference, error) {
	// Volcano puts all the pods of one controller in one group, with the first one's queue and priority.
	if p.Spec.SchedulerName == "volcano" {
		return nil, nil
	}
	owners, err, _ := o.reads.Do(p.Namespace, func() (any, error) {
		if known, found := o.byNamespace.Get(p.Namespace); found {
			return known, nil
		}
		return o.read(ctx, p.Namespace)
	})
	return owners.([]metav1.OwnerReference), err
}

// forget is for when all rights in a namespace are gone, so that its pods have their owner as soon as they are back.
func (o *podOwners) forget(namespace string) { o.byNamespace.Delete(namespace) }

func (o *podOwners) read(ctx context.Context, name string) (owners []metav1.OwnerReference, err error) {
	asked := time.Now()
	namespace, err := o.namespaces.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		klog.ErrorS(err, "pods are created with no owner, so kubectl drain needs --force", "namespace", name)
		o.byNamespace.Set(name, owners, noOwnerLifetime)
		return nil, nil
	case apierrors.IsNotFound(err):
		return nil, nil // The pod's create says so.
	case err != nil:
		return nil, fmt.Errorf("get the pod's namespace: %w", err)
	}
	// blockOwnerDeletion stays unset: some clusters allow it only to those who may change the owner.
	owners = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Namespace", Name: name, UID: namespace.UID, Controller: new(true)},
	}
	o.byNamespace.Set(name, owners, ownerLifetime-time.Since(asked))
	return owners, nil
}
