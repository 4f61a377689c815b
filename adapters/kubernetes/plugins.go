package kubernetes

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/spec"
)

// mostConfigMaps bounds what one namespace can make Wakeline read, well above the plugins that a workflow may have.
const mostConfigMaps = 2 * spec.MaxPlugins

// ConfigMapsOfType gives the first of them by name.
func (c *Cluster) ConfigMapsOfType(ctx context.Context, namespace, value string) ([]corev1.ConfigMap, error) {
	labelled := metav1.ListOptions{LabelSelector: spec.LabelConfigMapType + "=" + value, Limit: mostConfigMaps}
	found, err := c.core.ConfigMaps(namespace).List(ctx, labelled)
	if err != nil {
		return nil, classifyRead(err)
	}
	return found.Items, nil
}

// ServiceAccount gives nil for one that does not exist.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*corev1.ServiceAccount, error) {
	return lookUp(ctx, c.core.ServiceAccounts(namespace).Get, name)
}
