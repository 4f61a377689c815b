package app

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/wakeline/wakeline/projections"
)

// listLifetime is how long a page is kept for other watches, and listTimeout how long it may take to read.
const listLifetime, listTimeout = time.Second, 30 * time.Second

// sharedLists lets watches that select the same workflows read each page once between them.
type sharedLists struct {
	list   lister
	mu     sync.Mutex
	latest map[string]*sharedPage
}

type sharedPage struct {
	askedAt time.Time
	// read is closed once the rest is set.
	read chan struct{}
	page []projections.Listing
	err  error
}

func newSharedLists(list lister) *sharedLists {
	return &sharedLists{list: list, latest: map[string]*sharedPage{}}
}

// page gives one that was asked of the store no earlier than from, and says when. The caller must not change it. The store
// is asked once at a time for each query, so the more watches wait, the more share an answer.
func (l *sharedLists) page(ctx context.Context, query projections.Query, from time.Time) ([]projections.Listing, time.Time, error) {
	key := fmt.Sprintf("%#v", query)
	for {
		shared := l.join(ctx, key, query, from)
		select {
		case <-shared.read:
		case <-ctx.Done():
			return nil, from, ctx.Err()
		}
		if !shared.askedAt.Before(from) {
			return shared.page, shared.askedAt, shared.err
		}
	}
}

func (l *sharedLists) join(ctx context.Context, key string, query projections.Query, from time.Time) *sharedPage {
	l.mu.Lock()
	defer l.mu.Unlock()
	if latest := l.latest[key]; latest != nil && (!latest.askedAt.Before(from) || !latest.isRead()) {
		return latest
	}
	shared := &sharedPage{askedAt: time.Now(), read: make(chan struct{})}
	l.latest[key] = shared
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout) // Others wait for it too.
		defer cancel()
		shared.page, shared.err = l.list(ctx, query)
		close(shared.read)
		time.AfterFunc(listLifetime, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.latest[key] == shared {
				delete(l.latest, key)
			}
		})
	}()
	return shared
}

func (p *sharedPage) isRead() bool {
	select {
	case <-p.read:
		return true
	default:
		return false
	}
}
