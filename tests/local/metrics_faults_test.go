package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/adapters/embedded"
	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/adapters/prometheus"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// laggingStore is the real store on a clock that is behind, so that what a controller does on it is hours old at once.
type laggingStore struct {
	*postgres.Store
	lag time.Duration
}

func (s *laggingStore) Now() time.Time { return s.Store.Now().Add(-s.lag) }

func (s *laggingStore) Due(ctx context.Context, shards events.Shards, within time.Duration, limit int) ([]controller.Head, error) {
	return s.Store.Due(ctx, shards, within-s.lag, limit)
}

// leakingCluster answers a budget's deletion as it is told to, and keeps the budget unless it is mended.
type leakingCluster struct {
	controller.Cluster
	budgets []pod.Ref
	answer  error
	mended  bool
}

func (c *leakingCluster) ApplyBudget(_ context.Context, wanted *policyv1.PodDisruptionBudget) error {
	c.budgets = []pod.Ref{pod.RefOf(wanted)}
	return nil
}

func (c *leakingCluster) DeleteBudget(context.Context, pod.Ref) error {
	if c.mended {
		c.budgets = nil
		return nil
	}
	return c.answer
}

func (c *leakingCluster) Inventory(context.Context) ([]*corev1.Pod, []pod.Ref, error) {
	return nil, c.budgets, nil
}

func (*leakingCluster) Objects(context.Context) ([]pod.ObjectRef, error) { return nil, nil }

func (*leakingCluster) ConfigMap(context.Context, string, string) (*corev1.ConfigMap, error) {
	return nil, nil
}

func (*leakingCluster) CreatePod(context.Context, *corev1.Pod) (*corev1.Pod, error) {
	return nil, &controller.Refusal{Err: errors.New("no pod is admitted"), Final: true}
}

func (*leakingCluster) FindPods(context.Context, pod.Owner, []string) ([]*corev1.Pod, error) {
	return nil, nil
}

// faulty is a controller on real Postgres that moves only when the test says, and its /metrics.
type faulty struct {
	t       *testing.T
	url     string
	store   *laggingStore
	cluster *leakingCluster
	engine  *controller.Controller
	metrics *prometheus.Metrics
	jobs    []func(context.Context)
}

func newFaulty(t *testing.T) *faulty {
	t.Parallel()
	server, err := embedded.Start(t.Context(), t.TempDir(), zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	store, err := postgres.Open(t.Context(), server.URL)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	f := &faulty{t: t, url: server.URL, store: &laggingStore{store, 8 * time.Hour}, cluster: &leakingCluster{}, metrics: prometheus.New(store, zerolog.Nop())}
	f.metrics.Figures(store, "")
	f.engine = controller.New(controller.Config{Store: f.store, Cluster: f.cluster, Executor: f, Entropy: rand.Reader, Meter: f.metrics.Meter()})
	return f
}

func (f *faulty) Go(_ controller.Place, job func(context.Context)) { f.jobs = append(f.jobs, job) }

func (f *faulty) Waiting(controller.Queue, string) int { return len(f.jobs) }

// work does all that is due, as of that long ago.
func (f *faulty) work(ago time.Duration) {
	f.store.lag = ago
	require.NoError(f.t, f.engine.Poll(f.t.Context()))
	for ; len(f.jobs) > 0; f.jobs = f.jobs[1:] {
		f.jobs[0](f.t.Context())
	}
}

func (f *faulty) submit(text string) {
	manifest := &spec.Workflow{}
	require.NoError(f.t, yaml.Unmarshal([]byte(`{metadata: {name: job, namespace: team}, spec: {entrypoint: main, `+text+`}}`), manifest))
	_, err := f.engine.Submissions.Submit(f.t.Context(), controller.Request{}, manifest)
	require.NoError(f.t, err)
	f.work(f.store.lag)
}

// createCron makes one whose runs never end.
func (f *faulty) createCron() {
	manifest := &spec.CronWorkflow{}
	require.NoError(f.t, yaml.Unmarshal([]byte(`{metadata: {name: hourly, namespace: team}, spec: {schedules: ["@every 1h"], concurrencyPolicy: Forbid,
		startingDeadlineSeconds: 3000, workflowSpec: {entrypoint: main, templates: [{name: main, suspend: {}}]}}}`), manifest))
	_, err := f.engine.Crons.Create(f.t.Context(), controller.Request{}, manifest)
	require.NoError(f.t, err)
	f.work(f.store.lag)
}

// await waits for a series to be within a range. Readings are kept for a moment.
func (f *faulty) await(series string, least, most float64) {
	f.t.Helper()
	pattern := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.+)$`)
	harness.Eventually(f.t, fmt.Sprintf("%s is from %v to %v", series, least, most), func() bool {
		page := httptest.NewRecorder()
		f.metrics.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		found := pattern.FindStringSubmatch(page.Body.String())
		if found == nil {
			return false
		}
		value, err := strconv.ParseFloat(found[1], 64)
		return err == nil && least <= value && value <= most
	})
}

// raises has a real Prometheus find the alerts' conditions true.
func (f *faulty) raises(alerts ...string) {
	f.t.Run("in Prometheus", func(t *testing.T) {
		server := httptest.NewServer(f.metrics)
		defer server.Close()
		prometheus := startScraper(t, server.URL)
		for _, alert := range alerts {
			prometheus.await(`ALERTS{alertname="` + alert + `"}`)
		}
	})
}

func (f *faulty) setWakeTimes(to string) {
	postgrestest.Exec(f.t, f.url, "UPDATE streams SET wake_at = "+to)
}

func (f *faulty) hoursFromNow(hours time.Duration) float64 {
	return float64(f.store.Store.Now().Add(hours * time.Hour).Unix())
}

const hour = 3600

func TestMetricsShowACronWhoseTimerIsLost(t *testing.T) {
	const nextTick = `wakeline_cron_next_tick_timestamp_seconds{cron="hourly",cron_namespace="team"}`
	f := newFaulty(t)
	f.createCron()
	f.setWakeTimes("NULL")
	f.work(0)
	f.await(nextTick, f.hoursFromNow(-8), f.hoursFromNow(-7))
	f.raises("WakelineCronOverdue")

	f.setWakeTimes("now() - interval '1 minute'")
	f.work(0)
	f.await(nextTick, f.hoursFromNow(0), f.hoursFromNow(1))
}

func TestMetricsShowACronBehindAStuckRun(t *testing.T) {
	f := newFaulty(t)
	f.createCron()
	for ago := 7 * time.Hour; ago >= 0; ago -= time.Hour {
		f.work(ago)
	}
	f.await(`wakeline_cron_skipped_ticks{cron="hourly",cron_namespace="team",reason="blocked"}`, 7, 7)
	f.await(`wakeline_cron_active_since_timestamp_seconds{cron="hourly",cron_namespace="team"}`, f.hoursFromNow(-8), f.hoursFromNow(-7))
	f.raises("WakelineCronBlocked")
}

func TestMetricsShowAStalledTTL(t *testing.T) {
	const overdue = `wakeline_overdue_oldest_seconds{kind="Workflow"}`
	f := newFaulty(t)
	f.submit(`ttlStrategy: {secondsAfterCompletion: 3600}, templates: [{name: main, suspend: {duration: "0"}}]`)
	f.await("wakeline_ttl_overdue_oldest_seconds", 6.9*hour, 8*hour)
	f.await(overdue, 6.9*hour, 9*hour)

	f.setWakeTimes("NULL")
	f.work(0)
	f.await(overdue, 0, 0)
	f.await("wakeline_ttl_overdue_workflows", 1, 1)
	f.raises("WakelineTTLStalled")

	f.setWakeTimes("now() - interval '1 minute'")
	f.work(0)
	f.await("wakeline_ttl_overdue_workflows", 0, 0)
	f.await(`wakeline_workflows{phase="Succeeded"}`, 0, 0)
}

const budgeted = `podDisruptionBudget: {minAvailable: 1}, templates: [{name: main, container: {image: a, command: [a]}}]`

func TestMetricsShowABudgetThatWasSaidToBeDeleted(t *testing.T) {
	f := newFaulty(t)
	f.submit(budgeted)
	require.Len(t, f.cluster.budgets, 1)
	require.NoError(t, f.engine.Sweep(t.Context()))
	f.await("wakeline_leaked_budgets", 0, 0)

	f.work(0)
	require.NoError(t, f.engine.Sweep(t.Context()))
	f.await("wakeline_leaked_budgets", 1, 1)
	f.await(`wakeline_troubled_workflows{kind="DeletePDB"}`, 0, 0)
	f.raises("WakelineBudgetLeaked")

	f.cluster.mended = true
	require.NoError(t, errors.Join(f.engine.Sweep(t.Context()), f.engine.Sweep(t.Context())))
	f.await("wakeline_leaked_budgets", 0, 0)

	f.cluster.budgets = []pod.Ref{{Owner: pod.Owner{UID: uuid.NewString()}, Name: "from-before-a-restore"}}
	require.NoError(t, f.engine.Sweep(t.Context()))
	f.await("wakeline_leaked_budgets", 1, 1)
	assert.Len(t, f.cluster.budgets, 1, "it is left alone")
}

func TestMetricsShowABudgetThatCannotBeDeleted(t *testing.T) {
	f := newFaulty(t)
	f.cluster.answer = errors.New("forbidden")
	f.submit(budgeted)
	f.await(`wakeline_trouble_oldest_seconds{kind="DeletePDB"}`, 7.9*hour, 9*hour)
	f.raises("WakelineBudgetLeaked")

	f.cluster.mended = true
	f.work(0)
	f.await(`wakeline_troubled_workflows{kind="DeletePDB"}`, 0, 0)
}
