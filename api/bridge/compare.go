package bridge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const compareEvery = 30 * time.Second

// sighting is what a comparison has seen of a name.
type sighting struct {
	standing
	// owner is the UID whose shard the name is in.
	owner                    string
	storedPhase, objectPhase string
	mirrored                 bool
}

// urgency is lowest for what is plainly out of step, so that that comes before the many that are only unchecked.
func (s *sighting) urgency() int {
	switch {
	case s.mirrored && (s.stream == "" || s.resourceVersion == ""), !s.mirrored && s.stream == "" && s.objectPhase == "":
		return 0
	case s.stream != "" && (!s.mirrored || s.storedPhase != s.objectPhase):
		return 1
	case !events.Phase(s.objectPhase).Finished():
		return 2
	}
	return 3
}

func (b *Bridge) compareSoon() {
	select {
	case b.compareNow <- struct{}{}:
	default:
	}
}

// keepComparing hands a comparison's names over as the workers have room, so that news never waits behind them.
func (b *Bridge) keepComparing(ctx context.Context) {
	for ctx.Err() == nil {
		shards, changed := b.app.Mirrors.Shards()
		due, again := b.compare(ctx, shards), time.After(compareEvery)
		for waiting := true; waiting; {
			for ; len(due) > 0 && b.agenda.Len() < 4*workers; due = due[1:] {
				b.agenda.Add(due[0])
			}
			var room <-chan time.Time
			if len(due) > 0 {
				room = time.After(10 * time.Millisecond)
			}
			select {
			case <-room:
				continue
			case <-again:
			case <-changed:
			case <-b.compareNow:
			case <-ctx.Done():
			}
			waiting = false
		}
	}
}

// compare gives the names of those shards that need a pass. It asks the API server, since a watch may have stalled.
func (b *Bridge) compare(ctx context.Context, shards events.Shards) []key {
	if shards == 0 {
		return nil
	}
	seen := map[key]*sighting{}
	for _, kind := range b.kinds() {
		if err := b.survey(ctx, kind, seen); err != nil && ctx.Err() == nil && !b.isLeftOut(ctx, kind) {
			b.log.Error().Err(err).Str("kind", string(kind)).Msg("cannot compare the cluster with the database")
		}
	}
	if err := b.surveyRefusals(ctx, seen); err != nil && ctx.Err() == nil {
		b.log.Error().Err(err).Msg("cannot read the refusals that stand")
	}
	maps.DeleteFunc(seen, func(k key, s *sighting) bool { return !b.covers(k) || !shards.Has(s.owner) })
	b.agenda.forgetAllBut(seen)
	maps.DeleteFunc(seen, func(k key, s *sighting) bool { return !b.agenda.needs(k, s.standing) })
	return slices.SortedFunc(maps.Keys(seen), func(x, y key) int { return cmp.Compare(seen[x].urgency(), seen[y].urgency()) })
}

// survey adds a kind's names to seen, less those of a namespace that cannot be read.
func (b *Bridge) survey(ctx context.Context, kind events.Kind, seen map[key]*sighting) (failures error) {
	ctx, cancel := context.WithTimeout(ctx, 2*compareEvery)
	defer cancel()
	definition, err := b.definitions.uid(ctx, kind, time.Now())
	if err != nil {
		return err
	}
	sight := func(k key, owner string) *sighting {
		seen[k] = cmp.Or(seen[k], &sighting{standing: standing{definition: definition}, owner: owner})
		return seen[k]
	}
	mirrors, err := b.app.Mirrors.All(ctx, newCaller(), kind)
	if err != nil {
		return err
	}
	for _, mirror := range mirrors {
		sight(keyOf(mirror.Stream), mirror.Stream.UID).mirrored = true
	}
	for _, namespace := range b.namespaces() {
		unlisted := b.eachLive(ctx, kind, namespace, func(live projections.Listing) {
			s := sight(keyOf(live.Stream), live.Stream.UID)
			s.stream, s.version, s.storedPhase = live.Stream.UID, live.Version, string(live.Phase)
		})
		unread := b.eachObject(ctx, kind, namespace, func(meta metav1.Object) {
			s := sight(key{kind, meta.GetNamespace(), meta.GetName()}, streamOf(meta))
			s.resourceVersion, s.objectPhase = meta.GetResourceVersion(), meta.GetLabels()[spec.LabelPhase]
		})
		if err := cmp.Or(unlisted, unread); err != nil {
			failures = errors.Join(failures, err)
			maps.DeleteFunc(seen, func(k key, _ *sighting) bool {
				return k.kind == kind && (k.namespace == namespace || namespace == metav1.NamespaceAll)
			})
		}
	}
	return failures
}

// surveyRefusals adds the names of which nothing is left but a refusal, as after a pass that was cut short.
func (b *Bridge) surveyRefusals(ctx context.Context, seen map[key]*sighting) error {
	return b.eachLive(ctx, events.KindRefusal, metav1.NamespaceAll, func(refusal projections.Listing) {
		k := keyOf(projections.Refused(refusal.Stream))
		seen[k] = cmp.Or(seen[k], &sighting{standing: standing{stream: refusal.Stream.UID}, owner: refusal.Stream.UID})
	})
}

func (b *Bridge) eachLive(ctx context.Context, kind events.Kind, namespace string, visit func(projections.Listing)) error {
	for query := (projections.Query{Kind: kind, Namespace: namespace, Limit: 2_000}); ; {
		page, err := b.app.Mirrors.Listings(ctx, newCaller(), query)
		for _, live := range page {
			if wantsMirror(live) {
				visit(live)
			}
			query.After = projections.Cursor{CreatedAt: live.CreatedAt, UID: live.Stream.UID}
		}
		if err != nil || len(page) < query.Limit {
			return err
		}
	}
}

func (b *Bridge) eachObject(ctx context.Context, kind events.Kind, namespace string, visit func(metav1.Object)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		b.cluster.ours(&options)
		return b.cluster.metadata.Resource(resourceOf(kind)).Namespace(namespace).List(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		visit(item.(metav1.Object))
		return nil
	})
}
