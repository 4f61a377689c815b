package pod

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// ObjectKind is a kind of object, beside pods and its budget, that a workflow has in the cluster.
type ObjectKind string

// An anchor is an empty ConfigMap that owns what setOwnerReference creates, so that deleting it deletes those.
const (
	KindClaim  ObjectKind = events.KindVolumeClaim
	KindAnchor ObjectKind = "ConfigMap"
)

// ObjectRef names a claim or an anchor.
type ObjectRef struct {
	Kind ObjectKind
	Ref
}

// ClaimName is Argo's.
func ClaimName(owner Owner, template string) string { return owner.Name + "-" + template }

// ClaimVolumes are the volumes by which pods mount a workflow's claims.
func ClaimVolumes(claims []events.Volume) (volumes []corev1.Volume) {
	for _, claim := range claims {
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Claim}
		volumes = append(volumes, corev1.Volume{
			Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source},
		})
	}
	return volumes
}

// Claim makes the object of a volume claim template.
func Claim(owner Owner, installation string, template corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace, Name: ClaimName(owner, template.Name),
			Labels: spec.Union(template.Labels, owner.labels(installation)), Annotations: template.Annotations,
		},
		Spec: template.Spec,
	}
}

// AnchorName holds the workflow's UID, so that a later run of the same name has another.
func AnchorName(owner Owner) string { return "wakeline-anchor-" + owner.UID }

// Anchor makes a workflow's anchor.
func Anchor(owner Owner, installation string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: AnchorName(owner), Labels: owner.labels(installation)},
	}
}

// AnchorReference makes an object depend on the anchor of that UID.
func AnchorReference(owner Owner, uid string) *metav1.OwnerReference {
	return &metav1.OwnerReference{APIVersion: "v1", Kind: string(KindAnchor), Name: AnchorName(owner), UID: types.UID(uid)}
}
