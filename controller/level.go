package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/wakeline/wakeline/events"
)

// ErrOutdated says that a store's format level is above what this release reads. It can append nothing, and gets no
// lease.
var ErrOutdated = errors.New("a newer release has raised the database's format level")

// asideFor is how long a stream is left alone whose history, or whose lock's, a newer release has written to.
const asideFor = 30 * time.Second

// levelClock tells a decision its time, and the format level that it may write.
type levelClock interface {
	clock
	Level() events.Level
}

// Levels is what one replica knows of its store's format level. Every Store keeps one.
type Levels struct {
	// Format is what the replica reads.
	Format events.Format

	mu       sync.Mutex
	stored   events.Level
	outdated chan struct{}
}

// NewLevels is for a replica that has yet to Hear from its store.
func NewLevels(format events.Format) *Levels {
	return &Levels{Format: format, outdated: make(chan struct{})}
}

// Hear takes the store's level, and gives ErrOutdated if the replica does not read that.
func (l *Levels) Hear(stored events.Level) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if stored > l.Format.Level {
		select {
		case <-l.outdated:
		default:
			close(l.outdated)
		}
		return fmt.Errorf("%w to %d, and this one reads up to %d", ErrOutdated, stored, l.Format.Level)
	}
	l.stored = stored
	return nil
}

// Writable is the highest level that every live replica is known to read.
func (l *Levels) Writable() events.Level {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stored
}

// Outdated is closed once Hear has given ErrOutdated.
func (l *Levels) Outdated() <-chan struct{} { return l.outdated }

// Admit refuses records that are above the writable level. That costs nothing except during an upgrade.
func (l *Levels) Admit(records []events.Record) error {
	if writable := l.Writable(); writable < l.Format.Level {
		return writable.Admit(records)
	}
	return nil
}

// readTip is for a stream that is known by its listing, which is made from its last event. It gives
// events.ErrNewerFormat if the listing may hold what this release would drop.
func readTip(ctx context.Context, store Store, uid string, version int) (*events.Tip, error) {
	tip := &events.Tip{Version: version}
	if version == 0 {
		return tip, nil
	}
	last, err := store.Events(ctx, uid, version-1, 1)
	if len(last) > 0 {
		tip.Hash = last[0].Hash
	}
	return tip, err
}
