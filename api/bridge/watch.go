package bridge

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/wakeline/wakeline/events"
)

// streamOf is the UID whose shard an object is in, as far as the object tells.
func streamOf(meta metav1.Object) string {
	return cmp.Or(meta.GetAnnotations()[annotationStream], string(meta.GetUID()))
}

// watch prompts a pass for each change of an object. What was there before it began is left to a comparison.
func (b *Bridge) watch(ctx context.Context, kind events.Kind, namespace string) {
	for b.isLeftOut(ctx, kind) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(compareEvery):
		}
	}
	informer := metadatainformer.NewFilteredMetadataInformer(
		b.cluster.metadata, resourceOf(kind), namespace, 0, nil, b.cluster.ours,
	).Informer()
	// These fail only on an informer that has been started.
	_ = informer.SetTransform(trimmed)
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(added any, wasThere bool) {
			if !wasThere {
				b.hear(kind, added, false)
			}
		},
		UpdateFunc: func(_, after any) { b.hear(kind, after, false) },
		DeleteFunc: func(last any) {
			if missed, isMissed := last.(cache.DeletedFinalStateUnknown); isMissed {
				last = missed.Obj
			}
			b.hear(kind, last, true)
		},
	})
	go func() {
		select {
		case <-informer.HasSyncedChecker().Done():
			b.compareSoon()
		case <-ctx.Done():
		}
	}()
	informer.RunWithContext(ctx)
}

func trimmed(item any) (any, error) {
	whole, isObject := item.(*metav1.PartialObjectMetadata)
	if !isObject {
		return item, nil
	}
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: whole.Namespace, Name: whole.Name, ResourceVersion: whole.ResourceVersion,
		Annotations: map[string]string{annotationStream: streamOf(whole)},
	}}, nil
}

func (b *Bridge) hear(kind events.Kind, item any, gone bool) {
	meta, isObject := item.(metav1.Object)
	if !isObject {
		return
	}
	if kind == events.KindTemplate || kind == events.KindClusterTemplate {
		b.agenda.retryInvalid()
	}
	k := key{kind, meta.GetNamespace(), meta.GetName()}
	if shards, _ := b.app.Mirrors.Shards(); !shards.Has(streamOf(meta)) {
		return
	} else if gone {
		b.agenda.Add(k)
	} else {
		b.agenda.hear(k, meta.GetResourceVersion())
	}
}
