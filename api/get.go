package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// find gives what the request names. A uid picks one out of those that have had the name.
func (s *Server) find(r *http.Request, kind events.Kind, withManifest bool) (projections.Listing, error) {
	return s.findStream(r.Context(), events.Stream{UID: r.URL.Query().Get("uid"), Kind: kind, Namespace: namespaceOf(r), Name: nameOf(r)}, withManifest)
}

// findStream goes by the name alone if the UID is empty.
func (s *Server) findStream(ctx context.Context, stream events.Stream, withManifest bool) (projections.Listing, error) {
	if stream.UID == "" {
		return s.findByName(ctx, stream.Kind, stream.Namespace, stream.Name, withManifest)
	}
	listing, err := s.listingOf(ctx, stream, withManifest)
	return listing, about(stream.Kind, stream.Name, err)
}

// findByName gives the live object, else the newest that had the name.
func (s *Server) findByName(ctx context.Context, kind events.Kind, namespace, name string, withManifest bool) (projections.Listing, error) {
	if name != latest {
		listing, err := s.Store.Find(ctx, kind, namespace, name, withManifest)
		return listing, about(kind, name, err)
	}
	newest, err := s.Store.List(ctx, projections.Query{Kind: kind, Namespace: namespace, Limit: 1, WithManifest: withManifest})
	if err != nil || len(newest) == 0 {
		return projections.Listing{}, about(kind, name, cmp.Or(err, controller.ErrNotFound))
	}
	return newest[0], nil
}

// listingOf reads the history only of a stream whose name has since gone to another.
func (s *Server) listingOf(ctx context.Context, stream events.Stream, withManifest bool) (projections.Listing, error) {
	listing, err := s.Store.Find(ctx, stream.Kind, stream.Namespace, stream.Name, withManifest)
	if err != nil || listing.Stream == stream {
		return listing, err
	}
	heads, err := s.Store.Heads(ctx, stream.UID)
	if err != nil || len(heads) == 0 || heads[0].Stream != stream {
		return listing, cmp.Or(err, controller.ErrNotFound)
	}
	history, err := s.Store.Events(ctx, stream.UID, 0, 0)
	return projections.Rebuild(stream, history), err
}

func (s *Server) findLive(r *http.Request, kind events.Kind) (projections.Listing, error) {
	listing, err := s.find(r, kind, false)
	if err == nil && !listing.Live {
		err = about(kind, nameOf(r), controller.ErrNotFound)
	}
	return listing, err
}

func (s *Server) get(kind events.Kind) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		selected := parseFields(r.URL.Query().Get("fields"))
		if r.URL.Query().Get("at") != "" {
			shown, err := s.getAt(r, kind, selected)
			return s.hideHolders(r, kind, shown), err
		}
		listing, err := s.find(r, kind, needsManifest(kind, selected))
		if err == nil && !listing.Live && kind != events.KindWorkflow {
			err = about(kind, nameOf(r), controller.ErrNotFound)
		}
		if err != nil {
			return nil, err
		}
		shown, err := s.render(r.Context(), listing, selected)
		return s.hideHolders(r, kind, shown), err
	}
}

// needsFold reports whether the selection has more than a listing holds.
func needsFold(kind events.Kind, selected fields) bool {
	return kind == events.KindWorkflow &&
		slices.ContainsFunc(projections.FoldedFields, func(name string) bool { return selected.keeps("status", name) })
}

func needsManifest(kind events.Kind, selected fields) bool {
	return !needsFold(kind, selected) &&
		(selected.keeps("spec") || selected.keeps("metadata", "annotations") || selected.keeps("metadata", "generateName"))
}

// render reads the history only if it must, so polling a phase costs the same for a workflow of any size.
func (s *Server) render(ctx context.Context, listing projections.Listing, selected fields) (json.RawMessage, error) {
	object := projections.ObjectOf(listing)
	if needsFold(listing.Stream.Kind, selected) {
		state, err := controller.LoadWorkflow(ctx, s.Store, listing.Stream)
		if err != nil {
			return nil, err
		}
		object = projections.WholeWorkflow(state)
	}
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return selected.apply(encoded)
}
