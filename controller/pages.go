package controller

import (
	"context"
	"fmt"

	"github.com/wakeline/wakeline/events"
)

// PageBytes is the stored size at which a page of a history ends early.
const PageBytes = 4 << 20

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

// Cursor reads a history a page at a time, so that only the state is ever held whole.
type Cursor struct {
	store Histories
	uid   string
	after int
	// limit starts low and follows the size of the events, since a store may have to fetch what it then leaves out.
	limit int
	ended bool
}

const firstPage, longestPage, pageGrowth = 100, 5_000, 8

// NewCursor starts after a version.
func NewCursor(store Histories, uid string, after int) *Cursor {
	return &Cursor{store: store, uid: uid, after: after, limit: firstPage}
}

// Ended reports whether the last page has been passed.
func (c *Cursor) Ended() bool { return c.ended }

// Peek gives the next page, the same again until Pass.
func (c *Cursor) Peek(ctx context.Context) (Page, error) {
	page, err := c.store.Page(ctx, c.uid, c.after, c.limit)
	if err != nil {
		return Page{}, fmt.Errorf("read history: %w", err)
	}
	return page, nil
}

// Pass moves on from the page that Peek gave.
func (c *Cursor) Pass(page Page) {
	c.ended = !page.More
	if count := len(page.Records); count > 0 {
		c.after = page.Records[count-1].Version
		c.limit = max(1, min(longestPage, count*pageGrowth, count*PageBytes/max(1, page.Bytes)))
	}
}

// CatchUp applies a stream's records after a version.
func CatchUp(ctx context.Context, store Histories, uid string, after int, apply func(events.Record)) error {
	for cursor := NewCursor(store, uid, after); !cursor.Ended(); {
		page, err := cursor.Peek(ctx)
		if err != nil {
			return err
		}
		for _, record := range page.Records {
			apply(record)
		}
		cursor.Pass(page)
	}
	return nil
}
