package postgres

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wakeline/wakeline/adapters/postgres/queries"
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

// Peers is a controller.Peers on the store's database.
type Peers struct {
	pools  *pools
	levels *controller.Levels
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
	return &Peers{pools: s.pools, levels: s.levels, sender: rand.Text(), signal: make(chan struct{}, 1)}
}

// Renew takes or extends a lease, raises the format level if it can, and gives all that have a lease.
func (p *Peers) Renew(ctx context.Context, replica string, length time.Duration) ([]string, error) {
	renewed, err := on(p.pools.reserved).Renew(ctx, queries.RenewParams{
		Replica: replica,
		Length:  pgtype.Interval{Microseconds: length.Microseconds(), Valid: true},
		Reads:   int(p.levels.Format.Level),
	})
	if err != nil {
		return nil, err
	}
	if err := p.levels.Hear(events.Level(renewed.FormatLevel)); err != nil {
		return nil, err
	}
	return renewed.Leaseholders, nil
}

// Resign ends a lease now.
func (p *Peers) Resign(ctx context.Context, replica string) error {
	return on(p.pools.reserved).Resign(ctx, replica)
}

// Tell has news sent with the next NOTIFY.
func (p *Peers) Tell(news controller.News) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.untold.Due |= news.Due
	p.untold.Pools |= news.Pools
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
	if p.pools.behindPooler {
		return
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for ctx.Err() == nil {
			sleep(ctx, newsEvery)
			select {
			case <-p.signal:
				p.send(ctx)
			case <-ctx.Done():
			}
		}
	})
	for ctx.Err() == nil {
		p.listen(ctx, hear)
		sleep(ctx, time.Second)
	}
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

func (p *Peers) send(ctx context.Context) {
	p.mu.Lock()
	news := p.untold
	p.untold = controller.News{}
	p.mu.Unlock()
	var payloads []string
	for len(news.Changed) > 0 || news.Due|news.Pools != 0 {
		part := min(len(news.Changed), streamsPerNews)
		told := notice{controller.News{Changed: news.Changed[:part], Due: news.Due, Pools: news.Pools}, p.sender}
		payload, _ := json.Marshal(told) // Strings always encode.
		payloads, news = append(payloads, string(payload)), controller.News{Changed: news.Changed[part:]}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = on(p.pools.shared).Notify(ctx, queries.NotifyParams{Channel: newsChannel, Payloads: payloads}) // It is a hint.
}

// listen returns when its connection fails. Polling covers the gap.
func (p *Peers) listen(ctx context.Context, hear func(controller.News)) {
	conn, err := p.pools.connectApart(ctx)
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
		err = json.Unmarshal([]byte(notification.Payload), &heard)
		if err == nil && heard.From != p.sender {
			hear(heard.News)
		}
	}
}
