// Package bridge keeps Kubernetes objects of Argo's kinds, and Notifiers, and Wakeline's streams in step.
//
// Its unit of work is a name. A pass over a name reads its app.Mirror, its stream and its object, in that
// order and from no cache. It then absorbs what a user has done to the object, and shows the stream on it. Watches
// and commits only prompt a pass, and a comparison of everything prompts those that they missed. Passes over one
// name may overlap, since each write is conditional on what was read.
package bridge

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/wakeline/wakeline/access"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/events"
)

const (
	workers     = 8
	passTimeout = 20 * time.Second
	// progressEvery gathers a running workflow's changes into one write.
	progressEvery = time.Second
	// attemptsEvery does the same for a notifier's attempts.
	attemptsEvery = 10 * time.Second
)

// newCaller has every right, since Kubernetes has checked its own before it stored an object.
func newCaller() *app.Caller {
	everything := access.Grant{Role: access.RoleAdmin, Namespaces: []string{access.Everywhere}}
	return &app.Caller{Identity: access.Identity{Name: events.ActorBridge, Grants: []access.Grant{everything}}}
}

// Bridge works in the namespaces, and under the instance id, that the installation's pods do.
type Bridge struct {
	app *app.App
	// chosen is empty for all namespaces.
	chosen      []string
	log         zerolog.Logger
	cluster     *client
	definitions *definitions
	agenda      *agenda
	compareNow  chan struct{}
}

// New fails on Argo's own definitions unless there is an instance id. A cluster that does not answer is no failure.
func New(ctx context.Context, config *rest.Config, useCases *app.App, log zerolog.Logger) (*Bridge, error) {
	instanceID, namespaces := useCases.Mirrors.Scope()
	cluster, err := newClient(config, instanceID)
	if err != nil {
		return nil, err
	}
	b := &Bridge{
		app: useCases, chosen: namespaces, log: log.With().Str("part", "bridge").Logger(), cluster: cluster,
		definitions: newDefinitions(cluster), agenda: newAgenda(), compareNow: make(chan struct{}, 1),
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, kind := range b.kinds() {
		if _, err := b.definitions.uid(ctx, kind, time.Now()); errors.Is(err, errNeedsInstanceID) {
			return nil, err
		}
	}
	return b, nil
}

// kinds has templates before what refers to them.
func (b *Bridge) kinds() []events.Kind {
	if len(b.chosen) > 0 {
		return allKinds[1:]
	}
	return allKinds
}

// isLeftOut reports the kind that a cluster may do without, if it lacks that definition or the right to read it.
func (b *Bridge) isLeftOut(ctx context.Context, kind events.Kind) bool {
	if kind != events.KindNotifier {
		return false
	}
	_, err := b.definitions.uid(ctx, kind, time.Time{})
	return errors.Is(err, errUndefined) || apierrors.IsForbidden(err)
}

func (b *Bridge) namespaces() []string {
	if len(b.chosen) > 0 {
		return b.chosen
	}
	return []string{metav1.NamespaceAll}
}

func (b *Bridge) covers(k key) bool {
	return slices.Contains(b.kinds(), k.kind) && (len(b.chosen) == 0 || slices.Contains(b.chosen, k.namespace))
}

// Committed never blocks. The replica that commits a change mirrors it, and that is the stream's owner except for
// a user's command.
func (b *Bridge) Committed(change app.Commit) {
	k := keyOf(change.Stream)
	if !b.covers(k) {
		return
	}
	switch {
	case slices.ContainsFunc(change.Records, isAwaited):
		b.agenda.Add(k)
	case slices.ContainsFunc(change.Records, beginsToWait):
		b.agenda.AddAfter(k, b.agenda.respite(k))
	case k.kind == events.KindNotifier:
		b.agenda.AddAfter(k, attemptsEvery)
	case change.Listing.Live:
		b.agenda.AddAfter(k, progressEvery+b.agenda.respite(k))
	}
}

func beginsToWait(record events.Record) bool {
	started, isStart := record.Event.(events.NodeStarted)
	return isStart && started.Type == events.NodeSuspend
}

// isAwaited reports an event that somebody is likely to be waiting to see.
func isAwaited(record events.Record) bool {
	switch record.Event.(type) {
	case events.WorkflowSucceeded, events.WorkflowFailed, events.WorkflowErrored, events.TTLExpired:
		return true
	}
	return record.Actor != events.ActorController
}

// Run works until ctx ends, and finishes the passes that are under way.
func (b *Bridge) Run(ctx context.Context) {
	var parts sync.WaitGroup
	for _, kind := range b.kinds() {
		for _, namespace := range b.namespaces() {
			parts.Go(func() { b.watch(ctx, kind, namespace) })
		}
	}
	parts.Go(func() { b.keepComparing(ctx) })
	for range workers {
		parts.Go(func() {
			for k, open := b.agenda.begin(); open && ctx.Err() == nil; k, open = b.agenda.begin() {
				b.work(context.WithoutCancel(ctx), k)
			}
		})
	}
	<-ctx.Done()
	b.agenda.ShutDown()
	parts.Wait()
}

func (b *Bridge) work(ctx context.Context, k key) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	var outcome outcome
	var err error
	if !b.isLeftOut(ctx, k.kind) {
		outcome, err = b.settle(ctx, k)
	}
	failures := b.agenda.end(k, outcome, err)
	// A name that keeps failing is logged less and less often.
	if err != nil && !isRace(err) && failures&(failures-1) == 0 {
		b.log.Warn().Err(err).Str("kind", string(k.kind)).Str("namespace", k.namespace).Str("name", k.name).
			Msg("cannot mirror, and will try again")
	}
}

func isRace(err error) bool {
	return errors.Is(err, app.ErrConflict) || errors.Is(err, app.ErrModified) || errors.Is(err, errEarly) ||
		apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}
