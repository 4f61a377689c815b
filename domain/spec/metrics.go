package spec

// Metrics are what a workflow or a template emits when it ends.
type Metrics struct {
	Prometheus []Metric `json:"prometheus"`
}

// Metric is a counter, a gauge or a histogram.
type Metric struct {
	Name   string        `json:"name"`
	Help   string        `json:"help"`
	Labels []MetricLabel `json:"labels,omitempty"`
	When   string        `json:"when,omitempty"`

	Counter   *Counter   `json:"counter,omitempty"`
	Gauge     *Gauge     `json:"gauge,omitempty"`
	Histogram *Histogram `json:"histogram,omitempty"`
}

// MetricLabel is one label of a series.
type MetricLabel struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Counter grows by its value.
type Counter struct {
	Value string `json:"value"`
}

// Gauge has an Operation of Set, Add or Sub. A realtime one is a duration that counts up while its owner runs.
type Gauge struct {
	Value     string `json:"value"`
	Realtime  bool   `json:"realtime,omitempty"`
	Operation string `json:"operation,omitempty"`
}

// Histogram observes its value.
type Histogram struct {
	Value   string    `json:"value"`
	Buckets []float64 `json:"buckets"`
}
