package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Notifications is what notifiers work with.
type Notifications struct {
	// Outbox is nil if nobody is ever told anything.
	Outbox Outbox
	Sender Sender
	// Secret gives nil for one that does not exist.
	Secret func(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	// Dashboard is the address that messages link to, if that is known.
	Dashboard string
}

// Outbox is the part of a Store that has what notifiers are yet to send. An append adds its changes' Occurrences, if any
// notifier is live, and removes the deliveries that they have Settled.
type Outbox interface {
	// Unrouted gives the namespaces of some shards that have an occurrence which is due.
	Unrouted(ctx context.Context, shards events.Shards) ([]string, error)
	// Occurrences gives the first of a namespace's that are due, in the order of their commits.
	Occurrences(ctx context.Context, namespace string, limit int) ([]notifier.Occurrence, error)
	// NotifiersOf gives the live ones of a namespace, and those that are for all, with their manifests.
	NotifiersOf(ctx context.Context, namespace string) ([]projections.Listing, error)
	// Incidents gives those of some series in a namespace.
	Incidents(ctx context.Context, namespace string, series []string) ([]notifier.Incident, error)
	// Route replaces occurrences with deliveries, and nudges their notifiers, in one commit. It gives ErrConflict if
	// another writer has taken any of them.
	Route(ctx context.Context, namespace string, taken []notifier.Occurrence, routing notifier.Routing) error
	// Deliveries gives the first that wait for a notifier, in order.
	Deliveries(ctx context.Context, notifierUID string, limit int) ([]notifier.Delivery, error)
	// ListingOf gives that of a stream of any kind, live or not.
	ListingOf(ctx context.Context, uid string, withManifest bool) (projections.Listing, error)
}

// Sender reaches receivers.
type Sender interface {
	// SendAll makes one attempt at each message, all at the same time, and gives their outcomes in the same order.
	SendAll(ctx context.Context, resolved notification.Target, messages []notification.Message) []notification.Outcome
}
