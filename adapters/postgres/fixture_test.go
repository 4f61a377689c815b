package postgres_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/projections/rebuild"
)

const patience = time.Minute

// story writes one stream, with the listings that the controller would.
type story struct {
	events.Stream
	t       *testing.T
	store   *postgres.Store
	history []events.Record
	// These are for the next events. Without a time it is now.
	actor      string
	at, wakeAt time.Time
}

func newStory(t *testing.T, store *postgres.Store, kind events.Kind, namespace, name string) *story {
	stream := events.Stream{UID: uuid.NewString(), Kind: kind, Namespace: namespace, Name: name}
	return &story{Stream: stream, t: t, store: store, actor: events.ActorController}
}

func (s *story) change(happened ...events.Event) controller.Change {
	expected, at := len(s.history), s.at
	if at.IsZero() {
		at = s.store.Now()
	}
	for _, event := range happened {
		s.history = append(s.history, events.Record{Version: len(s.history) + 1, Time: at, Actor: s.actor, Event: event})
	}
	return controller.Change{
		Stream: s.Stream, Expected: expected, Records: s.history[expected:],
		Listing: rebuild.Listing(s.Stream, s.history), WakeAt: s.wakeAt,
	}
}

func (s *story) add(happened ...events.Event) *story {
	assert.NoError(s.t, s.store.Append(s.t.Context(), s.change(happened...)))
	return s
}

func submitted(labels map[string]string) events.WorkflowSubmitted {
	encoded, _ := json.Marshal(labels)
	return events.WorkflowSubmitted{Manifest: fmt.Appendf(nil,
		`{"metadata":{"labels":%s},"spec":{"entrypoint":"main","templates":[{"name":"main","suspend":{}}]}}`, encoded)}
}

// removed is a workflow of four events, in two commits, that has finished and been deleted.
func removed(t *testing.T, store *postgres.Store, name string) *story {
	return newStory(t, store, events.KindWorkflow, "team", name).
		add(submitted(map[string]string{"app": name}), events.WorkflowStarted{}).
		add(events.WorkflowFailed{WorkflowEnd: events.WorkflowEnd{Message: "a\x00␀ é"}}, events.WorkflowDeleted{})
}

// cronOf is a cron that has started the workflow.
func cronOf(run *story) *story {
	return newStory(run.t, run.store, events.KindCron, "team", "nightly").add(
		events.CronCreated{Manifest: []byte(`{"spec":{"schedules":["0 0 * * *"]}}`)},
		events.CronTickFired{Run: events.Run{Name: run.Name, UID: run.UID}})
}

func connect(t *testing.T, url string) *pgx.Conn {
	connection, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, connection.Close(context.Background())) })
	return connection
}

// verify gives the problems, and the links of the sound streams.
func verify(t *testing.T, store *postgres.Store) (problems []string, links []postgres.Link) {
	_, err := store.Integrity.Verify(t.Context(), postgres.Verifier{
		Found: func(f postgres.Finding) { problems = append(problems, f.Stream.Name+": "+f.Problem) },
		Sound: func(link postgres.Link) error { links = append(links, link); return nil },
	})
	require.NoError(t, err)
	return problems, links
}

func requireSound(t *testing.T, store *postgres.Store) {
	t.Helper()
	problems, _ := verify(t, store)
	require.Empty(t, problems)
}

// follow reads on until it has at least count events: any transaction in the server may hold the feed back a while.
func follow(t *testing.T, store *postgres.Store, q projections.AuditQuery, count int) (
	entries []projections.AuditEntry, _ projections.AuditCursor,
) {
	t.Helper()
	if q.Limit == 0 {
		q.Limit = 3
	}
	for giveUpAt := time.Now().Add(patience); ; {
		page, err := store.Audit(t.Context(), q)
		require.NoError(t, err)
		entries, q.After = append(entries, page.Events...), page.Cursor
		if len(entries) >= count && !page.More {
			return entries, page.Cursor
		}
		require.True(t, time.Now().Before(giveUpAt), "%d events of %d", len(entries), count)
	}
}

func brief(entries []projections.AuditEntry) (briefs []string) {
	for _, entry := range entries {
		briefs = append(briefs, fmt.Sprint(entry.Name, entry.Version))
	}
	return briefs
}
