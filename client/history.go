package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Reader reads a stream's history from its start. Once it knows the stream's UID it keeps to it, even
// if the name goes to another.
type Reader struct {
	client *Client
	stream events.Stream
	after  int
}

// History starts to read the object of that name. uid may be empty.
func (c *Client) History(kind events.Kind, name, uid string) *Reader {
	return &Reader{client: c, stream: events.Stream{UID: uid, Kind: kind, Namespace: c.Namespace, Name: name}}
}

// Stream is the one that is read. Its UID is known once an entry is.
func (r *Reader) Stream() events.Stream { return r.stream }

// Read hands the entries that have not been read yet to use.
func (r *Reader) Read(ctx context.Context, use func(projections.Entry)) error {
	return r.read(ctx, false, use)
}

// Await is Read, but waits until there is an entry, through any outage of the server.
func (r *Reader) Await(ctx context.Context, use func(projections.Entry)) error {
	for before := r.after; r.after == before; {
		err := r.read(ctx, true, use)
		if _, outage := errors.AsType[UnreachableError](err); outage && ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(250 * time.Millisecond):
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) read(ctx context.Context, wait bool, use func(projections.Entry)) error {
	for more := true; more; {
		query := url.Values{"uid": {r.stream.UID}, "after": {strconv.Itoa(r.after)}, "wait": {strconv.FormatBool(wait)}}
		route := r.client.Route(r.stream.Kind, r.stream.Name, "history")
		page, err := Call[projections.History](ctx, r.client, http.MethodGet, route, query, nil)
		if err != nil {
			return err
		}
		r.stream.UID, r.stream.Name, more = page.UID, page.Name, page.More
		for _, entry := range page.Events {
			r.after = entry.Version
			use(entry)
		}
	}
	return nil
}

// Replica is a workflow's history, folded on the client's side.
type Replica struct {
	*history.Workflow
	reader *Reader
	// OnRecord, if set, is called after each record is applied. Guard, if set, is held for both.
	OnRecord func(events.Record)
	Guard    sync.Locker
}

// Replica starts to follow a workflow. uid may be empty. It has no state before Sync.
func (c *Client) Replica(name, uid string) *Replica {
	return &Replica{reader: c.History(events.KindWorkflow, name, uid)}
}

// Sync applies what has happened so far.
func (r *Replica) Sync(ctx context.Context) error { return r.reader.Read(ctx, r.apply) }

// Await applies what happens next.
func (r *Replica) Await(ctx context.Context) error { return r.reader.Await(ctx, r.apply) }

func (r *Replica) apply(entry projections.Entry) {
	if r.Guard != nil {
		r.Guard.Lock()
		defer r.Guard.Unlock()
	}
	if r.Workflow == nil {
		r.Workflow = history.New(r.reader.stream)
	}
	record := entry.Record()
	r.Apply(record)
	if r.OnRecord != nil {
		r.OnRecord(record)
	}
}
