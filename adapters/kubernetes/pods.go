package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

// CreatePod gives the pod that exists afterwards.
func (c *Cluster) CreatePod(ctx context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	completed, err := c.complete(ctx, wanted)
	if err != nil {
		return nil, err
	}
	created, err := c.createOrFind(ctx, completed)
	if err != nil {
		return nil, err
	}
	if err := c.annotate(ctx, created, pod.RoomAfterAdmission(wanted, created)); err != nil {
		return nil, fmt.Errorf("tell the pod of its injected containers: %w", err)
	}
	return created, nil
}

func (c *Cluster) createOrFind(ctx context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	pods := c.core.Pods(wanted.Namespace)
	created, err := pods.Create(ctx, wanted, metav1.CreateOptions{})
	if lacksRight(err) {
		c.owners.forget(wanted.Namespace)
		return nil, classify(err)
	}
	// Admission comes before the name is checked, so a repeated create can be refused by the very quota
	// that its first try has filled.
	if !apierrors.IsAlreadyExists(err) && !apierrors.IsForbidden(err) {
		return created, classify(err)
	}
	switch existing, getErr := pods.Get(ctx, wanted.Name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(getErr):
		return nil, classify(err)
	case getErr != nil:
		return nil, classifyRead(getErr)
	case pod.RefOf(wanted).Matches(existing):
		return existing, nil
	default:
		return nil, nameTaken("pod", existing, wanted)
	}
}

// FindPods gets a few pods one by one. For more it lists, which makes the server go through the whole namespace.
func (c *Cluster) FindPods(ctx context.Context, owner pod.Owner, names []string) ([]*corev1.Pod, error) {
	const few = 16
	pods := c.core.Pods(owner.Namespace)
	var found []*corev1.Pod
	if len(names) <= few {
		for _, name := range names {
			if one, err := pods.Get(ctx, name, metav1.GetOptions{}); ignoreGone(err) != nil {
				return nil, err
			} else if err == nil && owner.Owns(one) {
				found = append(found, one)
			}
		}
		return found, nil
	}
	owned := metav1.ListOptions{LabelSelector: pod.LabelWorkflowUID + "=" + owner.UID}
	err := eachItem(ctx, pods.List, owned, func(one *corev1.Pod) error {
		found = append(found, trimmed(one))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// StopPod lowers the pod's deadline, so that the kubelet ends it and keeps its logs. The UID in the
// patch makes the server refuse it for another pod of the same name.
func (c *Cluster) StopPod(ctx context.Context, ref pod.Ref) error {
	var patch struct {
		Metadata struct {
			UID string `json:"uid"`
		} `json:"metadata"`
		Spec struct {
			ActiveDeadlineSeconds int `json:"activeDeadlineSeconds"`
		} `json:"spec"`
	}
	patch.Metadata.UID, patch.Spec.ActiveDeadlineSeconds = ref.UID, 1
	encoded, err := json.Marshal(patch)
	if err == nil {
		_, err = c.core.Pods(ref.Owner.Namespace).Patch(ctx, ref.Name, types.MergePatchType, encoded, metav1.PatchOptions{})
	}
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid") {
		return nil
	}
	return ignoreGone(err)
}

// DeletePod deletes the pod of that UID, if it is still there.
func (c *Cluster) DeletePod(ctx context.Context, ref pod.Ref, force bool) error {
	options := onlyUID(ref.UID)
	if force {
		options.GracePeriodSeconds = new(int64(0))
	}
	return deleted(c.core.Pods(ref.Owner.Namespace).Delete(ctx, ref.Name, options))
}

func onlyUID(uid string) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(uid)}
}

// deleted takes a failed UID precondition for success: the object that was meant has gone.
func deleted(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return ignoreGone(err)
}

const startPoll, startPatience = 200 * time.Millisecond, 15 * time.Second

// Logs streams a container's log. It gives controller.ErrNotFound if the pod has gone.
func (c *Cluster) Logs(ctx context.Context, ref pod.Ref, options corev1.PodLogOptions) (io.ReadCloser, error) {
	pods := c.core.Pods(ref.Owner.Namespace)
	var found *corev1.Pod
	// A step may end before the kubelet has seen it start.
	err := wait.PollUntilContextTimeout(ctx, startPoll, startPatience, true, func(ctx context.Context) (_ bool, err error) {
		found, err = pods.Get(ctx, ref.Name, metav1.GetOptions{})
		return err == nil && !pod.IsStarting(found, options.Container), err
	})
	if err == nil && !ref.Matches(found) {
		return nil, controller.ErrNotFound
	}
	var log io.ReadCloser
	if err == nil {
		log, err = pods.GetLogs(ref.Name, &options).Stream(ctx)
	}
	// A container that does not exist, or has not started, is a bad request.
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return nil, controller.ErrNotFound
	}
	return log, classifyRead(err)
}
