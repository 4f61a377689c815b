package kubernetes

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/wakeline/wakeline/domain/pod"
)

// objects is what the clients of claims and of ConfigMaps have in common.
type objects[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// CreateObject gives the UID of the claim or the anchor that exists afterwards.
func (c *Cluster) CreateObject(ctx context.Context, wanted metav1.Object) (uid string, err error) {
	switch wanted := wanted.(type) {
	case *corev1.PersistentVolumeClaim:
		return createObject(ctx, c.core.PersistentVolumeClaims(wanted.Namespace), pod.KindClaim, wanted)
	case *corev1.ConfigMap:
		return createObject(ctx, c.core.ConfigMaps(wanted.Namespace), pod.KindAnchor, wanted)
	}
	return "", fmt.Errorf("a %T is neither a claim nor an anchor", wanted)
}

func createObject[T metav1.Object](ctx context.Context, client objects[T], kind pod.ObjectKind, wanted T) (string, error) {
	created, err := client.Create(ctx, wanted, metav1.CreateOptions{})
	if err == nil {
		return string(created.GetUID()), nil
	}
	// As with a pod, a repeated create can be refused by the quota that its first try has filled.
	if lacksRight(err) || (!apierrors.IsAlreadyExists(err) && !apierrors.IsForbidden(err)) {
		return "", classify(err)
	}
	switch existing, getErr := client.Get(ctx, wanted.GetName(), metav1.GetOptions{}); {
	case apierrors.IsNotFound(getErr):
		return "", classify(err)
	case getErr != nil:
		return "", classifyRead(getErr)
	case !pod.RefOf(wanted).Matches(existing):
		return "", nameTaken(string(kind), existing, wanted)
	case existing.GetDeletionTimestamp() != nil:
		return "", fmt.Errorf("%s %q is still being deleted", kind, existing.GetName())
	default:
		return string(existing.GetUID()), nil
	}
}

// DeleteObject deletes a claim or an anchor if it is still the workflow's.
func (c *Cluster) DeleteObject(ctx context.Context, ref pod.ObjectRef) error {
	if ref.Kind == pod.KindAnchor {
		return deleteObject(ctx, c.core.ConfigMaps(ref.Owner.Namespace), ref.Ref)
	}
	if err := deleteObject(ctx, c.core.PersistentVolumeClaims(ref.Owner.Namespace), ref.Ref); err != nil {
		return err
	}
	return c.releaseClaim(ctx, ref.Ref)
}

func deleteObject[T metav1.Object](ctx context.Context, client objects[T], ref pod.Ref) error {
	current, err := client.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil || !ref.Matches(current) {
		return ignoreGone(err)
	}
	return deleted(client.Delete(ctx, ref.Name, onlyUID(string(current.GetUID()))))
}

// claimProtection holds a deleted claim for as long as any pod names it, even one that has finished.
const claimProtection = "kubernetes.io/pvc-protection"

// releaseClaim lets a deleted claim go once only finished pods name it, so that those can be kept for their logs.
func (c *Cluster) releaseClaim(ctx context.Context, ref pod.Ref) error {
	claims := c.core.PersistentVolumeClaims(ref.Owner.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		claim, err := claims.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil || !ref.Matches(claim) || claim.DeletionTimestamp == nil ||
			!slices.Contains(claim.Finalizers, claimProtection) {
			return ignoreGone(err)
		}
		if err := c.checkUnused(ctx, claim); err != nil {
			return err
		}
		claim.Finalizers = slices.DeleteFunc(claim.Finalizers, func(name string) bool { return name == claimProtection })
		_, err = claims.Update(ctx, claim, metav1.UpdateOptions{})
		return ignoreGone(err)
	})
}

// checkUnused looks at everybody's pods, since a step may have lent the claim to a job of its own.
func (c *Cluster) checkUnused(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	unfinished := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	return eachItem(ctx, c.core.Pods(claim.Namespace).List, unfinished, func(user *corev1.Pod) error {
		names := slices.ContainsFunc(user.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name
		})
		if names && !hasExited(user) {
			return fmt.Errorf("pod %q still uses the claim", user.Name)
		}
		return nil
	})
}

// hasExited reports a pod whose containers are all over. The kubelet reports its phase later.
func hasExited(p *corev1.Pod) bool {
	statuses := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	return p.Spec.RestartPolicy == corev1.RestartPolicyNever && len(statuses) > 0 &&
		!slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool { return status.State.Terminated == nil })
}

// Objects lists the installation's claims and anchors, less a kind that it may not list.
func (c *Cluster) Objects(ctx context.Context) (refs []pod.ObjectRef, _ error) {
	ours := metav1.ListOptions{LabelSelector: c.ours}
	for _, namespace := range c.namespaces {
		claims := c.core.PersistentVolumeClaims(namespace)
		claimsErr := eachItem(ctx, claims.List, ours, func(claim *corev1.PersistentVolumeClaim) error {
			refs = append(refs, pod.ObjectRef{Kind: pod.KindClaim, Ref: pod.RefOf(claim)})
			return nil
		})
		anchorsErr := eachItem(ctx, c.core.ConfigMaps(namespace).List, ours, func(anchor *corev1.ConfigMap) error {
			if ref := pod.RefOf(anchor); ref.Name == pod.AnchorName(ref.Owner) {
				refs = append(refs, pod.ObjectRef{Kind: pod.KindAnchor, Ref: ref})
			}
			return nil
		})
		for _, err := range []error{claimsErr, anchorsErr} {
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
		}
	}
	return refs, nil
}

// eachItem lists a page at a time.
func eachItem[List, Item runtime.Object](
	ctx context.Context,
	list func(context.Context, metav1.ListOptions) (List, error),
	options metav1.ListOptions,
	visit func(Item) error,
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, options, func(item runtime.Object) error { return visit(item.(Item)) })
}
