package controller

import (
	"context"
	"fmt"

	"github.com/wakeline/wakeline/events"
)

// PageBytes is the stored size at which a page of a history ends early.
const PageBytes = 4 << 20

// ErrDiverged says that a history no longer has the event that a state was folded up to. The state must be thrown
// away, so this is a conflict like any other.
var ErrDiverged = fmt.Errorf("%w: its history does not have the last event that was folded", ErrConflict)

// Page is some of a history.
type Page struct {
	Records []events.Record
	// Bytes is their stored size. More says that the page is full, so that others may follow.
	Bytes int
	More  bool
}

// Weight is about the memory of the page.
func (p Page) Weight() int {
	const perRecord = 256
	return p.Bytes + perRecord*len(p.Records)
}

// Cursor reads a history a page at a time, so that only the state is ever held whole. Each read begins with the
// last event that is known, so a state is never made of two histories.
type Cursor struct {
	store Histories
	uid   string
	tip   events.Tip
	// overlaps says that the next read begins with the tip's own event.
	overlaps bool
	// limit starts low and follows the size of the events, since a store may have to fetch what it then leaves out.
	limit int
	ended bool
}

const firstPage, longestPage, pageGrowth = 100, 5_000, 8

// NewCursor starts after a version.
func NewCursor(store Histories, uid string, after int) *Cursor {
	return &Cursor{store: store, uid: uid, tip: events.Tip{Version: after}, limit: firstPage}
}

// CursorAt starts after a tip. If that has no hash, it learns it.
func CursorAt(store Histories, uid string, tip events.Tip) *Cursor {
	return &Cursor{store: store, uid: uid, tip: tip, overlaps: tip.Version > 0, limit: firstPage}
}

// Tip is that of the pages that have been passed.
func (c *Cursor) Tip() events.Tip { return c.tip }

// Ended reports whether the last page has been passed.
func (c *Cursor) Ended() bool { return c.ended }

// Peek gives the next page, the same again until Pass.
func (c *Cursor) Peek(ctx context.Context) (Page, error) {
	if !c.overlaps {
		return c.read(ctx, c.tip.Version, c.limit)
	}
	page, err := c.read(ctx, c.tip.Version-1, c.limit+1)
	if err != nil {
		return Page{}, err
	}
	hasTip := len(page.Records) > 0 && page.Records[0].Version == c.tip.Version
	if c.tip.Hash != "" && (!hasTip || page.Records[0].Hash != c.tip.Hash) {
		return Page{}, ErrDiverged
	}
	if hasTip {
		c.tip, page.Records = page.Records[0].Tip(), page.Records[1:]
	}
	if page.More && len(page.Records) == 0 {
		return c.read(ctx, c.tip.Version, c.limit) // The tip's event has filled the page.
	}
	return page, nil
}

func (c *Cursor) read(ctx context.Context, after, limit int) (Page, error) {
	page, err := c.store.Page(ctx, c.uid, after, limit)
	if err != nil {
		return Page{}, fmt.Errorf("read history: %w", err)
	}
	return page, nil
}

// Pass moves on from the page that Peek gave.
func (c *Cursor) Pass(page Page) {
	c.ended = !page.More
	if count := len(page.Records); count > 0 {
		c.tip, c.overlaps = page.Records[count-1].Tip(), true
		c.limit = max(1, min(longestPage, count*pageGrowth, count*PageBytes/max(1, page.Bytes)))
	}
}

func (c *Cursor) applyRest(ctx context.Context, apply func(events.Record)) error {
	for !c.Ended() {
		page, err := c.Peek(ctx)
		if err != nil {
			return err
		}
		for _, record := range page.Records {
			apply(record)
		}
		c.Pass(page)
	}
	return nil
}

// CatchUp applies a stream's records after a version.
func CatchUp(ctx context.Context, store Histories, uid string, after int, apply func(events.Record)) error {
	return NewCursor(store, uid, after).applyRest(ctx, apply)
}

// Follow applies a stream's records after a tip, and moves the tip on. A state that is kept, or appended from, is
// caught up by this and not by CatchUp.
func Follow(ctx context.Context, store Histories, uid string, tip *events.Tip, apply func(events.Record)) error {
	cursor := CursorAt(store, uid, *tip)
	err := cursor.applyRest(ctx, apply)
	*tip = cursor.Tip()
	return err
}
