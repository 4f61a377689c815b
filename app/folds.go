package app

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	// foldLifetime is how long a fold outlasts its last use.
	foldLifetime = 15 * time.Second
	// keptFolds bounds how many are kept, and keptEvents the events that the finished among them hold together.
	keptFolds, keptEvents = 10_000, 250_000
	selectionsInAFold     = 8
)

// folds is the one cache of folded workflows. Gets, watches, logs, artifacts and pages all read through it, so a
// change is folded once, onto what was there.
type folds struct {
	store Store

	mu     sync.Mutex
	byUID  *simplelru.LRU[string, *fold]
	weight int
}

// fold is one workflow, as of some version.
type fold struct {
	stream events.Stream
	// expiry and weight are guarded by the cache's mutex.
	expiry *time.Timer
	weight int

	mu sync.Mutex
	folded
}

// folded is what a history has given. It is lent, and its borrower neither changes nor keeps it.
type folded struct {
	run *workflow.State
	// lastAt is the time of the last event, which tells this history from another that has come to have its UID.
	lastAt time.Time
	// records is the history itself, once a page has asked for that.
	records      []events.Record
	keepsRecords bool
	// onlySaved has the pods that are gone, and savedWhole those whose steps' logs are saved with all that they have.
	onlySaved, savedWhole map[string]bool
	// encoded has the workflow as it stands, for each selection of fields that has been asked for.
	encoded map[string]json.RawMessage
}

func newFolds(store Store) *folds {
	f := &folds{store: store}
	f.byUID, _ = simplelru.NewLRU(keptFolds, func(_ string, dropped *fold) { // The size is positive.
		dropped.expiry.Stop()
		f.weight -= dropped.weight
	})
	return f
}

// of gives a workflow's place in the cache. It stays usable when the cache lets go of it.
func (f *folds) of(stream events.Stream) *fold {
	f.mu.Lock()
	defer f.mu.Unlock()
	if kept, has := f.byUID.Get(stream.UID); has && kept.stream == stream {
		kept.expiry.Reset(foldLifetime)
		return kept
	}
	fresh := &fold{stream: stream}
	fresh.expiry = time.AfterFunc(foldLifetime, func() { f.drop(fresh) })
	f.byUID.Remove(stream.UID)
	f.byUID.Add(stream.UID, fresh)
	return fresh
}

// passing is for a reader of many workflows, which must not push out those that others keep asking for.
func (f *folds) passing(stream events.Stream) *fold {
	f.mu.Lock()
	defer f.mu.Unlock()
	if kept, has := f.byUID.Peek(stream.UID); has && kept.stream == stream {
		return kept
	}
	return &fold{stream: stream}
}

func (f *folds) drop(expired *fold) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if kept, _ := f.byUID.Peek(expired.stream.UID); kept == expired {
		f.byUID.Remove(expired.stream.UID)
	}
}

// weigh makes room for a fold. An unfinished one weighs nothing, since no more of those are kept than are running.
func (f *folds) weigh(used *fold) {
	weight := 0
	if used.run.Finished() {
		weight = used.run.Version
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if kept, _ := f.byUID.Peek(used.stream.UID); kept != used {
		return
	}
	f.weight += weight - used.weight
	used.weight = weight
	for f.weight > max(keptEvents, weight) {
		f.byUID.RemoveOldest()
	}
}

// freshness says what a borrower needs of a fold.
type freshness struct {
	// version, if set, is content with one that has reached it, without asking the store.
	version     int
	withRecords bool
}

// lend brings a fold up to date, and lets use read it alone. A workflow that has been purged gives ErrNotFound.
func (f *folds) lend(ctx context.Context, kept *fold, needs freshness, use func(*folded) error) error {
	kept.mu.Lock()
	defer kept.mu.Unlock()
	current := kept.folded
	kept.folded = folded{} // It is put back only if the fold does not panic.
	if current.run == nil || needs.withRecords && !current.keepsRecords {
		current = newFolded(kept.stream, needs.withRecords)
	}
	var err error
	if needs.version == 0 || current.run.Version < needs.version {
		err = current.catchUp(ctx, f.store)
	}
	kept.folded = current
	if err != nil {
		return err
	}
	f.weigh(kept)
	return use(&kept.folded)
}

func newFolded(stream events.Stream, keepsRecords bool) folded {
	return folded{
		run: workflow.New(stream), keepsRecords: keepsRecords,
		onlySaved: map[string]bool{}, savedWhole: map[string]bool{},
	}
}

// catchUp reads its last event again. If that has gone, with a purge or with commits that the database has lost, it
// starts over.
func (f *folded) catchUp(ctx context.Context, store Store) error {
	stream := f.run.Stream
	if f.run.Version > 0 {
		const glimpse = 100
		records, err := store.Events(ctx, stream.UID, f.run.Version-1, glimpse)
		if err != nil {
			return err
		}
		if len(records) == 0 || !records[0].Time.Equal(f.lastAt) {
			*f = newFolded(stream, f.keepsRecords)
			return f.catchUp(ctx, store)
		}
		for _, record := range records[1:] {
			f.apply(record)
		}
		if len(records) < glimpse {
			return nil
		}
	}
	if err := controller.CatchUp(ctx, store, stream.UID, f.run.Version, f.apply); err != nil {
		return err
	}
	if f.run.Version == 0 {
		return ErrNotFound
	}
	return nil
}

func (f *folded) apply(record events.Record) {
	f.run.Apply(record)
	f.lastAt, f.encoded = record.Time, nil
	if f.keepsRecords {
		f.records = append(f.records, record)
	}
	switch e := record.Event.(type) {
	case events.LogSaved:
		f.savedWhole[e.Pod] = e.Rotated || (!e.Cut && e.Problem == "")
	case events.PodDeleted:
		f.onlySaved[e.Pod] = true
	}
}

// encode gives the selected fields of the whole workflow, the same bytes to all who ask. Nobody may change them.
func (f *folded) encode(selected Fields) (json.RawMessage, error) {
	if encoded, has := f.encoded[selected.key]; has {
		return encoded, nil
	}
	encoded, err := selected.encode(projections.WholeWorkflow(f.run))
	if err != nil {
		return nil, err
	}
	if f.encoded == nil {
		f.encoded = map[string]json.RawMessage{}
	}
	if len(f.encoded) < selectionsInAFold {
		f.encoded[selected.key] = encoded
	}
	return encoded, nil
}
