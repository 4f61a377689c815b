package app

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/domain/notifier"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// HiddenHolder stands for a holder or a waiter of a shared lock, if the caller may not list its namespace's workflows.
const HiddenHolder = "a workflow of another namespace"

// redactor takes out of what a caller may read that which is another tenant's, and notifiers' credentials.
type redactor struct {
	guard guard
	store Store
}

// hides takes NAMESPACE/WORKFLOW, and /NODE-ID for a node.
func (r redactor) hides(ctx context.Context, caller *Caller, holder string) bool {
	namespace, _, _ := strings.Cut(holder, "/")
	return !r.guard.permits(ctx, caller, May("list", events.KindWorkflow), namespace)
}

// status gives an object's status as the caller may see it.
func (r redactor) status(
	ctx context.Context, caller *Caller, kind events.Kind, stored json.RawMessage,
) (json.RawMessage, error) {
	if kind != events.KindLock {
		return stored, nil
	}
	var status projections.LockStatus
	if err := json.Unmarshal(stored, &status); err != nil {
		return nil, fmt.Errorf("read a lock's status: %w", err)
	}
	for _, requests := range [][]projections.LockRequest{status.Holders, status.Queue} {
		for i, request := range requests {
			if r.hides(ctx, caller, request.Holder) {
				requests[i] = projections.LockRequest{Holder: HiddenHolder, Priority: request.Priority, Since: request.Since}
			}
		}
	}
	return json.Marshal(status)
}

// record gives an event of a stream of that kind as the caller may see it.
func (r redactor) record(ctx context.Context, caller *Caller, kind events.Kind, record events.Record) events.Record {
	if kind == events.KindNotifier {
		record.Event = notifier.RedactedEvent(record.Event)
	}
	if kind != events.KindLock {
		return record
	}
	switch e := record.Event.(type) {
	case events.ClaimQueued:
		e.Claim = r.claim(ctx, caller, e.Claim)
		record.Event = e
	case events.ClaimGranted:
		e.Ticket = r.ticket(ctx, caller, e.Ticket)
		record.Event = e
	case events.ClaimEnded:
		e.Ticket = r.ticket(ctx, caller, e.Ticket)
		record.Event = e
	case events.Checkpoint:
		record.Event = r.checkpoint(ctx, caller, e)
	case events.HistoryTrimmed:
		e.Checkpoint = r.checkpoint(ctx, caller, e.Checkpoint)
		record.Event = e
	}
	return record
}

func (r redactor) claim(ctx context.Context, caller *Caller, claim events.Claim) events.Claim {
	if r.hides(ctx, caller, claim.Holder) {
		claim.Holder, claim.Step, claim.Ticket = HiddenHolder, "", hiddenTicket(claim.Ticket)
	}
	return claim
}

// ticket hides a workflow that cannot be looked up, as one that has been purged.
func (r redactor) ticket(ctx context.Context, caller *Caller, ticket events.Ticket) events.Ticket {
	if !r.hides(ctx, caller, "") {
		return ticket
	}
	if listing, err := r.store.Get(ctx, ticket.Workflow, false); err != nil || r.hides(ctx, caller, listing.Stream.Namespace) {
		return hiddenTicket(ticket)
	}
	return ticket
}

// hiddenTicket has a UID that is nobody's, and is the same in each event of one claim, so that a lock's history still folds.
func hiddenTicket(ticket events.Ticket) events.Ticket {
	ticket.Workflow = uuid.NewSHA1(uuid.NameSpaceURL, []byte("wakeline:hidden/"+ticket.Workflow)).String()
	return ticket
}

func (r redactor) checkpoint(ctx context.Context, caller *Caller, checkpoint events.Checkpoint) events.Checkpoint {
	if checkpoint.Lock == nil {
		return checkpoint
	}
	shown := *checkpoint.Lock
	shown.Holders, shown.Queue = slices.Clone(shown.Holders), slices.Clone(shown.Queue)
	for _, claims := range [][]events.OpenClaim{shown.Holders, shown.Queue} {
		for i := range claims {
			claims[i].Claim = r.claim(ctx, caller, claims[i].Claim)
		}
	}
	checkpoint.Lock = &shown
	return checkpoint
}

// audit changes the page in place. An entry that has nothing to hide keeps its stored text, which its hash is of.
func (r redactor) audit(ctx context.Context, caller *Caller, page projections.AuditPage) {
	for i, entry := range page.Events {
		if entry.Kind != events.KindLock && entry.Kind != events.KindNotifier {
			continue
		}
		stored := entry.Record()
		shown := r.record(ctx, caller, entry.Kind, stored)
		if !reflect.DeepEqual(shown.Event, stored.Event) {
			page.Events[i].Data = projections.EntryOf(shown).Data
		}
	}
}
