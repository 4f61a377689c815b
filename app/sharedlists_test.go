package app

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/projections"
)

func TestWatchesShareAPageOnlyIfItIsFreshEnoughAndOfTheSameQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		reads := 0
		lists := newSharedLists(func(context.Context, projections.Query) ([]projections.Listing, error) {
			mu.Lock()
			reads++
			page := []projections.Listing{{Version: reads}}
			mu.Unlock()
			time.Sleep(10 * time.Millisecond)
			return page, nil
		})
		read := func(ctx context.Context, namespace, selector string, from time.Time) int {
			required, _ := labels.ParseToRequirements(selector)
			page, _, err := lists.page(ctx, projections.Query{Namespace: namespace, Labels: required}, from)
			if err != nil {
				return 0
			}
			return page[0].Version
		}
		began := time.Now()
		leaving, leave := context.WithCancel(t.Context())
		var watches sync.WaitGroup
		watches.Go(func() { assert.Zero(t, read(leaving, "a", "x=1", began)) })
		time.Sleep(time.Millisecond)
		leave()
		for range 100 {
			watches.Go(func() { assert.Equal(t, 1, read(t.Context(), "a", "x=1", began), "the read outlives who asked for it") })
			watches.Go(func() {
				assert.Equal(t, 2, read(t.Context(), "a", "x=1", time.Now()), "a change since then needs one more")
			})
		}
		watches.Wait()
		assert.Equal(t, 3, read(t.Context(), "b", "x=1", began))
		assert.Equal(t, 4, read(t.Context(), "a", "x=2", began))
		time.Sleep(2 * listLifetime)
		synctest.Wait()
		assert.Empty(t, lists.latest)
	})
}
