package postgres

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

const (
	newsChannel = "wakeline"
	// newsEvery gathers a busy replica's news: each NOTIFY takes a lock that is shared by the whole server.
	newsEvery = 10 * time.Millisecond
	// streamsPerNews keeps a payload under NOTIFY's 8,000 bytes with the longest names that Kubernetes allows.
	streamsPerNews = 16
	// maxUntold bounds what waits to be sent. Readers poll too, so the rest is only seen later.
	maxUntold = 16 * streamsPerNews
)

var renewQuery, notifyQuery = query("renew"), query("notify")

// Peers is a controller.Peers on the store's database.
type Peers struct {
	store *Store
	// sender tells this process's own news from the others'.
	sender string

	mu     sync.Mutex
	untold controller.News
	signal chan struct{}
}

type notice struct {
	controller.News
	From string `json:"from"`
}

// Peers sends and hears nothing until its Run.
func (s *Store) Peers() *Peers {
	return &Peers{store: s, sender: rand.Text(), signal: make(chan struct{}, 1)}
}

// Renew takes or extends a lease, raises the format level if it can, and gives all that have a lease.
func (p *Peers) Renew(ctx context.Context, replica string, length time.Duration) ([]string, error) {
	var level events.Level
	var leaseholders []string
	levels := p.store.levels
	row := p.store.reserved.QueryRow(ctx, renewQuery, replica, length, levels.Format.Level)
	if err := row.Scan(&level, &leaseholders); err != nil {
		return nil, err
	}
	if err := levels.Hear(level); err != nil {
		return nil, err
	}
	return leaseholders, nil
}

// Resign ends a lease now.
func (p *Peers) Resign(ctx context.Context, replica string) error {
	_, err := p.store.reserved.Exec(ctx, "DELETE FROM replicas WHERE name = $1", replica)
	return err
}

// Tell has news sent with the next NOTIFY.
func (p *Peers) Tell(news controller.News) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.untold.Due |= news.Due
	for _, stream := range news.Changed {
		watchable := stream.Kind != events.KindLock && stream.Kind != events.KindCacheEntry
		if watchable && len(p.untold.Changed) < maxUntold && !slices.Contains(p.untold.Changed, stream) {
			p.untold.Changed = append(p.untold.Changed, stream)
		}
	}
	select {
	case p.signal <- struct{}{}:
	default:
	}
}

// Run sends this replica's news and passes on the others' until ctx ends. Behind a pooler it does neither, since
// LISTEN needs a session.
func (p *Peers) Run(ctx context.Context, hear func(controller.News)) {
	if p.store.pooled {
		return
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for sleep(ctx, newsEvery) {
			select {
			case <-p.signal:
				p.send(ctx)
			case <-ctx.Done():
			}
		}
	})
	for {
		p.listen(ctx, hear)
		if !sleep(ctx, time.Second) {
			return
		}
	}
}

func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (p *Peers) send(ctx context.Context) {
	p.mu.Lock()
	news := p.untold
	p.untold = controller.News{}
	p.mu.Unlock()
	var payloads []string
	for len(news.Changed) > 0 || news.Due != 0 {
		part := min(len(news.Changed), streamsPerNews)
		payload, _ := json.Marshal(notice{controller.News{Changed: news.Changed[:part], Due: news.Due}, p.sender}) // Strings always encode.
		payloads, news = append(payloads, string(payload)), controller.News{Changed: news.Changed[part:]}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = p.store.pool.Exec(ctx, notifyQuery, newsChannel, payloads) // It is a hint.
}

// listen returns when its connection fails. Polling covers the gap.
func (p *Peers) listen(ctx context.Context, hear func(controller.News)) {
	conn, err := pgx.ConnectConfig(ctx, p.store.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer conn.Close(ctx) //nolint:errcheck // It has only listened.
	if _, err := conn.Exec(ctx, "LISTEN "+newsChannel); err != nil {
		return
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		var heard notice
		if json.Unmarshal([]byte(notification.Payload), &heard) == nil && heard.From != p.sender {
			hear(heard.News)
		}
	}
}
