package spec

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

var metricName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// checkMetrics only warns, since a metric that cannot be emitted fails no run. Argo refuses a template's that is
// badly named, though.
func (v *validator) checkMetrics(metrics *Metrics, path *field.Path, ofWorkflow bool) {
	if metrics == nil {
		return
	}
	for i, metric := range metrics.Prometheus {
		path := path.Child("prometheus").Index(i)
		var faults Faults
		if ofWorkflow {
			faults.addMetricNames(metric, path)
		} else {
			v.faults.addMetricNames(metric, path)
		}
		faults.addWhen(path.Child("when"), metric.When)
		faults.addMeasure(metric, path, ofWorkflow)
		v.warnings.addAll(faults, "the metric is not emitted")
	}
}

// Check says why the metric of a template, or of the workflow, can never be emitted.
func (m Metric) Check(ofWorkflow bool) error {
	var faults Faults
	faults.addMetricNames(m, nil)
	faults.addMeasure(m, nil, ofWorkflow)
	return faults.Err()
}

func (f *Faults) addMetricNames(metric Metric, path *field.Path) {
	(&nameSet{pattern: metricName}).add(f, path.Child("name"), metric.Name)
	if strings.HasPrefix(metric.Name, "wakeline_") {
		f.add(path.Child("name"), "names that start with wakeline_ are taken")
	}
	f.addRequired(path.Child("help"), metric.Help)
	keys := nameSet{pattern: metricName}
	for i, label := range metric.Labels {
		path := path.Child("labels").Index(i).Child("key")
		keys.add(f, path, label.Key)
		if strings.HasPrefix(label.Key, "__") || label.Key == "le" && metric.Histogram != nil {
			f.add(path, "%q is Prometheus' own", expression.Abbreviate(label.Key))
		}
	}
}

func (f *Faults) addMeasure(metric Metric, path *field.Path, ofWorkflow bool) {
	switch gauge, histogram := metric.Gauge, metric.Histogram; {
	case countSet(metric.Counter != nil, gauge != nil, histogram != nil) != 1:
		f.add(path, "needs exactly one of counter, gauge and histogram")
	case gauge != nil:
		f.addGauge(gauge, path.Child("gauge"), ofWorkflow)
	case histogram != nil:
		f.addNumber(path.Child("histogram", "value"), histogram.Value)
		buckets := histogram.Buckets
		if !slices.IsSorted(buckets) || len(slices.Compact(slices.Clone(buckets))) < len(buckets) {
			f.add(path.Child("histogram", "buckets"), "each must be greater than the one before")
		}
	default:
		f.addNumber(path.Child("counter", "value"), metric.Counter.Value)
	}
}

func (f *Faults) addGauge(gauge *Gauge, path *field.Path, ofWorkflow bool) {
	f.addNumber(path.Child("value"), gauge.Value)
	f.addChoice(path.Child("operation"), gauge.Operation, "Set", "Add", "Sub")
	durations := []string{"duration", "workflow.duration"}
	if ofWorkflow {
		durations = durations[1:]
	}
	name, _ := expression.SoleVariable(strings.TrimSpace(gauge.Value))
	if gauge.Realtime && !slices.Contains(durations, name) {
		f.add(path.Child("value"), "a realtime gauge can only show {{%s}}", strings.Join(durations, "}} or {{"))
	}
}
