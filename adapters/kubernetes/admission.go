package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/wakeline/wakeline/controller"
)

// complete gives a copy of a pod with what only the cluster knows: its owner, and its pull secrets.
func (c *Cluster) complete(ctx context.Context, wanted *corev1.Pod) (*corev1.Pod, error) {
	completed := *wanted
	var err error
	completed.OwnerReferences, err = c.owners.of(ctx, wanted)
	if err != nil {
		return nil, err
	}
	completed.Spec.ImagePullSecrets, err = c.pullSecretsOf(ctx, wanted)
	return &completed, err
}

// pullSecretsOf adds the shim's to those that the pod would have without them.
func (c *Cluster) pullSecretsOf(ctx context.Context, p *corev1.Pod) ([]corev1.LocalObjectReference, error) {
	secrets := slices.Clone(p.Spec.ImagePullSecrets)
	isShim := func(container corev1.Container) bool { return c.Shim.Owns(container.Image) }
	hasShim := slices.ContainsFunc(p.Spec.InitContainers, isShim) || slices.ContainsFunc(p.Spec.Containers, isShim)
	if len(c.Shim.PullSecrets) == 0 || !hasShim {
		return secrets, nil
	}
	if len(secrets) == 0 {
		var err error
		secrets, err = c.accountPullSecrets(ctx, p.Namespace, cmp.Or(p.Spec.ServiceAccountName, "default"))
		if err != nil {
			return nil, fmt.Errorf("get the pod's service account: %w", err)
		}
	}
	for _, name := range c.Shim.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(secrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets, nil
}

// accountPullSecrets are what admission gives to a pod, but only to one that names none.
func (c *Cluster) accountPullSecrets(ctx context.Context, namespace, name string) ([]corev1.LocalObjectReference, error) {
	account, err := lookUp(ctx, c.core.ServiceAccounts(namespace).Get, name)
	if account == nil {
		return nil, err
	}
	return account.ImagePullSecrets, nil
}

// annotate fails only if trying again may help: the pod exists, so a refusal must not end its step.
func (c *Cluster) annotate(ctx context.Context, p *corev1.Pod, annotations map[string]string) error {
	if len(annotations) == 0 {
		return nil
	}
	// The UID makes the server refuse the patch for another pod of the same name.
	changed := metav1.ObjectMeta{UID: p.UID, Annotations: annotations}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: changed})
	if err != nil {
		return err
	}
	// The create is not repeated once the watch has shown its pod, so a passing failure is tried again here.
	err = retry.OnError(retry.DefaultBackoff, isPassing, func() error {
		_, err := c.core.Pods(p.Namespace).Patch(ctx, p.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil && !isPassing(err) {
		klog.ErrorS(err, "a pod's report may be cut short, since it cannot be annotated", "pod", klog.KObj(p))
		return nil
	}
	return err
}

func isPassing(err error) bool {
	_, refused := errors.AsType[*controller.Refusal](classify(err))
	return !refused
}
