package kubernetes

import (
	"context"
	"encoding/json"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
)

// LabelPod says on a pod that its step has ended. The UID in the patch makes the server refuse it for another pod of
// the same name.
func (c *Cluster) LabelPod(ctx context.Context, ref pod.Ref) error {
	changed := metav1.ObjectMeta{UID: types.UID(ref.UID), Labels: map[string]string{spec.LabelCompleted: "true"}}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: changed})
	if err != nil {
		return err
	}
	_, err = c.core.Pods(ref.Owner.Namespace).Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid") {
		return nil
	}
	return ignoreGone(err)
}
