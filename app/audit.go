package app

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

const (
	auditPage     = 1_000
	auditPoll     = 500 * time.Millisecond
	maxAuditTypes = 32
)

// AuditedKinds leaves out purges, which count as their workflows' last events, and incidents, which are shown with them.
var AuditedKinds = []events.Kind{
	events.KindWorkflow, events.KindCron, events.KindTemplate, events.KindClusterTemplate,
	events.KindBinding, events.KindNotifier, events.KindLock, events.KindCacheEntry, events.KindRefusal,
}

// Audit reads the events of all streams. A query that names no kinds is narrowed to those that the caller may list.
type Audit struct {
	guard    guard
	store    auditStore
	redactor redactor
	streams  streams
}

// Page gives the oldest events after the query's cursor.
func (a *Audit) Page(ctx context.Context, caller *Caller, query projections.AuditQuery) (projections.AuditPage, error) {
	return a.read(ctx, caller, query, auditStore.Audit)
}

// Latest gives the newest events, going back from the query's cursor.
func (a *Audit) Latest(ctx context.Context, caller *Caller, query projections.AuditQuery) (projections.AuditPage, error) {
	return a.read(ctx, caller, query, auditStore.LatestAudit)
}

type auditReader func(auditStore, context.Context, projections.AuditQuery) (projections.AuditPage, error)

func (a *Audit) read(
	ctx context.Context, caller *Caller, query projections.AuditQuery, read auditReader,
) (projections.AuditPage, error) {
	withheld, err := a.authorize(ctx, caller, &query)
	if err != nil {
		return projections.AuditPage{}, err
	}
	page, err := read(a.store, ctx, query)
	page.Withheld = withheld
	a.redactor.audit(ctx, caller, page)
	return page, err
}

// AuditStreamRequest asks for every page. Follow goes on with events as they happen.
type AuditStreamRequest struct {
	Query  projections.AuditQuery
	Follow bool
	Out    Sink[projections.AuditEntry]
}

// Stream sends events, the oldest first.
func (a *Audit) Stream(ctx context.Context, caller *Caller, request AuditStreamRequest) error {
	query, out := request.Query, request.Out
	if _, err := a.authorize(ctx, caller, &query); err != nil {
		return err
	}
	if err := out.Open(); err != nil {
		return err
	}
	return a.streams.run(ctx, caller, func(ctx context.Context) error {
		for {
			page, err := a.store.Audit(ctx, query)
			if err != nil {
				return err
			}
			a.redactor.audit(ctx, caller, page)
			if err := sendNow(out, page.Events...); err != nil {
				return err
			}
			query.After = page.Cursor
			if page.More {
				continue
			}
			if !request.Follow && !page.HeldSince.IsZero() {
				return Errorf(CodeUnavailable, "%s", page.Holdup())
			}
			if !request.Follow {
				return nil
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(auditPoll):
			}
		}
	})
}

func sendNow[T any](out Sink[T], messages ...T) error {
	if err := out.Send(messages...); err != nil {
		return err
	}
	return out.Flush()
}

// authorize narrows a query to the kinds that the caller may list, and gives the others.
func (a *Audit) authorize(ctx context.Context, caller *Caller, query *projections.AuditQuery) (withheld []events.Kind, _ error) {
	in, asked := Ref{Namespace: query.Namespace, Name: query.Name + query.Actor}, query.Kinds
	if err := a.guard.requireAmong(ctx, caller, May("list", events.KindWorkflow), in, query.Among); err != nil {
		return nil, err
	}
	if err := checkAuditQuery(*query); err != nil {
		return nil, err
	}
	isEverywhere := query.Namespace == "" && len(query.Among) == 0
	query.Kinds, query.Limit = nil, min(auditPage, cmp.Or(query.Limit, auditPage))
	for _, kind := range AuditedKinds {
		isImplied := len(asked) == 0 && (kind != events.KindClusterTemplate || isEverywhere)
		if !isImplied && !slices.Contains(asked, kind) {
			continue
		}
		err := a.guard.requireAmong(ctx, caller, May("list", kind), in, query.Among)
		switch {
		case err == nil:
			query.Kinds = append(query.Kinds, kind)
		case isImplied && HasCode(err, CodeForbidden):
			withheld = append(withheld, kind)
		default:
			return nil, err
		}
	}
	if slices.Contains(query.Kinds, events.KindWorkflow) {
		query.Kinds = append(query.Kinds, events.KindPurge)
		if isEverywhere {
			query.Kinds = append(query.Kinds, events.KindIncident)
		}
	}
	return withheld, nil
}

// checkAuditQuery refuses a misspelling, for which an empty answer would say that nothing had happened.
func checkAuditQuery(query projections.AuditQuery) error {
	if len(query.Types) > maxAuditTypes {
		return Invalid("type: has more than %d types", maxAuditTypes)
	}
	for _, name := range query.Types {
		if !slices.ContainsFunc(events.All, func(event events.Event) bool { return events.Name(event) == name }) {
			return Invalid("type: %q is not a type of event", expression.Abbreviate(name))
		}
	}
	if _, err := query.After.Place(); err != nil {
		return Invalid("after: %v", err)
	}
	for _, kind := range query.Kinds {
		if !slices.Contains(AuditedKinds, kind) {
			return Invalid("kind: %q is not one of %v", expression.Abbreviate(string(kind)), AuditedKinds)
		}
	}
	return nil
}
