package postgres_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/embedded"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestAuditSelects(t *testing.T) {
	store := open(t, postgrestest.NewDatabase(t))
	day := time.Date(2030, 1, 1, 0, 30, 0, 0, time.UTC)
	a, b, c := newStory(t, store, events.KindWorkflow, "red", "a"), newStory(t, store, events.KindWorkflow, "blue", "b"), newStory(t, store, events.KindTemplate, "red", "c")
	a.actor, a.at, b.at, c.actor, c.at = "ci", day.Add(48*time.Hour), day, "ci", day.Add(10*time.Minute)
	a.add(submitted(nil), events.WorkflowStarted{})
	b.add(submitted(nil), events.WorkflowStarted{}, events.WorkflowFailed{WorkflowEnd: events.WorkflowEnd{Message: "\x00"}}, events.WorkflowDeleted{})
	c.add(events.TemplateCreated{Manifest: []byte("{}")})
	a.actor = events.ActorController
	a.add(events.WorkflowFailed{})
	all, _ := follow(t, store, projections.AuditQuery{}, 8)
	assert.Equal(t, "a1 a2 b1 b2 b3 b4 c1 a3", strings.Join(brief(all), " "))
	assert.Equal(t, b.history[2], all[4].Record())

	for want, q := range map[string]projections.AuditQuery{
		"a1 a2 c1 a3":    {Namespace: "red"},
		"a1 a2 c1":       {Actor: "ci"},
		"b1 b2 b3 b4 a3": {Actor: events.ActorController},
		"b3 c1 a3":       {Types: []string{"WorkflowFailed", "TemplateCreated", "WorkflowFailed"}},
		"c1":             {Kinds: []events.Kind{events.KindTemplate, events.KindCron}},
		"b1 b2 b3 b4":    {Name: "b"},
		"a3":             {Name: "a", Namespace: "red", Types: []string{"WorkflowFailed"}, Kinds: []events.Kind{events.KindWorkflow}},
		"a1 a2 a3":       {Since: day.Add(11 * time.Minute)},
		"b1 b2 b3 b4 c1": {Since: day, Until: day.Add(48 * time.Hour)},
		"b2 b3 b4 c1 a3": {After: all[2].Cursor},
		"b4":             {After: all[4].Cursor, Until: day.Add(time.Minute)},
		"":               {Name: "b", Namespace: "red"},
		"a1 a2 b1 b2 b4": {Kinds: []events.Kind{events.KindWorkflow}, Types: []string{"WorkflowSubmitted", "WorkflowStarted", "WorkflowDeleted"}},
	} {
		found, _ := follow(t, store, q, 0)
		assert.Equal(t, want, strings.Join(brief(found), " "), "%+v", q)
	}
}

func TestAFollowerSkipsNoEventOfATransactionThatCommitsLate(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	slow, quick, gate := open(t, url), open(t, url), connect(t, url)
	newStory(t, quick, events.KindWorkflow, "team", "first").add(submitted(nil))
	_, cursor := follow(t, quick, projections.AuditQuery{}, 1)
	_, err := gate.Exec(t.Context(), `
		CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
			AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE TRIGGER hold AFTER INSERT ON events FOR EACH ROW WHEN (NEW.namespace = 'slow') EXECUTE FUNCTION hold();
		SELECT pg_advisory_lock(1)`)
	require.NoError(t, err)

	var writing sync.WaitGroup
	writing.Go(func() { newStory(t, slow, events.KindWorkflow, "slow", "slow").add(submitted(nil)) })
	for held := false; !held; {
		require.NoError(t, gate.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)").Scan(&held))
	}
	newStory(t, quick, events.KindWorkflow, "team", "quick").add(submitted(nil))
	early, cursor := follow(t, quick, projections.AuditQuery{After: cursor}, 0)
	assert.Empty(t, early, "the later transaction has committed, and must wait for the earlier")

	_, err = gate.Exec(t.Context(), "SELECT pg_advisory_unlock(1)")
	require.NoError(t, err)
	writing.Wait()
	late, _ := follow(t, quick, projections.AuditQuery{After: cursor}, 2)
	assert.Equal(t, []string{"slow1", "quick1"}, brief(late))
}

func TestAFollowerSeesEveryEventOfManyReplicasOnceAndInOrder(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	const replicas, each = 6, 40
	var writing sync.WaitGroup
	defer writing.Wait()
	for replica := range replicas {
		store := open(t, url)
		writing.Go(func() {
			for i := range each {
				removed(t, store, fmt.Sprint("w", replica, "-", i))
			}
		})
	}
	entries, _ := follow(t, open(t, url), projections.AuditQuery{Limit: 7}, replicas*each*4)
	versions := map[string]int{}
	for _, entry := range entries {
		versions[entry.UID]++
		require.Equal(t, versions[entry.UID], entry.Version)
	}
	assert.Len(t, versions, replicas*each)
}

// client runs one of PostgreSQL's programs, which must reach this process's sockets by its id.
func client(t *testing.T, program, url string, arguments ...string) {
	url = strings.Replace(url, "/proc/self", fmt.Sprint("/proc/", os.Getpid()), 1)
	said, err := exec.Command(program, append([]string{"--dbname", url}, arguments...)...).CombinedOutput()
	require.NoError(t, err, "%s", said)
}

func TestACursorOutlivesARestoreIntoANewServer(t *testing.T) {
	url, dump := postgrestest.NewDatabase(t), t.TempDir()+"/dump"
	store := open(t, url)
	// The new server's transaction ids will be far below these.
	postgrestest.Exec(t, url, "DO 'BEGIN SET synchronous_commit = off; FOR i IN 1..5000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END'")
	kept := newStory(t, store, events.KindWorkflow, "team", "kept").add(submitted(map[string]string{"a": "b"}))
	_, beforeDump := follow(t, store, projections.AuditQuery{}, 1)
	client(t, "pg_dump", url, "--format=custom", "--file", dump)
	removed(t, store, "lost")
	_, afterDump := follow(t, store, projections.AuditQuery{}, 5)

	server, err := embedded.Start(t.Context(), t.TempDir(), zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	client(t, "pg_restore", server.URL, "--single-transaction", dump)
	kept.store = open(t, server.URL)
	restored, _ := follow(t, kept.store, projections.AuditQuery{}, 1)
	assert.Equal(t, []string{"kept1"}, brief(restored))

	kept.add(events.WorkflowStarted{})
	for _, cursor := range []projections.AuditCursor{beforeDump, afterDump} {
		later, _ := follow(t, kept.store, projections.AuditQuery{After: cursor}, 1)
		assert.Equal(t, []string{"kept2"}, brief(later))
	}
	requireSound(t, kept.store)
	_, err = connect(t, server.URL).Exec(t.Context(), "DELETE FROM events")
	assert.ErrorContains(t, err, "append-only")
}
