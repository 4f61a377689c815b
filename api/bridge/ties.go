package bridge

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// finalizerArtifactGC is Argo's, and comes with an object that was copied from there. Nobody else would remove it.
const finalizerArtifactGC = "workflows.argoproj.io/artifact-gc"

// isHeld reports an object that a finalizer would keep after its deletion, for longer than it takes to delete what it owns.
func isHeld(o *object) bool {
	return slices.ContainsFunc(o.Metadata.Finalizers, func(name string) bool {
		return name != metav1.FinalizerDeleteDependents && name != metav1.FinalizerOrphanDependents
	})
}

// isPresent counts an object that is being deleted for as long as it is held, as Argo does.
func isPresent(o *object) bool {
	return o != nil && (o.Metadata.DeletionTimestamp == nil || isHeld(o))
}

// tie gives an object the finalizers and the owners of a manifest that was stored by REST. Kubernetes does the rest.
func (p *pass) tie(ctx context.Context, meta *metav1.ObjectMeta, stored metav1.ObjectMeta) error {
	if meta.DeletionTimestamp != nil {
		return nil
	}
	for _, name := range stored.Finalizers {
		if !slices.Contains(meta.Finalizers, name) {
			meta.Finalizers = append(meta.Finalizers, name)
		}
	}
	for _, owner := range stored.OwnerReferences {
		uid, err := p.objectUIDOf(ctx, owner)
		if err != nil {
			return err
		}
		// To hold up the owner's deletion takes a right that the submitter has not shown.
		owner.UID, owner.BlockOwnerDeletion = uid, nil
		if !slices.ContainsFunc(meta.OwnerReferences, func(known metav1.OwnerReference) bool { return known.UID == uid }) {
			meta.OwnerReferences = append(meta.OwnerReferences, owner)
		}
	}
	return nil
}

// objectUIDOf translates the UID that Wakeline's API gives for an owner. Kubernetes would take one that it does not
// know for an owner that has gone.
func (p *pass) objectUIDOf(ctx context.Context, owner metav1.OwnerReference) (types.UID, error) {
	k := key{events.Kind(owner.Kind), p.namespace, owner.Name}
	if k.kind == events.KindClusterTemplate {
		k.namespace = ""
	}
	if owner.APIVersion != spec.APIVersion || !p.covers(k) || k == p.key {
		return owner.UID, nil
	}
	owning := &pass{Bridge: p.Bridge, key: k, caller: p.caller}
	if err := owning.load(ctx); err != nil {
		return "", err
	}
	switch {
	case owning.stream.Stream.UID != string(owner.UID) || !owning.stream.Live:
		return owner.UID, nil
	case owning.mirror.Object == "":
		return "", errEarly
	}
	return types.UID(owning.mirror.Object), nil
}
