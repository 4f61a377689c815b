package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// MostNotifiers bounds those of one namespace.
const MostNotifiers = 200

// Notifiers stores notifiers, and sends their samples.
type Notifiers struct {
	store     Store
	outbox    Outbox
	committer *committer
	catalog   *Catalog
	admission *admission
	courier   *courier
	policy    Policy
}

// heldNotifier is a notifier's state, with the tip to append from.
type heldNotifier struct {
	*notifier.State
	tip *events.Tip
	// stored is the version that the store has.
	stored int
}

// holdNotifier needs no fold: the listing has all but the credentials, which the last edit's event has.
func holdNotifier(ctx context.Context, store Store, listing projections.Listing) (held heldNotifier, err error) {
	held = heldNotifier{State: projections.NotifierFrom(listing), stored: listing.Version}
	held.tip, err = readTip(ctx, store, listing.Stream.UID, listing.Version)
	if err != nil {
		return held, err
	}
	edits, err := store.Events(ctx, listing.Stream.UID, held.ManifestVersion-1, 1)
	if err != nil {
		return held, err
	}
	for _, edit := range edits {
		switch e := edit.Event.(type) {
		case events.NotifierCreated:
			held.Define(e.Manifest, edit.Version)
			return held, nil
		case events.NotifierUpdated:
			held.Define(e.Manifest, edit.Version)
			return held, nil
		}
	}
	return held, fmt.Errorf("event %d is not the manifest that its listing says", held.ManifestVersion)
}

// change is for records that have been applied.
func (h heldNotifier) change(records []events.Record, wakeAt time.Time) Change {
	change := Change{Stream: h.Stream, Expected: h.stored, Tip: h.tip, Records: records, WakeAt: wakeAt}
	if len(records) > 0 {
		change.Listing = projections.OfNotifier(h.State, h.stored)
	}
	return change
}

// Create stores a Notifier.
func (n *Notifiers) Create(ctx context.Context, request Request, manifest *spec.Notifier) (projections.Listing, error) {
	if err := n.check(ctx, request, manifest); err != nil {
		return projections.Listing{}, err
	}
	if err := n.checkRoom(ctx, manifest.Metadata.Namespace); err != nil {
		return projections.Listing{}, err
	}
	store := func(identity events.Stream, header spec.Header) (projections.Listing, error) {
		encoded, err := encodeNotifier(header, manifest.Spec)
		if err != nil || request.DryRun || request.Lint {
			return n.admission.preview(identity, header, notifier.Redacted(encoded)), err
		}
		return n.append(ctx, heldNotifier{State: notifier.New(identity)}, request.Actor, events.NotifierCreated{Manifest: encoded})
	}
	return n.admission.create(request, events.KindNotifier, manifest.Header, store)
}

// Update stores a new version. A resourceVersion in the manifest must not be from before the last edit.
func (n *Notifiers) Update(ctx context.Context, request Request, manifest *spec.Notifier) (listing projections.Listing, err error) {
	err = untilNoConflict(ctx, func() error {
		held, err := n.holdLive(ctx, manifest.Metadata.Namespace, manifest.Metadata.Name)
		if err != nil {
			return err
		}
		edited := *manifest
		edited.Spec.Target = edited.Spec.KeepingCredentialsOf(held.Spec.Target)
		if err := n.check(ctx, request, &edited); err != nil {
			return err
		}
		if editedSince(manifest.Metadata.ResourceVersion, held.ManifestVersion) {
			return ErrModified
		}
		encoded, err := encodeNotifier(storedHeader(edited.Header, events.KindNotifier, held.Labels[spec.LabelCreator]), edited.Spec)
		if err != nil || request.DryRun {
			listing = n.admission.preview(held.Stream, edited.Header, notifier.Redacted(encoded))
			return err
		}
		listing, err = n.append(ctx, held, request.Actor, events.NotifierUpdated{Manifest: encoded})
		return err
	})
	return listing, err
}

// DeleteListed removes the very version that is listed. It gives ErrConflict if that is not the latest.
func (n *Notifiers) DeleteListed(ctx context.Context, actor string, listing projections.Listing) error {
	held, err := holdNotifier(ctx, n.store, listing)
	if err != nil {
		return err
	}
	_, err = n.append(ctx, held, actor, events.NotifierDeleted{})
	return err
}

// Test sends a sample now, whatever waits, and records what came of it: a NotificationSent or a NotificationFailed.
func (n *Notifiers) Test(ctx context.Context, actor, namespace, name string) (recorded events.Record, _ error) {
	held, err := n.holdLive(ctx, namespace, name)
	if err != nil {
		return recorded, err
	}
	results := n.courier.send(ctx, held.State, []notifier.Letter{held.Sample(n.admission.random.uid(), n.store.Now())})
	err = untilNoConflict(ctx, func() error {
		listing, err := n.outbox.ListingOf(ctx, held.Stream.UID, true)
		if err != nil {
			return err
		}
		latest, err := holdNotifier(ctx, n.store, listing)
		if err != nil {
			return err
		}
		now := n.store.Now()
		records := latest.Settle(now, actor, results).Records
		recorded = records[0]
		return n.committer.commit(ctx, latest.change(records, now))
	})
	return recorded, err
}

func (n *Notifiers) holdLive(ctx context.Context, namespace, name string) (heldNotifier, error) {
	listing, err := n.catalog.FindLive(ctx, events.KindNotifier, namespace, name)
	if err != nil {
		return heldNotifier{}, err
	}
	return holdNotifier(ctx, n.store, listing)
}

// append leaves what follows from the event to a round, which its wake time guarantees.
func (n *Notifiers) append(ctx context.Context, held heldNotifier, actor string, event events.Event) (projections.Listing, error) {
	now := n.store.Now()
	journal := events.NewJournal(held.Version, now, held.Apply)
	journal.EmitAs(actor, event)
	return projections.OfNotifier(held.State, 0), n.committer.commit(ctx, held.change(journal.Records, now))
}

// check keeps a notifier for all namespaces in Wakeline's own, where no tenant can make one through Kubernetes, edit it,
// or read whom it has told of what.
func (n *Notifiers) check(ctx context.Context, request Request, manifest *spec.Notifier) error {
	if _, err := n.catalog.check(ctx, request, spec.ManifestOf(events.KindNotifier, manifest)); err != nil {
		return err
	}
	refuse := func(message string) error { return spec.Faults{{Path: "spec.allNamespaces", Message: message}} }
	switch own := n.policy.Namespace; {
	case !manifest.Spec.AllNamespaces:
	case own != "" && manifest.Metadata.Namespace != own:
		return refuse(fmt.Sprintf("is only for a notifier in Wakeline's own namespace, %q", own))
	case own == "" && n.policy.Bridged:
		return refuse("is only for a notifier in Wakeline's own namespace, which its operator sets with --own-namespace")
	}
	return nil
}

func (n *Notifiers) checkRoom(ctx context.Context, namespace string) error {
	if n.outbox == nil {
		return errors.New("this controller has no outbox")
	}
	others, err := n.outbox.NotifiersOf(ctx, namespace)
	others = slices.DeleteFunc(others, func(other projections.Listing) bool { return other.Stream.Namespace != namespace })
	if len(others) >= MostNotifiers {
		return spec.Faults{{Path: "metadata.namespace", Message: fmt.Sprintf("has %d notifiers, which is the most", MostNotifiers)}}
	}
	return err
}

// encodeNotifier leaves out kubectl's copy of the manifest, which would show the credentials.
func encodeNotifier(header spec.Header, declared spec.NotifierSpec) (json.RawMessage, error) {
	header.Metadata.Annotations = spec.Union(header.Metadata.Annotations)
	delete(header.Metadata.Annotations, corev1.LastAppliedConfigAnnotation)
	return json.Marshal(spec.Notifier{Header: header, Spec: declared})
}
