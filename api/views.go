package api

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/projections"
)

const (
	// viewLifetime is how long a view outlasts its last use.
	viewLifetime      = 10 * time.Second
	selectionsInAView = 8
)

// views has the workflows that watches have lately shown. A change is folded onto what was there, and is
// encoded once for all who watch.
type views struct {
	server *Server
	mu     sync.Mutex
	byUID  map[string]*view
}

type view struct {
	expiry *time.Timer

	mu      sync.Mutex
	state   *workflow.State
	version int
	// encoded has the workflow at version, for each `fields` that has been asked for.
	encoded map[string]json.RawMessage
}

func newViews(s *Server) *views { return &views{server: s, byUID: map[string]*view{}} }

func (v *views) of(uid string) *view {
	v.mu.Lock()
	defer v.mu.Unlock()
	found := v.byUID[uid]
	if found == nil {
		found = &view{expiry: time.AfterFunc(viewLifetime, func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			delete(v.byUID, uid)
		})}
		v.byUID[uid] = found
	}
	found.expiry.Reset(viewLifetime)
	return found
}

// render gives a workflow as of the listing's version or a later one, and says which. The caller must not change it.
func (v *views) render(ctx context.Context, listing projections.Listing, selection string) (json.RawMessage, int, error) {
	if listing.Version == 0 {
		return purged(listing)
	}
	shown := v.of(listing.Stream.UID)
	shown.mu.Lock()
	defer shown.mu.Unlock()
	if encoded := shown.encoded[selection]; encoded != nil && shown.version >= listing.Version {
		return encoded, shown.version, nil
	}
	selected, _ := parseFields(selection).under("result", "object")
	object, version, err := shown.read(ctx, v.server, listing, selected)
	if errors.Is(err, controller.ErrNotFound) {
		return purged(listing)
	} else if err != nil {
		return nil, 0, err
	}
	encoded, err := json.Marshal(object)
	if err == nil {
		encoded, err = selected.apply(encoded)
	}
	if version > shown.version {
		shown.version, shown.encoded = version, map[string]json.RawMessage{}
	}
	if err == nil && version == shown.version && len(shown.encoded) < selectionsInAView {
		shown.encoded[selection] = encoded
	}
	return encoded, version, err
}

// purged shows what little is known of a workflow whose history has gone.
func purged(listing projections.Listing) (json.RawMessage, int, error) {
	encoded, err := json.Marshal(projections.ObjectOf(listing))
	return encoded, listing.Version, err
}

func (v *view) read(ctx context.Context, s *Server, listing projections.Listing, selected fields) (_ object, version int, err error) {
	stream := listing.Stream
	if !needsFold(stream.Kind, selected) {
		if needsManifest(stream.Kind, selected) {
			listing, err = s.Store.Get(ctx, stream.UID, true)
		}
		return projections.ObjectOf(listing), listing.Version, err
	}
	state := v.state
	if v.state = nil; state == nil { // It is put back only if the fold neither fails nor panics.
		state = workflow.New(stream)
	}
	if err := controller.CatchUp(ctx, s.Store, stream.UID, state.Version, state.Apply); err != nil {
		return object{}, 0, err
	} else if state.Version == 0 {
		return object{}, 0, controller.ErrNotFound
	}
	if !state.Finished() {
		v.state = state
	}
	return projections.WholeWorkflow(state), state.Version, nil
}
