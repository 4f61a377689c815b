package resource

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// addOwner writes the manifest again, with the owner in each of its objects.
func (k *kubectl) addOwner(manifest []byte, path string) error {
	if k.action.Owner == nil || slices.Contains([]string{"get", "delete"}, k.action.Action) {
		return nil
	}
	owned, err := k.withOwner(manifest)
	if err != nil {
		return fmt.Errorf("resource.setOwnerReference: %w", err)
	}
	return os.WriteFile(path, owned, 0o600)
}

func (k *kubectl) withOwner(manifest []byte) ([]byte, error) {
	namespace, _, err := k.factory.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	found, err := k.factory.NewBuilder().Unstructured().NamespaceParam(namespace).DefaultNamespace().
		Stream(bytes.NewReader(manifest), "manifest").Flatten().Do().Infos()
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("it needs a manifest with the objects to %s", k.action.Action)
	}
	var owned bytes.Buffer
	for _, info := range found {
		object := info.Object.(*unstructured.Unstructured)
		// Kubernetes deletes at once an object whose owner is in another namespace, and never one that has no namespace.
		if !info.Namespaced() || info.Namespace != k.action.Namespace {
			return nil, fmt.Errorf("a workflow can own only objects of its namespace, %s, and this %s is not one",
				k.action.Namespace, object.GetKind())
		}
		object.SetOwnerReferences(append(object.GetOwnerReferences(), *k.action.Owner))
		if err := json.NewEncoder(&owned).Encode(object); err != nil {
			return nil, err
		}
	}
	return owned.Bytes(), nil
}
