// Package metric evaluates the metrics that a manifest declares.
package metric

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// ErrNotWanted is for a metric that gives no sample, and is not at fault.
var ErrNotWanted = errors.New("its `when` is false")

// Sample evaluates a metric of a workflow's or of a template's.
func Sample(declared spec.Metric, ofWorkflow bool, scope *expression.Scope) (events.Sample, error) {
	when, err := scope.Render(declared.When, expression.Strict)
	if err != nil {
		return events.Sample{}, fmt.Errorf("when: %w", err)
	}
	if wanted, err := expression.When(when); !wanted {
		return events.Sample{}, cmp.Or(err, ErrNotWanted)
	}
	if err := declared.Check(ofWorkflow); err != nil {
		return events.Sample{}, err
	}
	metric, err := expression.RenderFields(scope, declared, nil, expression.Strict)
	if err != nil {
		return events.Sample{}, err
	}
	sample, text := events.Sample{Name: metric.Name, Help: metric.Help, Labels: map[string]string{}}, ""
	for _, label := range metric.Labels {
		sample.Labels[label.Key] = label.Value
	}
	switch {
	case metric.Counter != nil:
		sample.Kind, text = events.Counter, metric.Counter.Value
	case metric.Histogram != nil:
		sample.Kind, text, sample.Buckets = events.Histogram, metric.Histogram.Value, metric.Histogram.Buckets
	case metric.Gauge != nil && metric.Gauge.Realtime:
		sample.Kind, text = events.GaugeSet, metric.Gauge.Value
	case metric.Gauge != nil:
		sample.Kind, text = cmp.Or(events.MetricKind(metric.Gauge.Operation), events.GaugeSet), metric.Gauge.Value
	}
	sample.Value, err = strconv.ParseFloat(strings.TrimSpace(text), 64)
	isNumber := err == nil && !math.IsNaN(sample.Value) && !math.IsInf(sample.Value, 0)
	if !isNumber || (sample.Kind == events.Counter && sample.Value < 0) {
		return sample, fmt.Errorf("%q is not a number that it can take", expression.Abbreviate(text))
	}
	return sample, nil
}
