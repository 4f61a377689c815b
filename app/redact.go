package app

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// HiddenHolder stands for a holder or a waiter of a shared lock, if the caller may not list its namespace's workflows.
const HiddenHolder = "a workflow of another namespace"

// redactor takes out of what a caller may read that which is another tenant's.
type redactor struct{ guard guard }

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
	for i, holder := range status.Holders {
		if r.hides(ctx, caller, holder.Holder) {
			status.Holders[i].Holder = HiddenHolder
		}
	}
	for i, waiter := range status.Queue {
		if r.hides(ctx, caller, waiter.Holder) {
			status.Queue[i].Holder = HiddenHolder
		}
	}
	return json.Marshal(status)
}

// record gives an event of a stream of that kind as the caller may see it.
func (r redactor) record(ctx context.Context, caller *Caller, kind events.Kind, record events.Record) events.Record {
	queued, isQueued := record.Event.(events.ClaimQueued)
	if kind == events.KindLock && isQueued && r.hides(ctx, caller, queued.Holder) {
		queued.Holder = HiddenHolder
		record.Event = queued
	}
	return record
}

// audit changes the page in place. An entry that has nothing to hide keeps its stored text, which its hash is of.
func (r redactor) audit(ctx context.Context, caller *Caller, page projections.AuditPage) {
	for i, entry := range page.Events {
		if entry.Kind != events.KindLock {
			continue
		}
		shown := r.record(ctx, caller, entry.Kind, entry.Record())
		if queued, isQueued := shown.Event.(events.ClaimQueued); isQueued && queued.Holder == HiddenHolder {
			page.Events[i].Data = projections.EntryOf(shown).Data
		}
	}
}
