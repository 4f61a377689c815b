package pod

import (
	"cmp"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/wakeline/wakeline/domain/spec"
)

// MinAvailable translates a declared budget for the pods that are live now. Kubernetes evaluates a
// percentage or maxUnavailable against the scale of the pods' owner, and a workflow's pods have none.
func MinAvailable(declared *policyv1.PodDisruptionBudgetSpec, livePods int) (int, error) {
	if declared.MinAvailable != nil {
		return spec.ScaleAmount(declared.MinAvailable, livePods)
	}
	unavailable, err := spec.ScaleAmount(declared.MaxUnavailable, livePods)
	return max(0, livePods-unavailable), err
}

// DescribeBudget gives a budget as its manifest declares it.
func DescribeBudget(declared *policyv1.PodDisruptionBudgetSpec) string {
	if declared.MinAvailable != nil {
		return "minAvailable: " + declared.MinAvailable.String()
	}
	return "maxUnavailable: " + declared.MaxUnavailable.String()
}

// Budget makes the object. A declared selector can only narrow it within the workflow's own pods.
func Budget(
	owner Owner, installation string, declared *policyv1.PodDisruptionBudgetSpec, minAvailable int,
) *policyv1.PodDisruptionBudget {
	selector := cmp.Or(declared.Selector.DeepCopy(), &metav1.LabelSelector{})
	selector.MatchLabels = spec.Union(selector.MatchLabels, map[string]string{LabelWorkflowUID: owner.UID})
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name, Labels: owner.labels(installation)},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable:               new(intstr.FromInt(minAvailable)),
			Selector:                   selector,
			UnhealthyPodEvictionPolicy: declared.UnhealthyPodEvictionPolicy,
		},
	}
}
