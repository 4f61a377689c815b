package prometheus

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/explain"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	// surveyTimeout keeps a scrape within Prometheus' default of 10 s, and readTimeout leaves some of it to the next read.
	surveyTimeout = 6 * time.Second
	readTimeout   = 3 * time.Second
	// A reading is kept a hundred times as long as it took, within these bounds.
	leastKept, mostKept = 2 * time.Second, time.Minute
	// grace is how late something must be to count as overdue.
	grace = 10 * time.Second
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("wakeline_"+name, help, labels, nil)
}

var (
	databaseUp = describe("database_up", "Whether the database answers this replica.")
	figuresOK  = describe("figures_ok",
		"Whether a group of figures could be read from the database. If not, they are left out.", "figures")
	workflows     = describe("workflows", "Workflows that have not been removed.", "phase")
	overdue       = describe("overdue_streams", "Streams whose wake time passed over 10 s ago.", "kind")
	overdueOldest = describe("overdue_oldest_seconds", "How long the most overdue stream has been due.", "kind")
	expired       = describe("ttl_overdue_workflows", "Workflows that ttlStrategy should have removed over 10 s ago.")
	expiredOldest = describe("ttl_overdue_oldest_seconds", "How long ago the first of them should have been removed.")
	troubled      = describe("troubled_workflows",
		"Workflows with an owed effect that keeps failing, a pod that waits, or a halt.", "kind")
	troubleOldest = describe("trouble_oldest_seconds", "How long the oldest trouble has lasted.", "kind")
	refused       = describe("refused_objects",
		"Kubernetes objects that are invalid, or whose last edit is.", "object_namespace", "kind")
	auditHeld = describe("audit_held_seconds", "The age of the first event that an open transaction keeps out of the audit feed.")
	replicas  = describe("replicas", "Replicas that hold a lease.")
	shards    = describe("shards", "This replica's share of the streams.")
)

type gauges []prometheus.Metric

func (g *gauges) add(desc *prometheus.Desc, value float64, labels ...string) {
	*g = append(*g, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}

func (g *gauges) addBool(desc *prometheus.Desc, holds bool, labels ...string) {
	value := 0.0
	if holds {
		value = 1
	}
	g.add(desc, value, labels...)
}

// addTime leaves out the zero time.
func (g *gauges) addTime(desc *prometheus.Desc, at time.Time, labels ...string) {
	if !at.IsZero() {
		g.add(desc, float64(at.Unix()), labels...)
	}
}

func (g *gauges) addTally(count, oldest *prometheus.Desc, tally postgres.Tally, now time.Time, labels ...string) {
	age := 0.0
	if !tally.Since.IsZero() {
		age = max(0, now.Sub(tally.Since).Seconds())
	}
	g.add(count, float64(tally.Count), labels...)
	g.add(oldest, age, labels...)
}

// reading is a group of figures, as it was last read.
type reading struct {
	name   string
	read   func(ctx context.Context, now time.Time) (gauges, error)
	gauges gauges
	err    error
	until  time.Time
}

// survey collects the figures that come from the database. It uses one connection at a time.
type survey struct {
	store   *postgres.Store
	replica string
	log     zerolog.Logger

	mu       sync.Mutex
	ping     reading
	readings []*reading
}

// Figures registers those that come from the database. replica is empty for a process that runs alone.
func (m *Metrics) Figures(store *postgres.Store, replica string) {
	m.registry.MustRegister(newSurvey(store, replica, m.log), databaseHealth{store})
}

func newSurvey(store *postgres.Store, replica string, log zerolog.Logger) *survey {
	s := &survey{store: store, replica: replica, log: log}
	s.ping = reading{name: "database", read: func(ctx context.Context, _ time.Time) (gauges, error) { return nil, store.Ping(ctx) }}
	// The cheapest come first, so that a slow one cannot use up their time.
	s.readings = []*reading{
		{name: "replicas", read: s.replicas}, {name: "overdue", read: s.overdue}, {name: "ttl", read: s.expired},
		{name: "refusals", read: s.refusals},
		{name: "audit", read: s.audit},
		{name: "crons", read: (&cronReader{store: store, limit: maxCrons}).read},
		{name: "trouble", read: s.trouble}, {name: "workflows", read: s.workflows},
	}
	return s
}

// Describe says nothing, since what there is depends on what can be read.
func (*survey) Describe(chan<- *prometheus.Desc) {}

// Collect never fails: what it cannot read is left out, and a gauge says so.
func (s *survey) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	for _, gauge := range s.take(ctx) {
		out <- gauge
	}
}

func (s *survey) take(ctx context.Context) (all gauges) {
	s.mu.Lock()
	defer s.mu.Unlock()
	up := s.refresh(ctx, &s.ping)
	all.addBool(databaseUp, up)
	for _, r := range s.readings {
		ok := up && s.refresh(ctx, r)
		all.addBool(figuresOK, ok, r.name)
		if ok {
			all = append(all, r.gauges...)
		}
	}
	return all
}

// refresh reports whether the reading is good.
func (s *survey) refresh(ctx context.Context, r *reading) bool {
	began := time.Now()
	if began.Before(r.until) {
		return r.err == nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	kept := leastKept
	r.gauges, r.err = r.read(ctx, s.store.Now())
	if r.err != nil {
		s.log.Warn().Err(r.err).Str("figures", r.name).Msg("cannot read figures for /metrics")
	} else {
		kept = min(mostKept, max(leastKept, 100*time.Since(began)))
	}
	r.until = time.Now().Add(kept)
	return r.err == nil
}

// including adds the names that should have a series even at 0.
func including[S ~string](tallies map[string]postgres.Tally, names ...S) map[string]postgres.Tally {
	for _, name := range names {
		if _, has := tallies[string(name)]; !has {
			tallies[string(name)] = postgres.Tally{}
		}
	}
	return tallies
}

func (s *survey) workflows(ctx context.Context, _ time.Time) (found gauges, _ error) {
	tallies, err := s.store.Figures.TallyPhases(ctx)
	for phase, tally := range including(tallies, events.Pending, events.Running, events.Succeeded, events.Failed, events.Error) {
		found.add(workflows, float64(tally.Count), phase)
	}
	return found, err
}

func (s *survey) overdue(ctx context.Context, now time.Time) (found gauges, _ error) {
	tallies, err := s.store.Figures.TallyOverdue(ctx, now.Add(-grace))
	for kind, tally := range including(tallies, events.KindWorkflow, events.KindCron, events.KindLock) {
		found.addTally(overdue, overdueOldest, tally, now, kind)
	}
	return found, err
}

func (s *survey) expired(ctx context.Context, now time.Time) (found gauges, _ error) {
	tally, err := s.store.Figures.TallyExpired(ctx, now.Add(-grace))
	found.addTally(expired, expiredOldest, tally, now)
	return found, err
}

func (s *survey) trouble(ctx context.Context, now time.Time) (found gauges, _ error) {
	tallies, err := s.store.Figures.TallyTrouble(ctx)
	for kind, tally := range including(tallies, explain.TroubleHalted, explain.TroublePodWaiting, workflow.EffectDeleteBudget) {
		found.addTally(troubled, troubleOldest, tally, now, kind)
	}
	return found, err
}

func (s *survey) refusals(ctx context.Context, _ time.Time) (found gauges, _ error) {
	tallies, err := s.store.Figures.TallyRefusals(ctx)
	if len(tallies) == 0 { // A board then shows 0, and not that there are no data.
		found.add(refused, 0, "", "")
	}
	for _, tally := range tallies {
		found.add(refused, float64(tally.Count), tally.Namespace, tally.Kind)
	}
	return found, err
}

func (s *survey) audit(ctx context.Context, now time.Time) (found gauges, _ error) {
	since, err := s.store.HeldSince(ctx)
	found.add(auditHeld, max(0, now.Sub(cmp.Or(since, now)).Seconds()))
	return found, err
}

func (s *survey) replicas(ctx context.Context, _ time.Time) (found gauges, err error) {
	leaseholders := []string{s.replica}
	if s.replica != "" {
		leaseholders, err = s.store.Figures.Leaseholders(ctx)
	}
	found.add(replicas, float64(len(leaseholders)))
	found.add(shards, float64(len(slices.Collect(controller.Share(s.replica, leaseholders).All()))))
	return found, err
}
