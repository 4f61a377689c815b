package notifier

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/notification"
)

// LabelSecret lets the notifiers of a Secret's namespace read it, if it has the value "true".
const LabelSecret = "wakeline.io/notifier"

// ValueIn reads a Secret, which is nil if it does not exist. One without the label passes for that, so that a
// notifier's author learns nothing of it.
func ValueIn(secret *corev1.Secret, key notification.SecretKey) (string, error) {
	if secret == nil || secret.Labels[LabelSecret] != "true" {
		return "", fmt.Errorf("there is no Secret %q with the label %s=true", key.Name, LabelSecret)
	}
	value, has := secret.Data[key.Key]
	if !has {
		return "", fmt.Errorf("the Secret %q has no key %q", key.Name, key.Key)
	}
	return string(value), nil
}
