package events

// MetricKind is how a sample changes its series.
type MetricKind string

// The kinds of sample.
const (
	Counter   MetricKind = "Counter"
	Histogram MetricKind = "Histogram"
	GaugeSet  MetricKind = "Set"
	GaugeAdd  MetricKind = "Add"
	GaugeSub  MetricKind = "Sub"
	// GaugeRealtime starts a gauge that is Value at the time of its record and grows by one each second,
	// until a GaugeSet of the same series.
	GaugeRealtime MetricKind = "Realtime"
)

// Sample is one change of a Prometheus metric that a manifest declares.
type Sample struct {
	Name    string            `json:"name"`
	Help    string            `json:"help"`
	Labels  map[string]string `json:"labels,omitempty"`
	Kind    MetricKind        `json:"kind"`
	Value   float64           `json:"value"`
	Buckets []float64         `json:"buckets,omitempty"`
}

// MetricsEmitted holds the samples of a node's start or end, or without Node of the workflow's.
type MetricsEmitted struct {
	fact
	Node    string   `json:"node,omitempty"`
	Samples []Sample `json:"samples,omitempty"`
	// Problem says why a metric gave no sample. It fails nothing.
	Problem string `json:"problem,omitempty"`
}
