package access

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// RememberFor is how long an answer of the cluster's is used, and so how long a revoked right lasts.
	RememberFor = 10 * time.Second
	cacheSize   = 10_000
	askTimeout  = 10 * time.Second
)

// cache keeps answers briefly, and asks once for all who want the same at one time. It keeps no error.
type cache[V any] struct {
	now     func() time.Time
	answers *lru.Cache[string, answer[V]]
	asking  singleflight.Group
}

type answer[V any] struct {
	value V
	at    time.Time
}

func newCache[V any](now func() time.Time) *cache[V] {
	answers, _ := lru.New[string, answer[V]](cacheSize) // The size is positive.
	return &cache[V]{now: now, answers: answers}
}

func (c *cache[V]) get(ctx context.Context, key string, ask func(context.Context) (V, error)) (V, error) {
	if known, has := c.answers.Get(key); has && c.now().Sub(known.at) < RememberFor {
		return known.value, nil
	}
	shared, err, _ := c.asking.Do(key, func() (any, error) {
		// One caller's hanging up must not fail the others.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
		defer cancel()
		at := c.now()
		value, err := ask(ctx)
		if err == nil {
			c.answers.Add(key, answer[V]{value, at})
		}
		return value, err
	})
	return shared.(V), err
}
