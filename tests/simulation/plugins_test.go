package simulation

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConfigMapsOfType gives a plugin that asks for a token, and one that cannot be used.
func (c clusterPort) ConfigMapsOfType(_ context.Context, namespace, _ string) ([]corev1.ConfigMap, error) {
	return call(c.process, func() ([]corev1.ConfigMap, error) {
		return []corev1.ConfigMap{
			{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "broken"}},
			{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "hello"}, Data: map[string]string{
				"sidecar.container":                    "{name: hello, image: plugin, command: [serve], ports: [{containerPort: 4355}]}",
				"sidecar.automountServiceAccountToken": "true",
			}},
		}, nil
	})
}

func (c clusterPort) ServiceAccount(_ context.Context, _, name string) (*corev1.ServiceAccount, error) {
	return call(c.process, func() (*corev1.ServiceAccount, error) {
		return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
	})
}
