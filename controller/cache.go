package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Caches keeps memoized outputs. Each key of a cache is a stream, named CACHE/KEY. The stream named CACHE says when
// the whole was last cleared.
type Caches struct {
	store     Store
	committer *committer
}

func cacheStream(namespace, name string) events.Stream {
	uid := uuid.NewSHA1(uuid.NameSpaceURL, []byte("wakeline:cache/"+namespace+"/"+name))
	return events.Stream{UID: uid.String(), Kind: events.KindCacheEntry, Namespace: namespace, Name: name}
}

// Clear voids every entry that a namespace's cache has now.
func (c *Caches) Clear(ctx context.Context, actor, namespace, cache string) error {
	if len(validation.IsConfigMapKey(cache)) > 0 {
		return &workflow.Refusal{Reason: "the name of a cache is letters, digits, '-', '_' and '.'"}
	}
	return untilNoConflict(ctx, func() error {
		change, err := c.change(ctx, cacheStream(namespace, cache), c.store.Now(), actor, events.CacheCleared{})
		if err != nil {
			return err
		}
		return c.committer.commitShared(ctx, change)
	})
}

// read gives nil if the key has no entry.
func (c *Caches) read(ctx context.Context, namespace string, key events.CacheKey) (*events.CacheEntry, error) {
	entry, err := c.lastSaved(ctx, namespace, key.Cache+"/"+key.Key)
	if entry == nil {
		return nil, err
	}
	cleared, err := c.lastSaved(ctx, namespace, key.Cache)
	if err != nil || (cleared != nil && !cleared.SavedAt.Before(entry.SavedAt)) {
		return nil, err
	}
	return entry, nil
}

func (c *Caches) lastSaved(ctx context.Context, namespace, name string) (*events.CacheEntry, error) {
	listing, err := c.store.Find(ctx, events.KindCacheEntry, namespace, name, true)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if _, err := readTip(ctx, c.store, listing.Stream.UID, listing.Version); err != nil {
		return nil, err
	}
	entry := &events.CacheEntry{}
	return entry, json.Unmarshal(listing.Manifest, entry)
}

// changes saves what has been memoized. Of several for one key, the last counts.
func (c *Caches) changes(ctx context.Context, decided *decisions) (changes []Change, _ error) {
	for _, record := range slices.Backward(decided.records) {
		memoized, is := record.Event.(events.OutputsMemoized)
		if !is {
			continue
		}
		stream := cacheStream(decided.state.Stream.Namespace, memoized.Cache+"/"+memoized.Key)
		if slices.ContainsFunc(changes, func(change Change) bool { return change.Stream == stream }) {
			continue
		}
		change, err := c.change(ctx, stream, decided.now, events.ActorController, decided.state.EntryFor(memoized))
		if err != nil {
			return nil, fmt.Errorf("save cache entry %s: %w", stream.Name, err)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

func (c *Caches) change(
	ctx context.Context, stream events.Stream, now time.Time, actor string, event events.Event,
) (Change, error) {
	current, err := c.store.Find(ctx, stream.Kind, stream.Namespace, stream.Name, false)
	if errors.Is(err, ErrNotFound) {
		current.CreatedAt = now
	} else if err != nil {
		return Change{}, err
	}
	tip, err := readTip(ctx, c.store, stream.UID, current.Version)
	if err != nil {
		return Change{}, err
	}
	record := events.Record{Version: current.Version + 1, Time: now, Actor: actor, Event: event}
	return Change{
		Stream: stream, Expected: current.Version, Tip: tip, Records: []events.Record{record},
		Listing: projections.OfCacheEntry(stream, current.CreatedAt, record),
	}, nil
}
