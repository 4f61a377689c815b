package app

import (
	"context"
	"errors"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const selectionsInAFold = 8

// folded is what a history has given. It is lent, and its borrower neither changes nor keeps it.
type folded struct {
	run *workflow.State
	// records is the history itself, once a page has asked for that.
	records      []events.Record
	recordBytes  int
	keepsRecords bool
	// onlySaved has the pods that are gone, and savedWhole those whose steps' logs are saved with all that they have.
	onlySaved, savedWhole map[string]bool
	// encoded has the workflow as it stands, for each selection of fields that has been asked for.
	encoded map[string]*answer
}

func newFolded(stream events.Stream, keepsRecords bool) folded {
	return folded{
		run: workflow.New(stream), keepsRecords: keepsRecords,
		onlySaved: map[string]bool{}, savedWhole: map[string]bool{},
	}
}

func (f *folded) bytes() int {
	if f.run == nil {
		return 0
	}
	bytes := f.run.Size().Held + f.recordBytes
	for _, kept := range f.encoded {
		bytes += cap(kept.json)
	}
	return bytes
}

func (f *folded) keeps(asked *answer) bool {
	for _, kept := range f.encoded {
		if kept == asked {
			return true
		}
	}
	return false
}

var errOtherHistory = errors.New("the history is not the one that was folded")

// catchUp reads its last event again. If that has gone, with a purge or with commits that the database has lost, it
// starts over.
func (f *folded) catchUp(ctx context.Context, share share) error {
	stream, overlaps := f.run.Stream, f.run.Version > 0
	err := share.eachPage(ctx, stream.UID, max(0, f.run.Version-1), func(page controller.Page) error {
		if overlaps {
			if len(page.Records) == 0 || page.Records[0].Tip() != f.run.Tip {
				return errOtherHistory
			}
			page.Bytes -= page.Bytes / len(page.Records)
			page.Records, overlaps = page.Records[1:], false
		}
		f.applyPage(page)
		return nil
	})
	switch {
	case errors.Is(err, errOtherHistory):
		*f = newFolded(stream, f.keepsRecords)
		return f.catchUp(ctx, share)
	case err == nil && f.run.Version == 0:
		return ErrNotFound
	}
	return err
}

func (f *folded) applyPage(page controller.Page) {
	for _, record := range page.Records {
		f.apply(record)
	}
	if f.keepsRecords {
		f.records, f.recordBytes = append(f.records, page.Records...), f.recordBytes+page.Weight()
	}
}

func (f *folded) apply(record events.Record) {
	f.run.Apply(record)
	f.run.Tip, f.encoded = record.Tip(), nil
	switch e := record.Event.(type) {
	case events.LogSaved:
		f.savedWhole[e.Pod] = e.Rotated || (!e.Cut && e.Problem == "")
	case events.PodDeleted:
		f.onlySaved[e.Pod] = true
	}
}

// encode gives the selected fields of the whole workflow. Past the pool's capacity, it keeps only the latest selection.
func (f *folded) encode(ctx context.Context, share share, selected Fields) (*answer, error) {
	if kept, has := f.encoded[selected.key]; has {
		return kept, nil
	}
	if f.encoded == nil || len(f.encoded) == selectionsInAFold || share.IsOverdrawn() {
		f.encoded = map[string]*answer{}
	}
	encoded, err := encodeWorkflow(ctx, share, f.run, selected)
	if err != nil {
		return nil, err
	}
	f.encoded[selected.key] = &answer{encoded}
	return f.encoded[selected.key], nil
}

func isTooLarge(err error) bool {
	_, is := errors.AsType[*controller.TooLargeError](err)
	return is
}
