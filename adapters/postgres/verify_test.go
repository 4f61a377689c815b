package postgres_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/events"
)

func TestTheDatabaseRefusesToChangeAHistory(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store, connection := open(t, url), connect(t, url)
	removed(t, store, "a")
	for _, statement := range []string{
		"UPDATE events SET actor = 'nobody'", "DELETE FROM events WHERE version = 4", "DELETE FROM events", "TRUNCATE events",
		"INSERT INTO events SELECT * FROM events ON CONFLICT (stream, version) DO UPDATE SET actor = 'nobody'",
	} {
		_, err := connection.Exec(t.Context(), statement)
		assert.ErrorContains(t, err, "the history is append-only", statement)
	}
	requireSound(t, store)
}

func TestVerifyFindsDamage(t *testing.T) {
	const cutOff = "DELETE FROM events WHERE stream = @ AND version > 2;"
	const vanish = "DELETE FROM events WHERE stream = @; DELETE FROM streams WHERE uid = @;"
	for damage, want := range map[string]string{
		`UPDATE events SET payload = '{"message":"fine"}' WHERE stream = @ AND version = 3`: "event 3 does not match its hash",
		"UPDATE events SET actor = 'nobody' WHERE stream = @ AND version = 4":               "event 4 does not match its hash",
		"UPDATE events SET time = time + '1 microsecond' WHERE stream = @ AND version = 2":  "event 2 does not match its hash",
		"UPDATE events SET type = 'TTLExpired' WHERE stream = @ AND version = 4":            "event 4 does not match its hash",
		"UPDATE events SET namespace = 'hidden' WHERE stream = @ AND version = 4":           "event 4 is filed under another",
		"UPDATE events SET position = 1 WHERE stream = @ AND version = 4":                   "event 4 comes before event 3",
		"UPDATE streams SET namespace = 'other' WHERE uid = @":                              "the stream's name has been edited",
		"DELETE FROM events WHERE stream = @ AND version = 2":                               "event 2 is missing",
		cutOff: "events 3 to 4 are missing",
		cutOff + "UPDATE streams SET version = 2 WHERE uid = @": "events 3 to 4 are missing",
		"DELETE FROM streams WHERE uid = @":                     "the stream is missing, and has left 4 events",
		vanish:                                                  "the stream is missing, and has left 0 events or a listing",
		vanish + "DELETE FROM listings WHERE stream = @":        "CronWorkflow nightly started it, and no purge is recorded",
		"UPDATE streams SET live = true WHERE uid = @":          "streams.live is true",
		"UPDATE events SET version = 15 - version WHERE stream = @ AND version IN (2, 3);" +
			"UPDATE events SET version = version - 10 WHERE version > 10": "event 2 does not match its hash",
	} {
		url := postgrestest.NewDatabase(t)
		store := open(t, url)
		victim := removed(t, store, "victim")
		cronOf(victim)
		requireSound(t, store)
		postgrestest.Exec(t, url, strings.ReplaceAll(damage, "@", "'"+victim.UID+"'"))
		problems, _ := verify(t, store)
		assert.Contains(t, strings.Join(problems, "\n"), want, damage)
		assert.NotContains(t, strings.Join(problems, "\n"), "nightly:", damage)
	}
}

func TestRebuildMendsWhatVerifyFindsInTheProjections(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	cron := cronOf(removed(t, store, "a"))
	for range 260 {
		cron.history = append(cron.history, events.Record{Version: len(cron.history) + 1, Time: store.Now(), Event: events.CronTickSkipped{}})
	}
	change := cron.change(events.CronTickSkipped{})
	change.Expected, change.Records = 2, cron.history[2:]
	require.NoError(t, store.Append(t.Context(), change))
	requireSound(t, store)

	for damage, want := range map[string]string{
		"TRUNCATE listings":       "a: it has no listing",
		"TRUNCATE listing_labels": "a: its listing disagrees with its events: label index",
		"UPDATE listings SET phase = 'Succeeded', status = '{}'":                                       "events: phase, status",
		`UPDATE listings SET labels = '{"x": "y"}', manifest = NULL`:                                   "events: label index, labels, manifest",
		"UPDATE listings SET created_at = now()":                                                       "times",
		"UPDATE listing_labels SET namespace = 'other'":                                                "the label index has entries that its listing does not",
		`UPDATE listings SET checkpoint = replace(checkpoint::text, '"Failed":0', '"Failed":7')::json`: "nightly: its listing disagrees with its events: checkpoint",
	} {
		postgrestest.Exec(t, url, damage)
		problems, _ := verify(t, store)
		assert.Contains(t, strings.Join(problems, "\n"), want, damage)
		outcome, err := store.Integrity.Rebuild(t.Context(), nil)
		require.NoError(t, err)
		assert.Positive(t, outcome.Changed)
		requireSound(t, store)
	}
}

func TestRebuildGoesOnPastADamagedHistory(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	damaged := removed(t, store, "damaged")
	removed(t, store, "whole")
	postgrestest.Exec(t, url, "DELETE FROM events WHERE stream = $1 AND version = 2", damaged.UID)
	postgrestest.Exec(t, url, "UPDATE listings SET status = '{}'")
	outcome, err := store.Integrity.Rebuild(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, postgres.Rebuilt{Streams: 2, Changed: 1, Damaged: 1}, outcome)
}

func TestVerifyAndRebuildAreRightBesideWriters(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	const writers, each = 20, 60 // More streams than a span has.
	var writing sync.WaitGroup
	for writer := range writers {
		writing.Go(func() {
			for i := range each {
				removed(t, store, fmt.Sprint("w", writer, "-", i))
			}
		})
	}
	written := make(chan struct{})
	go func() { writing.Wait(); close(written) }()
	for last := false; !last; {
		select {
		case <-written:
			last = true
		default:
		}
		postgrestest.Exec(t, url, "UPDATE listings SET status = '{}' WHERE stream IN (SELECT stream FROM listings FOR UPDATE SKIP LOCKED)")
		outcome, err := store.Integrity.Rebuild(t.Context(), nil)
		require.NoError(t, err)
		require.Zero(t, outcome.Damaged)
		requireSound(t, store)
	}
	_, links := verify(t, store)
	assert.Len(t, links, writers*each)
}

func TestLinksKeptElsewhereShowWhatTheChainAloneCannot(t *testing.T) {
	url := postgrestest.NewDatabase(t)
	store := open(t, url)
	rewritten, cut, vanished, purged := removed(t, store, "rewritten"), removed(t, store, "cut"), removed(t, store, "vanished"), removed(t, store, "purged")
	grown := newStory(t, store, events.KindWorkflow, "team", "grown").add(submitted(nil))
	grownAndPurged := newStory(t, store, events.KindWorkflow, "team", "both").add(submitted(nil))
	_, links := verify(t, store)

	grown.add(events.WorkflowStarted{})
	for _, each := range []*story{purged, grownAndPurged.add(events.WorkflowFailed{}, events.WorkflowDeleted{})} {
		_, err := store.Purge(t.Context(), each.UID, "admin", "")
		require.NoError(t, err)
	}
	for _, each := range []*story{rewritten, cut, vanished} {
		postgrestest.Exec(t, url, strings.ReplaceAll("DELETE FROM events WHERE stream = @; DELETE FROM streams WHERE uid = @;"+
			"DELETE FROM listings WHERE stream = @; DELETE FROM listing_labels WHERE stream = @", "@", "'"+each.UID+"'"))
		each.history = nil
	}
	rewritten.add(submitted(nil), events.WorkflowStarted{}, events.WorkflowSucceeded{}, events.WorkflowDeleted{})
	cut.add(submitted(nil))
	requireSound(t, store)

	problems := map[string]string{}
	gone, err := store.Integrity.CheckLinks(t.Context(), links, func(f postgres.Finding) { problems[f.Stream.UID] = f.Problem })
	require.NoError(t, err)
	assert.Equal(t, postgres.Removed{Purged: 2}, gone)
	assert.Equal(t, map[string]string{
		rewritten.UID: "its history up to event 4 is not the one in the digest",
		cut.UID:       "its history has been cut off: the digest has event 4",
		vanished.UID:  "the stream is missing: the digest has it, and no purge of that history is recorded",
	}, problems)
}
