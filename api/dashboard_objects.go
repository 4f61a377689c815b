package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/dashboard"
	"github.com/wakeline/wakeline/domain/lock"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// unlessUnchanged answers a browser that has a workflow's page already by reading one row. Durations go on without
// an event, so a tag lasts only so long, and longer for a large workflow.
func (s *Server) unlessUnchanged(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if listing, err := s.find(r, events.KindWorkflow, false); err == nil {
			lasts := time.Second + time.Duration(listing.Version)*time.Millisecond/2
			if listing.Phase.Finished() {
				lasts += time.Minute
			}
			tag := fmt.Sprintf(`W/"%s-%d-%d"`, listing.Stream.UID, listing.Version, s.Store.Now().Truncate(lasts).Unix())
			if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
				w.WriteHeader(http.StatusNotModified)
				return
			}
		}
		next(w, r)
	}
}

// A few long histories are kept for a short while, since the slider asks for one many times a second.
const longHistory, historiesKept, historyKeptFor = 2_000, 4, 2 * time.Minute

type histories struct {
	mu   sync.Mutex
	kept map[string][]events.Record
}

// read gives a whole history, which the caller must not change.
func (h *histories) read(ctx context.Context, store controller.Store, uid string) ([]events.Record, error) {
	h.mu.Lock()
	history := slices.Clip(h.kept[uid])
	h.mu.Unlock()
	err := controller.CatchUp(ctx, store, uid, len(history), func(record events.Record) { history = append(history, record) })
	if err != nil || len(history) < longHistory {
		return history, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.kept[uid] == nil {
		if len(h.kept) == historiesKept {
			return history, nil
		} else if h.kept == nil {
			h.kept = map[string][]events.Record{}
		}
		time.AfterFunc(historyKeptFor, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			delete(h.kept, uid)
		})
	}
	h.kept[uid] = history
	return history, nil
}

func (s *Server) workflowPage(kept *histories) pageMaker {
	return func(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
		ctx := r.Context()
		listing, err := s.find(r, events.KindWorkflow, false)
		if err != nil {
			return dashboard.Page{}, err
		}
		heads, err := s.Store.Heads(ctx, listing.Stream.UID)
		history, readErr := kept.read(ctx, s.Store, listing.Stream.UID)
		if err = cmp.Or(err, readErr); err != nil || len(heads) == 0 || len(history) == 0 {
			return dashboard.Page{}, about(events.KindWorkflow, nameOf(r), cmp.Or(err, controller.ErrNotFound))
		}
		own := projections.Fold(workflow.New(listing.Stream), history)
		run := dashboard.Run{State: own, History: history, WakeAt: heads[0].WakeAt}
		for _, name := range own.AwaitedLocks() {
			awaited, err := controller.LoadLock(ctx, s.Store, lock.ParseName(name))
			if run.Locks = append(run.Locks, awaited); err != nil {
				return dashboard.Page{}, err
			}
		}
		if frame.Query.Get("tab") == "compare" && frame.May("list", events.KindWorkflow) {
			good, err := s.lastGoodRun(ctx, kept, own)
			if err != nil {
				return dashboard.Page{}, err
			} else if good != nil {
				run.Diff = new(projections.DiffRuns(good, &projections.Run{Workflow: own.Workflow}))
			}
		}
		return dashboard.Workflow(frame, run), nil
	}
}

// lastGoodRun is the last to succeed of those before a workflow that have its cron, its template, its generated name or
// its name. It is nil if there is none.
func (s *Server) lastGoodRun(ctx context.Context, kept *histories, state *workflow.State) (*projections.Run, error) {
	if state.Manifest == nil {
		return nil, nil
	}
	meta := state.Manifest.Metadata
	query := projections.Query{
		Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: state.Stream.Namespace,
		Phases: []events.Phase{events.Succeeded}, CreatedBefore: state.CreatedAt, Limit: 1,
	}
	for _, key := range []string{spec.LabelCron, spec.LabelTemplate, spec.LabelClusterTemplate} {
		if query.Labels == nil && meta.Labels[key] != "" {
			query.Labels, _ = labelled(key, meta.Labels[key]) // Without it, the name must do.
		}
	}
	if query.Labels == nil && meta.GenerateName != "" {
		query.NamePrefix, query.Limit = meta.GenerateName, rowsOfPage
	} else if query.Labels == nil {
		query.Name = state.Stream.Name
	}
	found, err := s.Store.List(ctx, query)
	// Another family's names may start with this one's, and are then longer.
	at := slices.IndexFunc(found, func(l projections.Listing) bool {
		return query.NamePrefix == "" || len(l.Stream.Name) == len(state.Stream.Name)
	})
	if at < 0 {
		return nil, err
	}
	history, err := kept.read(ctx, s.Store, found[at].Stream.UID)
	return projections.Fold(projections.NewRun(found[at].Stream), history), err
}

func (s *Server) cronPage(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
	listing, err := s.find(r, events.KindCron, false)
	if err != nil {
		return dashboard.Page{}, err
	}
	schedule, err := s.scheduleOf(r.Context(), listing, dashboard.TicksOfPage)
	if err != nil {
		return dashboard.Page{}, err
	}
	return dashboard.OneCron(frame, schedule), nil
}

func (s *Server) templatePage(kind events.Kind) pageMaker {
	label := map[events.Kind]string{events.KindTemplate: spec.LabelTemplate, events.KindClusterTemplate: spec.LabelClusterTemplate}[kind]
	return func(r *http.Request, frame dashboard.Frame) (dashboard.Page, error) {
		listing, err := s.find(r, kind, true)
		if err != nil {
			return dashboard.Page{}, err
		}
		// One more than are listed, so that the earliest of them has one to differ from.
		after := max(0, listing.Version-dashboard.VersionsShown-1)
		if asked := frame.Number("version"); asked > 0 && asked <= after+1 {
			after = max(0, asked-dashboard.VersionsShown-1)
		}
		history, err := s.Store.Events(r.Context(), listing.Stream.UID, after, dashboard.VersionsShown+1)
		var runs dashboard.Found
		if own, unfit := labelled(label, listing.Stream.Name); err == nil && unfit == nil && frame.May("list", events.KindWorkflow) {
			query := projections.Query{Kind: events.KindWorkflow, Scope: projections.ScopeAll, Namespace: frame.Namespace, Labels: own, Limit: rowsOfGlance}
			if runs.Listings, err = s.Store.List(r.Context(), query); err == nil {
				runs.Failures, err = s.failuresOf(r.Context(), runs.Listings)
			}
		}
		if err != nil {
			return dashboard.Page{}, err
		}
		return dashboard.Template(frame, listing, history, runs), nil
	}
}
