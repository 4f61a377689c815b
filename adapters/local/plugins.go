package local

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
)

// ConfigMapsOfType finds them among those that the user has supplied, which are in every namespace.
func (r *Runner) ConfigMapsOfType(_ context.Context, namespace, value string) (found []corev1.ConfigMap, _ error) {
	for _, configMap := range r.ConfigMaps {
		if configMap.Labels[spec.LabelConfigMapType] == value {
			configMap.Namespace = namespace
			found = append(found, configMap)
		}
	}
	return found, nil
}

// ServiceAccount finds none: there is no cluster for one to have rights in.
func (*Runner) ServiceAccount(context.Context, string, string) (*corev1.ServiceAccount, error) {
	return nil, nil
}
