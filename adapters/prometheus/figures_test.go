package prometheus

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections/rebuild"
)

func TestMain(m *testing.M) { os.Exit(postgrestest.Main(m)) }

var (
	noon   = time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)
	hourly = events.CronCreated{Manifest: []byte(`{"spec":{"schedules":["0 * * * *"]}}`)}
)

type database struct {
	*postgres.Store
	t       *testing.T
	url     string
	streams map[string]events.Stream
}

func newDatabase(t *testing.T) database {
	url := postgrestest.NewDatabase(t)
	store, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return database{store, t, url, map[string]events.Stream{}}
}

// add appends to the stream of that name, as of noon.
func (d database) add(kind events.Kind, name string, wakeAt time.Time, happened ...events.Event) {
	if _, exists := d.streams[name]; !exists {
		d.streams[name] = events.Stream{UID: uuid.NewString(), Kind: kind, Namespace: "team", Name: name}
	}
	stream := d.streams[name]
	history, err := d.Events(d.t.Context(), stream.UID, 0, 0)
	require.NoError(d.t, err)
	expected := len(history)
	for _, event := range happened {
		history = append(history, events.Record{
			Version: len(history) + 1, Time: noon, Actor: events.ActorController, Event: event,
		})
	}
	require.NoError(d.t, d.Append(d.t.Context(), controller.Change{
		Stream: stream, Expected: expected, Records: history[expected:], Listing: rebuild.Listing(stream, history),
		WakeAt: wakeAt,
	}))
}

// replica gives a way to scrape a new process, which keeps no reading but what it knows of each cron.
func (d database) replica(name string, cronLimit int) func() string {
	f, s := setUp(), newSurvey(d.Store, name, zerolog.Nop())
	at := slices.IndexFunc(s.readings, func(r *reading) bool { return r.name == "crons" })
	s.readings[at].read = (&cronReader{store: d.Store, limit: cronLimit}).read
	f.registry.MustRegister(s)
	return func() string {
		for _, r := range append(s.readings, &s.ping) {
			r.until = time.Time{}
		}
		return f.page(d.t)
	}
}

func TestSkippedTicksAreCountedSinceTheLastRun(t *testing.T) {
	d := newDatabase(t)
	running := d.replica("", maxCrons)
	run, tick := events.Run{Name: "run", UID: uuid.NewString()}, events.Tick{ScheduledTime: noon}
	blocked, unwanted := events.CronTickSkipped{Tick: tick, BlockedBy: []events.Run{run}}, events.CronTickSkipped{Tick: tick}
	missed, failed := events.CronTickMissed{Tick: tick}, events.CronTickFailed{Tick: tick}
	for _, step := range []struct {
		happened []events.Event
		want     map[string]string
	}{
		{[]events.Event{hourly, missed, failed, failed}, map[string]string{"missed": "1", "failed": "2", "blocked": "0"}},
		{[]events.Event{events.CronTickSkipped{Tick: tick, Cause: events.CauseWaitFailed}}, map[string]string{"missed": "2", "when": "0"}},
		{[]events.Event{unwanted}, map[string]string{"missed": "0", "failed": "0", "when": "1"}},
		{
			[]events.Event{events.CronTickFired{Tick: tick, Run: run}, blocked, blocked},
			map[string]string{"blocked": "2", "when": "0"},
		},
		{
			[]events.Event{
				events.CronTickQueued{Tick: tick}, events.CronTickSkipped{Tick: events.Tick{FromBacklog: true}},
			},
			map[string]string{"queued": "1", "when": "0"},
		},
		{[]events.Event{events.CronUpdated{Manifest: hourly.Manifest}}, map[string]string{"blocked": "2"}},
		{
			[]events.Event{events.CronUpdated{Manifest: hourly.Manifest, Restarted: true}, missed},
			map[string]string{"blocked": "0", "missed": "1"},
		},
		{[]events.Event{events.CronSuspended{}, events.CronResumed{}}, map[string]string{"missed": "0"}},
		{slices.Repeat([]events.Event{blocked}, idleDepth+5), map[string]string{"blocked": "1000"}},
	} {
		d.add(events.KindCron, "hourly", time.Time{}, step.happened...)
		for _, page := range []string{running(), d.replica("", maxCrons)()} {
			for reason, count := range step.want {
				assert.Contains(
					t, page,
					`wakeline_cron_skipped_ticks{cron="hourly",cron_namespace="team",reason="`+reason+`"} `+count+"\n",
				)
			}
		}
	}
}

func TestTheLastSuccessOutlastsItsRunAndLaterFailures(t *testing.T) {
	d := newDatabase(t)
	good, bad := events.Run{Name: "good", UID: uuid.NewString()}, events.Run{Name: "bad", UID: uuid.NewString()}
	success := events.CronRunFinished{Run: good, Phase: events.Succeeded, FinishedAt: noon.Add(90 * time.Second)}
	d.add(events.KindCron, "removed", time.Time{}, hourly, events.CronTickFired{Run: good}, events.CronTickFired{Run: bad}, success,
		events.CronRunRemoved{Run: good}, events.CronRunFinished{Run: bad, Phase: events.Failed, FinishedAt: noon.Add(time.Hour)})
	d.add(events.KindCron, "never", time.Time{}, hourly, events.CronSuspended{})
	d.add(events.KindCron, "long-ago", time.Time{}, slices.Concat(
		[]events.Event{hourly, events.CronTickFired{Run: good}, success}, slices.Repeat([]events.Event{events.CronTickSkipped{}}, successDepth))...)
	page := d.replica("", maxCrons)()
	assert.Contains(
		t, page, `wakeline_cron_last_success_timestamp_seconds{cron="removed",cron_namespace="team"} 1.57788009e+09`,
	)
	assert.Contains(
		t, page, `wakeline_cron_last_success_timestamp_seconds{cron="long-ago",cron_namespace="team"} 1.57788009e+09`,
	)
	assert.Contains(t, page, `wakeline_cron_last_success_duration_seconds{cron="removed",cron_namespace="team"} 90`)
	assert.NotContains(t, page, `_seconds{cron="never"`)
	assert.Contains(t, page, `wakeline_crons{state="suspended"} 1`)
}

func TestPastTheBoundTheCronsThatNeedAttentionKeepTheirSeries(t *testing.T) {
	d := newDatabase(t)
	for _, name := range []string{"a", "b", "c", "deleted"} {
		d.add(events.KindCron, name, d.Now().Add(time.Hour), hourly)
	}
	d.add(events.KindCron, "deleted", time.Time{}, events.CronDeleted{})
	d.add(events.KindCron, "overdue", noon, hourly)
	d.add(
		events.KindCron, "losing", d.Now().Add(time.Hour), hourly,
		events.CronTickMissed{Tick: events.Tick{ScheduledTime: noon}},
	)
	page := d.replica("", 2)()
	assert.Contains(t, page, `wakeline_cron_skipped_ticks{cron="losing",cron_namespace="team",reason="missed"} 1`)
	assert.Contains(t, page, `wakeline_cron_next_tick_timestamp_seconds{cron="overdue"`)
	assert.NotRegexp(t, `cron="[abcd]`, page)
	assert.Contains(t, page, "wakeline_crons_unreported 3\n")
}

func TestTTLsAndTroubleFollowRetriesAndRemovals(t *testing.T) {
	d := newDatabase(t)
	scrape := d.replica("", maxCrons)
	submitted := events.WorkflowSubmitted{Manifest: []byte(`{"spec":{"entrypoint":"main","templates":[{"name":"main","suspend":{}}]}}`)}
	for name, expiresAt := range map[string]time.Time{"retried": noon, "removed": noon, "later": d.Now().Add(time.Hour), "never": {}} {
		end := events.WorkflowEnd{Message: "\x00" + `"expiresAt":"2020-bad"`, ExpiresAt: expiresAt}
		d.add(
			events.KindWorkflow, name, time.Time{}, submitted, events.WorkflowStarted{},
			events.WorkflowFailed{WorkflowEnd: end},
		)
	}
	assert.Contains(t, scrape(), "wakeline_ttl_overdue_workflows 2\n")
	d.add(events.KindWorkflow, "removed", time.Time{}, events.WorkflowDeleted{})
	d.add(events.KindWorkflow, "retried", time.Time{}, events.WorkflowRetried{})
	d.add(
		events.KindWorkflow, "halted", d.Now().Add(time.Hour), submitted, events.WorkflowStarted{},
		events.StreamHalted{Reason: "a panic"},
	)
	halt := []events.Event{
		submitted, events.WorkflowStarted{}, events.WorkflowDeleted{}, events.StreamHalted{Reason: "a panic"},
	}
	d.add(events.KindWorkflow, "removed-and-owed", d.Now().Add(time.Hour), halt...)
	d.add(events.KindWorkflow, "removed-and-done", time.Time{}, halt...)
	page := scrape()
	assert.Contains(t, page, "wakeline_ttl_overdue_workflows 0\n")
	assert.Contains(t, page, `wakeline_workflows{phase="Failed"} 2`)
	assert.Contains(t, page, `wakeline_troubled_workflows{kind="Halted"} 2`)
	assert.Regexp(t, `wakeline_trouble_oldest_seconds{kind="Halted"} [\d.]+e\+0[89]`, page)
}

func TestReplicasReportTheirShares(t *testing.T) {
	d := newDatabase(t)
	for name, lease := range map[string]time.Duration{"a": time.Hour, "b": time.Hour, "dead": -time.Second} {
		_, err := d.Peers().Renew(t.Context(), name, lease)
		require.NoError(t, err)
	}
	assert.Regexp(t, `(?s)\nwakeline_replicas 2\n.*\nwakeline_shards 32\n`, d.replica("a", maxCrons)())
	assert.Contains(t, d.replica("dead", maxCrons)(), "wakeline_shards 0\n")
}

func TestAFailingDatabaseIsAFigureAndNoFailedScrape(t *testing.T) {
	d := newDatabase(t)
	scrape := d.replica("", maxCrons)
	assert.NotRegexp(t, `wakeline_figures_ok.* 0`, scrape())

	postgrestest.Exec(t, d.url, "ALTER TABLE listing_labels RENAME TO gone")
	page := scrape()
	assert.Contains(t, page, `wakeline_figures_ok{figures="trouble"} 0`)
	assert.NotContains(t, page, "wakeline_troubled_workflows")
	assert.Contains(t, page, "wakeline_workflows{")

	name := regexp.MustCompile(`test_\d+`).FindString(d.url)
	postgrestest.Exec(t, postgrestest.NewDatabase(t), "DROP DATABASE "+name+" WITH (FORCE)")
	page = scrape()
	assert.Contains(t, page, "wakeline_database_up 0\n")
	assert.NotContains(t, page, "wakeline_workflows{")
}

func TestASilentDatabaseEndsAReadingWhichIsThenKept(t *testing.T) {
	s, reads := newSurvey(newDatabase(t).Store, "", zerolog.Nop()), 0
	silent := &reading{read: func(ctx context.Context, _ time.Time) (gauges, error) {
		reads++
		<-ctx.Done()
		return nil, ctx.Err()
	}}
	assert.False(t, s.refresh(t.Context(), silent))
	require.False(t, silent.until.IsZero())
	silent.until = silent.until.Add(time.Hour)
	assert.False(t, s.refresh(t.Context(), silent))
	assert.Equal(t, 1, reads)
}

func (f *fixture) page(t *testing.T) string {
	recorder := httptest.NewRecorder()
	f.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, recorder.Code)
	return recorder.Body.String()
}
