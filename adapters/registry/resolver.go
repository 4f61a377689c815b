// Package registry finds out what an image runs when its container names no command.
package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
)

const (
	// tagLifetime is how long a tag is trusted to name the same image.
	tagLifetime = 30 * time.Second
	// patience is how long a step waits for a lookup, which then goes on without it until lookupTimeout.
	patience      = 5 * time.Second
	lookupTimeout = 30 * time.Second
)

// Resolver looks images up in the operator's table, and then in the mirror or their own registry.
type Resolver struct {
	table map[string]pod.Entrypoint
	fetch func(context.Context, pod.ImageQuery, []corev1.Secret) (pod.Entrypoint, error)

	lookups singleflight.Group
	// answers is keyed by the credentials too, so that nobody learns of an image through another's pull secret.
	answers *lru.Cache[string, answer]
	outages outages
}

type answer struct {
	entrypoint pod.Entrypoint
	at         time.Time
}

// PullSecrets reads the secrets that a pod's images are pulled with.
type PullSecrets func(context.Context) ([]corev1.Secret, error)

// New takes a table by image name, and the URL of a mirror that stands in for every registry. Both may be empty.
func New(table map[string]pod.Entrypoint, mirror string) (*Resolver, error) {
	client, err := newClient(mirror)
	if err != nil {
		return nil, err
	}
	r := &Resolver{
		table: map[string]pod.Entrypoint{}, fetch: client.fetch,
		answers: newCache[string, answer](), outages: outages{bySource: newCache[string, time.Time]()},
	}
	for image, entrypoint := range table {
		ref, err := name.ParseReference(image)
		if err != nil {
			return nil, fmt.Errorf("the table of entrypoints: %w", err)
		}
		r.table[ref.Name()] = entrypoint
	}
	return r, nil
}

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](4096) // Only a size below 1 fails.
	return cache
}

// Listed gives what the operator's table says of an image.
func (r *Resolver) Listed(image string) (pod.Entrypoint, bool) {
	ref, err := name.ParseReference(image)
	if err != nil {
		return pod.Entrypoint{}, false
	}
	entrypoint, listed := r.table[ref.Name()]
	return entrypoint, listed
}

// Entrypoint looks an image up. secrets is called only if a registry must be asked, and maybe after the return.
// While the registry is down, its last answer stands.
func (r *Resolver) Entrypoint(ctx context.Context, query pod.ImageQuery, secrets PullSecrets) (pod.Entrypoint, error) {
	if entrypoint, listed := r.Listed(query.Image); listed {
		return entrypoint, nil
	}
	last, known := r.answers.Get(keyOf(query))
	if known && time.Since(last.at) < tagLifetime {
		return last.entrypoint, nil
	}
	entrypoint, err := r.await(ctx, query, secrets)
	if known && isTransient(err) {
		return last.entrypoint, nil
	}
	return entrypoint, err
}

func (r *Resolver) await(ctx context.Context, query pod.ImageQuery, secrets PullSecrets) (pod.Entrypoint, error) {
	lookUp := func() (any, error) { return r.lookUp(context.WithoutCancel(ctx), query, secrets) }
	if r.outages.affect(query) {
		// One lookup at a time finds out when the outage is over, and nobody waits for it.
		r.lookups.DoChan(sourceOf(query), lookUp)
		return pod.Entrypoint{}, lookupFailure(query.Image, errOutage)
	}
	select {
	case result := <-r.lookups.DoChan(keyOf(query), lookUp):
		return result.Val.(pod.Entrypoint), result.Err
	case <-time.After(patience):
		r.outages.record(query)
		return pod.Entrypoint{}, lookupFailure(query.Image, errOutage)
	case <-ctx.Done():
		return pod.Entrypoint{}, ctx.Err()
	}
}

func (r *Resolver) lookUp(ctx context.Context, query pod.ImageQuery, secrets PullSecrets) (pod.Entrypoint, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	pullSecrets, err := secrets(ctx)
	if err != nil {
		return pod.Entrypoint{}, fmt.Errorf("read the pull secrets for %s: %w", query.Image, err)
	}
	began := time.Now()
	entrypoint, err := r.fetch(ctx, query, pullSecrets)
	if err == nil {
		r.answers.Add(keyOf(query), answer{entrypoint, time.Now()})
	} else if !isTransient(err) {
		r.answers.Remove(keyOf(query))
	}
	if isTransient(err) && time.Since(began) > slowFailure {
		r.outages.record(query)
	} else {
		r.outages.end(query)
	}
	return entrypoint, err
}

func keyOf(query pod.ImageQuery) string { return fmt.Sprintf("%q", query) }

func isTransient(err error) bool {
	_, refused := errors.AsType[*controller.Refusal](err)
	return err != nil && !refused
}
