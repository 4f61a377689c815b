package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/binding"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/template"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// A follower's turn deals with this many notices at most, and begins no other after this long. The next poll finds the rest.
const (
	noticesPerTurn = 256
	longestHearing = 2 * time.Second
)

// hearing is one turn of a binding that follows runs. A notice goes in the commit of what came of it, so each has one outcome.
type hearing struct {
	*Bindings
	state    *template.State
	tip      *events.Tip
	manifest spec.WorkflowEventBinding
	// heard are the notices that the next commit removes.
	heard []Notice
}

// reconcile offers a binding the ends of runs that it has not heard of.
func (b *Bindings) reconcile(ctx context.Context, head Head) error {
	store, identity := b.templates.store, head.Stream
	notices, err := store.Notices(ctx, identity.UID, noticesPerTurn)
	if err != nil || len(notices) == 0 {
		return err
	}
	listing, err := store.Find(ctx, identity.Kind, identity.Namespace, identity.Name, true)
	if err != nil {
		return err
	}
	if listing.Stream.UID != identity.UID {
		return b.templates.committer.commit(ctx, Change{Stream: identity, Expected: head.Version, Heard: notices})
	}
	h := &hearing{Bindings: b, state: listedTemplate(listing)}
	h.tip, err = readTip(ctx, store, identity.UID, listing.Version)
	if err != nil {
		return err
	}
	if len(projections.FollowedBy(listing)) == 0 {
		h.heard = notices
		return h.commit(ctx, nil)
	}
	if err := json.Unmarshal(listing.Manifest, &h.manifest); err != nil {
		return fmt.Errorf("read its manifest: %w", err)
	}
	return h.hearAll(ctx, notices)
}

func (h *hearing) hearAll(ctx context.Context, notices []Notice) error {
	began := h.clock.Now()
	for _, notice := range notices {
		h.heard = append(h.heard, notice)
		err := catchPanic(h.log, h.state.Stream.UID, func() error { return h.offer(ctx, notice) })
		if cause, isFinal := causeOfFailure(err); isFinal {
			run := events.Run{Name: notice.Name, UID: notice.UID}
			err = h.commit(ctx, events.BindingFailed{Run: run, Cause: cause, Error: briefly(err)})
		}
		if err != nil {
			return fmt.Errorf("offer it the end of %s: %w", notice.Name, err)
		}
		if h.clock.Now().Sub(began) > longestHearing {
			break
		}
	}
	if len(h.heard) == 0 {
		return nil
	}
	return h.commit(ctx, nil)
}

// causeOfFailure tells what trying again would not mend.
func causeOfFailure(err error) (_ events.Cause, isFinal bool) {
	_, isCycle := errors.AsType[*binding.CycleError](err)
	_, isInvalid := errors.AsType[spec.Faults](err)
	_, isTooLarge := errors.AsType[*TooLargeError](err)
	_, isPanic := errors.AsType[*panicError](err)
	switch {
	case isCycle:
		return events.CauseCycle, true
	case isInvalid || errors.Is(err, ErrExists):
		return events.CauseInvalid, true
	case isTooLarge || isPanic || errors.Is(err, ErrNotFound):
		return events.CauseAborted, true
	}
	return "", false
}

// briefly keeps a binding's listing, which has its last failures, small.
func briefly(err error) string {
	const longest = 1000
	text := errorText(err)
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

// offer commits the workflow that the binding makes of a run's end, if it makes one.
func (h *hearing) offer(ctx context.Context, notice Notice) error {
	identity := h.state.Stream
	ended := events.Stream{UID: notice.UID, Kind: events.KindWorkflow, Namespace: identity.Namespace, Name: notice.Name}
	run, release, err := h.templates.admission.room.recallEnd(ctx, ended, notice.Version)
	defer release()
	if err != nil || run == nil {
		return err
	}
	event, err := binding.EndOf(run)
	if err != nil {
		return err
	}
	uid := binding.NextUID(identity.UID, run)
	manifest, err := binding.Workflow(&h.manifest, event, h.clock.Now(), uid)
	if manifest == nil {
		return err
	}
	request := Request{Actor: "binding/" + identity.Name, UID: uid, Literal: binding.FromEvent(&h.manifest)}
	request.after, err = binding.After(identity.Name, run)
	if err != nil {
		return err
	}
	var recovered events.Event
	if !h.state.Failures.FailingSince.IsZero() {
		recovered = events.BindingRecovered{Run: request.after.Runs[0].Run}
	}
	change, next := h.change(recovered)
	request.with = []Change{change}
	_, err = h.submissions.Submit(ctx, request, manifest)
	if errors.Is(err, ErrExists) {
		return fmt.Errorf("workflow %q %w", manifest.Metadata.Name, err)
	} else if err == nil {
		h.state, h.heard = next, nil
	}
	return err
}

// change removes what has been heard, and records the event unless that is nil. It also gives the state after it.
func (h *hearing) change(event events.Event) (Change, *template.State) {
	next := *h.state
	change := Change{Stream: next.Stream, Expected: next.Version, Tip: h.tip, Heard: h.heard}
	if event != nil {
		journal := events.NewJournal(next.Version, h.clock.Now(), next.Apply)
		journal.Emit(event)
		change.Records, change.Listing = journal.Records, projections.OfTemplate(&next)
	}
	return change, &next
}

func (h *hearing) commit(ctx context.Context, event events.Event) error {
	change, next := h.change(event)
	h.state, h.heard = next, nil
	return h.templates.committer.commit(ctx, change)
}

// recallEnd folds a run's history up to a version, and waits for the memory, which release gives back. It gives nil if the
// run had ended already, as one may have that is abandoned.
func (r room) recallEnd(ctx context.Context, identity events.Stream, version int) (_ *history.Workflow, release func(), _ error) {
	claim, run, bytes := r.budget.Reads.Claim(), history.New(identity), 0
	for cursor := NewCursor(r.store, identity.UID, 0); !cursor.Ended(); {
		page, err := cursor.Peek(ctx)
		if err != nil {
			return nil, claim.Release, err
		}
		bytes += page.Weight()
		if bytes > r.largest() {
			return nil, claim.Release, &TooLargeError{r.budget.Bytes}
		}
		if err := claim.Await(ctx, bytes); err != nil {
			return nil, claim.Release, err
		}
		for _, record := range page.Records {
			if record.Version == version && run.Finished() {
				return nil, claim.Release, nil
			}
			run.Apply(record)
			if record.Version == version {
				return run, claim.Release, nil
			}
		}
		cursor.Pass(page)
	}
	return nil, claim.Release, fmt.Errorf("the run's history is %w", ErrNotFound)
}
