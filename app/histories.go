package app

import (
	"cmp"
	"context"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

const (
	historyPage = 5_000
	// longestWait is below the idle timeout of the usual proxies.
	longestWait = 25 * time.Second
)

// Histories reads the events of single streams.
type Histories struct {
	guard    guard
	store    Store
	reads    reads
	finder   finder
	redactor redactor
	streams  streams
	changes  *Changes
}

// HistoryRequest asks for the events after a version. Wait holds it for a while until there is one.
type HistoryRequest struct {
	Kind events.Kind
	Ref
	After, Limit int
	Wait         bool
}

// Read gives a page of a history.
func (h *Histories) Read(ctx context.Context, caller *Caller, request HistoryRequest) (projections.History, error) {
	if err := h.guard.require(ctx, caller, May("get", request.Kind), request.Ref); err != nil {
		return projections.History{}, err
	}
	listing, err := h.finder.find(ctx, request.Kind, request.Ref, false)
	if err != nil {
		return projections.History{}, err
	}
	stream, limit := listing.Stream, min(historyPage, cmp.Or(request.Limit, historyPage))
	share := h.reads.newShare(holdsNothing)
	defer untilAnswered(ctx, share.Release)
	read, err := h.await(ctx, stream.UID, request.Wait, func() (controller.Page, error) {
		return readPage(ctx, share, stream.UID, request.After, limit)
	})
	page := projections.History{UID: stream.UID, Name: stream.Name, Events: []projections.Entry{}, More: read.More}
	for _, record := range read.Records {
		page.Events = append(page.Events, projections.EntryOf(h.redactor.record(ctx, caller, stream.Kind, record)))
	}
	return page, err
}

// readPage gives up to limit records, and fewer if they are large.
func readPage(ctx context.Context, share share, uid string, after, limit int) (whole controller.Page, _ error) {
	share = share.and(func() int { return copiesOfAPage * whole.Weight() })
	err := share.eachPage(ctx, uid, after, func(page controller.Page) error {
		whole.Records, whole.Bytes = append(whole.Records, page.Records...), whole.Bytes+page.Bytes
		whole.More = len(whole.Records) > limit || page.More && whole.Bytes >= controller.PageBytes
		if whole.More {
			return errEnough
		}
		return nil
	})
	whole.Records = whole.Records[:min(limit, len(whole.Records))]
	return whole, err
}

func (h *Histories) await(
	ctx context.Context, uid string, waits bool, read func() (controller.Page, error),
) (controller.Page, error) {
	changes := h.changes.subscribeTo(uid)
	defer changes.close()
	waiting, cancel := h.streams.untilDraining(ctx)
	defer cancel()
	giveUpAt := time.Now().Add(longestWait)
	for {
		page, err := read()
		if err != nil || len(page.Records) > 0 || !waits || time.Now().After(giveUpAt) {
			return page, err
		}
		changes.wait(waiting, pollOne)
		if waiting.Err() != nil {
			return controller.Page{}, nil // The caller asks again, of another replica.
		}
	}
}

// ExportRequest asks for a workflow's history up to a time, unless that is zero. Open is called once it has been found.
type ExportRequest struct {
	Ref
	At   projections.Moment
	Open func() io.Writer
}

// Export writes a history as a file: a header, a line for each event, and a trailer.
func (h *Histories) Export(ctx context.Context, caller *Caller, request ExportRequest) error {
	if err := h.guard.require(ctx, caller, May("get", events.KindWorkflow), request.Ref); err != nil {
		return err
	}
	stream, err := h.finder.findAt(ctx, events.KindWorkflow, request.Ref, request.At)
	if err != nil {
		return err
	}
	if request.At.Version > 0 {
		return Invalid("at: must be a time here, since a version may be in the middle of a decision")
	}
	file := replay.NewWriter(request.Open(), stream)
	add := func(record events.Record) { file.Add(projections.WholeEntryOf(record)) }
	share := h.reads.newShare(holdsNothing)
	defer share.Release()
	if _, err := readUntil(ctx, share, stream.UID, request.At, add); err != nil {
		return err
	}
	return file.Close()
}

// DiffRequest names two workflows. The other is in the first's namespace unless it says otherwise.
type DiffRequest struct{ Own, Other Ref }

// Diff says what differed between two workflows. The caller needs the right to both.
func (h *Histories) Diff(ctx context.Context, caller *Caller, request DiffRequest) (none projections.Diff, _ error) {
	const kind = events.KindWorkflow
	if err := h.guard.require(ctx, caller, May("get", kind), request.Own); err != nil {
		return none, err
	}
	other := request.Other
	other.Namespace = cmp.Or(other.Namespace, request.Own.Namespace)
	if other.Name == "" {
		return none, Invalid("other: is required, and names the workflow to compare with")
	}
	if len(validation.IsDNS1123Label(other.Namespace)) > 0 {
		return none, Invalid("otherNamespace: %q is not the name of a namespace", expression.Abbreviate(other.Namespace))
	}
	if err := h.guard.require(ctx, caller, May("get", kind), other); err != nil {
		return none, err
	}
	var runs [2]*projections.Run
	share := h.reads.newShare(holdsNothing)
	defer share.Release()
	for i, ref := range []Ref{request.Own, other} {
		listing, err := h.finder.find(ctx, kind, ref, false)
		if err != nil {
			return none, err
		}
		runs[i], share, err = loadRun(ctx, share, listing.Stream)
		if err != nil {
			return none, err
		}
	}
	return projections.DiffRuns(runs[0], runs[1]), nil
}

// loadRun is for a comparison, which cannot borrow two folds at once. It also gives the share that holds the run.
func loadRun(ctx context.Context, held share, stream events.Stream) (*projections.Run, share, error) {
	state := workflow.New(stream)
	held = held.and(func() int { return state.Size().Held })
	_, err := readUntil(ctx, held, stream.UID, projections.Moment{}, state.Apply)
	return &projections.Run{Workflow: state.Workflow}, held, about(stream.Kind, stream.Name, err)
}

// Runs is a page of workflows, and the token of the next if there is one.
type Runs struct {
	Streams  []events.Stream
	Continue string
}

// Runs lists the workflows that have a history, live or removed, the newest first.
func (h *Histories) Runs(ctx context.Context, caller *Caller, query projections.Query) (runs Runs, _ error) {
	query.Kind, query.Scope, query.Limit = events.KindWorkflow, projections.ScopeAll, listPage
	if err := h.guard.require(ctx, caller, May("list", query.Kind), Ref{Namespace: query.Namespace}); err != nil {
		return runs, err
	}
	next, err := eachPage(ctx, listerOf(h.store), query, func(page []projections.Listing) error {
		for _, listing := range page {
			runs.Streams = append(runs.Streams, listing.Stream)
		}
		return nil
	})
	runs.Continue = continueAt(next)
	return runs, err
}
