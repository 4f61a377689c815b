package prometheus

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeline/wakeline/events"
)

const (
	maxBuckets = 100
	// maxSeriesBytes bounds a name and its labels together, and a help text.
	maxSeriesBytes = 2 << 10
)

// family is what the first sample of a name fixed, for as long as the name has a series.
type family struct {
	name, help string
	// kind is Counter, Histogram, or GaugeSet for every gauge.
	kind    events.MetricKind
	members int
}

type series struct {
	family *family
	desc   *prometheus.Desc
	// value is a histogram's sum.
	value float64
	// owner is the workflow of a realtime gauge, and countingSince is zero once that has stopped.
	owner         string
	countingSince time.Time

	bounds []float64
	// counts has the observations up to each bound, and then all of them.
	counts []uint64
}

// take applies the samples of those kinds, or of all.
func (m *Metrics) take(stream events.Stream, records []events.Record, only ...events.MetricKind) {
	for _, record := range records {
		emitted, _ := record.Event.(events.MetricsEmitted)
		for _, sample := range emitted.Samples {
			if len(only) > 0 && !slices.Contains(only, sample.Kind) {
				continue
			}
			reason, err := "invalid", check(sample)
			if err == nil {
				reason, err = "conflict", m.conflict(sample)
			}
			if err == nil {
				m.apply(stream.UID, record.Time, sample)
				continue
			}
			m.refused.WithLabelValues(reason).Inc()
			m.log.Warn().Err(err).Str("namespace", stream.Namespace).Str("name", stream.Name).
				Str("metric", sample.Name[:min(len(sample.Name), 128)]).Msg("a metric's sample is not served")
		}
	}
}

var (
	metricName = regexp.MustCompile(`^[a-zA-Z0-9_:]+$`)
	labelName  = regexp.MustCompile(`^(_?[a-zA-Z0-9][a-zA-Z0-9_]*|_)$`)
)

// check refuses what would make Prometheus refuse the whole scrape.
func check(sample events.Sample) error {
	size := len(sample.Name)
	for name, value := range sample.Labels {
		size += len(name) + len(value)
		if !labelName.MatchString(name) || name[0] <= '9' || !utf8.ValidString(value) || name == "le" && sample.Kind == events.Histogram {
			return fmt.Errorf("it cannot have the label %.64q", name)
		}
	}
	switch {
	case !metricName.MatchString(sample.Name):
		return errors.New("its name may hold only letters, digits, underscores and colons")
	case size > maxSeriesBytes:
		return fmt.Errorf("its name and labels are over %d bytes", maxSeriesBytes)
	case len(sample.Buckets) > maxBuckets:
		return fmt.Errorf("it has over %d buckets", maxBuckets)
	case math.IsNaN(sample.Value) || math.IsInf(sample.Value, 0) || sample.Kind == events.Counter && sample.Value < 0:
		return fmt.Errorf("it cannot take the value %v", sample.Value)
	}
	return nil
}

func kindOf(sample events.Sample) events.MetricKind {
	if sample.Kind == events.Counter || sample.Kind == events.Histogram {
		return sample.Kind
	}
	return events.GaugeSet
}

// conflict reports a name that is in use for another type, or for one of a histogram's parts.
func (m *Metrics) conflict(sample events.Sample) error {
	if known := m.families[sample.Name]; known != nil && known.kind != kindOf(sample) {
		return errors.New("another manifest has declared that name with another type")
	}
	for _, suffix := range []string{"_bucket", "_count", "_sum"} {
		base, isPart := strings.CutSuffix(sample.Name, suffix)
		if isPart && m.families[base] != nil && m.families[base].kind == events.Histogram ||
			sample.Kind == events.Histogram && m.families[sample.Name+suffix] != nil {
			return fmt.Errorf("a histogram's %s and another metric would have one name", suffix)
		}
	}
	return nil
}

func (m *Metrics) apply(uid string, at time.Time, sample events.Sample) {
	// To Prometheus an empty label is no label.
	labels := maps.Clone(sample.Labels)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	key := fmt.Sprintf("%s%q", sample.Name, labels)
	s, known := m.series.Get(key)
	if !known {
		s = m.open(key, sample, labels)
	}
	value := s.valueAt(at)
	s.countingSince = time.Time{}
	switch sample.Kind {
	case events.GaugeRealtime:
		m.disown(key, s)
		if m.realtime[uid] == nil {
			m.realtime[uid] = map[string]*series{}
		}
		m.realtime[uid][key], s.owner, s.countingSince, s.value = s, uid, at, sample.Value
	case events.GaugeSet:
		s.value = sample.Value
	case events.GaugeSub:
		s.value = value - sample.Value
	default:
		s.value = value + sample.Value
	}
	for i := range s.counts {
		if i == len(s.bounds) || sample.Value <= s.bounds[i] {
			s.counts[i]++
		}
	}
}

func (m *Metrics) open(key string, sample events.Sample, labels map[string]string) *series {
	help := strings.ToValidUTF8(sample.Help[:min(len(sample.Help), maxSeriesBytes)], "")
	f := cmp.Or(m.families[sample.Name], &family{name: sample.Name, help: strings.Clone(help), kind: kindOf(sample)})
	m.families[f.name] = f
	f.members++
	s := &series{family: f, desc: prometheus.NewDesc(prefix+f.name, f.help, nil, labels)}
	if f.kind == events.Histogram {
		s.bounds = slices.Compact(slices.Sorted(slices.Values(sample.Buckets)))
		s.counts = make([]uint64, len(s.bounds)+1)
	}
	if m.series.Add(key, s) {
		m.evicted.Inc()
	}
	return s
}

// forget follows the removal of a series.
func (m *Metrics) forget(key string, s *series) {
	m.disown(key, s)
	s.family.members--
	if s.family.members == 0 {
		delete(m.families, s.family.name)
	}
}

func (m *Metrics) disown(key string, s *series) {
	delete(m.realtime[s.owner], key)
	if len(m.realtime[s.owner]) == 0 {
		delete(m.realtime, s.owner)
	}
}

func (s *series) valueAt(now time.Time) float64 {
	if s.countingSince.IsZero() {
		return s.value
	}
	return s.value + max(0, now.Sub(s.countingSince).Seconds())
}

func (s *series) snapshot() series {
	copied := *s
	copied.counts = slices.Clone(s.counts)
	return copied
}

func (s *series) metricAt(now time.Time) (metric prometheus.Metric) {
	var err error
	switch s.family.kind {
	case events.Histogram:
		buckets := make(map[float64]uint64, len(s.bounds))
		for i, bound := range s.bounds {
			buckets[bound] = s.counts[i]
		}
		metric, err = prometheus.NewConstHistogram(s.desc, s.counts[len(s.bounds)], s.value, buckets)
	case events.Counter:
		metric, err = prometheus.NewConstMetric(s.desc, prometheus.CounterValue, s.value)
	default:
		metric, err = prometheus.NewConstMetric(s.desc, prometheus.GaugeValue, s.valueAt(now))
	}
	if err != nil {
		return prometheus.NewInvalidMetric(s.desc, err)
	}
	return metric
}
