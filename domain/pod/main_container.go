package pod

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// layUnderSteps merges each of a step's own containers onto the operator's, as Argo does with its mainContainer.
func layUnderSteps(podSpec *corev1.PodSpec, r Request, operators *corev1.Container) error {
	if operators == nil {
		return nil
	}
	operators, err := expression.RenderFields(r.Scope, operators, field.NewPath("mainContainer"), expression.Lenient)
	if err != nil {
		return err
	}
	for _, name := range stepContainers(r.Template) {
		own := named(podSpec.Containers, name)
		*own, err = mergedOnto(operators, own)
		if err != nil {
			return fmt.Errorf("merge container %s onto the operator's mainContainer: %w", name, err)
		}
	}
	return nil
}

func mergedOnto(under, over *corev1.Container) (merged corev1.Container, err error) {
	original, err := json.Marshal(under)
	if err != nil {
		return merged, err
	}
	patch, err := json.Marshal(over)
	if err != nil {
		return merged, err
	}
	encoded, err := strategicpatch.StrategicMergePatch(original, patch, merged)
	if err != nil {
		return merged, err
	}
	err = json.Unmarshal(encoded, &merged)
	return merged, err
}
