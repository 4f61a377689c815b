package kubernetes

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/wakeline/wakeline/domain/pod"
)

// ApplyBudget creates or updates a budget. It takes over one that an earlier run of the same name has
// left, so that a deletion which keeps failing holds no later run up.
func (c *Cluster) ApplyBudget(ctx context.Context, wanted *policyv1.PodDisruptionBudget) error {
	budgets := c.policy.PodDisruptionBudgets(wanted.Namespace)
	// The disruption controller writes the status whenever a pod changes, so conflicts are common.
	return classify(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := budgets.Get(ctx, wanted.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			_, err = budgets.Create(ctx, wanted, metav1.CreateOptions{})
		case err != nil:
		case current.Labels[pod.LabelInstallation] != wanted.Labels[pod.LabelInstallation]:
			err = nameTaken("PodDisruptionBudget", current, wanted)
		default:
			current.Labels, current.Spec = wanted.Labels, wanted.Spec
			_, err = budgets.Update(ctx, current, metav1.UpdateOptions{})
		}
		return err
	}))
}

// DeleteBudget deletes the budget if it is still the workflow's.
func (c *Cluster) DeleteBudget(ctx context.Context, ref pod.Ref) error {
	budgets := c.policy.PodDisruptionBudgets(ref.Owner.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := budgets.Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil || !ref.Matches(current) {
			return ignoreGone(err)
		}
		// A take-over keeps the UID, so the version is what shows that there has been none.
		unchanged := metav1.Preconditions{UID: &current.UID, ResourceVersion: &current.ResourceVersion}
		return ignoreGone(budgets.Delete(ctx, ref.Name, metav1.DeleteOptions{Preconditions: &unchanged}))
	})
}
