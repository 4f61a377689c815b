package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow/internal/metric"
	"github.com/wakeline/wakeline/events"
)

// metrics emits a manifest's own metrics.
type metrics struct {
	run     *facts
	journal *journal
	scopes  *scopes

	// gauges has the record that started the realtime gauges of each node.
	gauges map[string]events.Record
}

// occasion is when metrics are emitted.
type occasion int

const (
	// atStart starts the realtime gauges.
	atStart occasion = iota
	// afterAttempt is for an attempt that another follows. The last is spoken for by its Retry node.
	afterAttempt
	atEnd
)

func (m *metrics) apply(record events.Record) {
	e, emitted := record.Event.(events.MetricsEmitted)
	if !emitted {
		return
	}
	if len(e.Samples) > 0 && e.Samples[0].Kind == events.GaugeRealtime {
		m.gauges[e.Node] = record
	}
}

func (m *metrics) realtimeGauges() []events.Record {
	return slices.SortedFunc(maps.Values(m.gauges), func(a, b events.Record) int {
		return cmp.Compare(a.Version, b.Version)
	})
}

func (m *metrics) emitOfNode(n *Node, when occasion) {
	if n.routine == nil || n.routine.Metrics == nil || n.IsAttempt() != (when == afterAttempt) {
		return
	}
	variables := m.outcomeVariables(n.Phase, n.StartedAt, n.TotalUsage())
	set := func(name, value string) { variables[name] = expression.Constant(value) }
	if !n.IsAttempt() {
		set("retries", "0")
	}
	if n.retry != nil {
		set("retries", strconv.Itoa(max(0, len(n.Children)-1)))
	}
	set("exitCode", "")
	if n.ExitCode != nil {
		set("exitCode", strconv.Itoa(*n.ExitCode))
	}
	variables["outputs.result"] = optional(n.Outputs.Result)
	for _, produced := range n.Outputs.Parameters {
		set("outputs.parameters."+produced.Name, produced.Value)
	}
	scope := m.scopes.ofNode(n, m.journal.now, "metrics", variables.Source, m.scopes.globalsAt(m.journal.now))
	m.emit(n.Name, n.routine.Metrics, when, scope)
}

func (m *metrics) emitOfWorkflow(when occasion) {
	if declared := m.run.Program.Spec.Metrics; declared != nil {
		variables := m.outcomeVariables(m.run.Phase, cmp.Or(m.run.StartedAt, m.journal.now), m.run.Usage)
		variables["workflow.status"] = variables["status"]
		m.emit("", declared, when, m.scopes.ofWorkflow(m.journal.now, variables.Source))
	}
}

func (m *metrics) outcomeVariables(phase events.Phase, startedAt time.Time, usage map[string]int64) expression.Variables {
	variables := expression.Variables{
		"status":   expression.Constant(string(phase)),
		"duration": expression.Constant(strconv.FormatFloat(m.journal.now.Sub(startedAt).Seconds(), 'f', 6, 64)),
	}
	for resource, amount := range history.AddUsage(map[string]int64{"cpu": 0, "memory": 0}, usage) {
		variables["resourcesDuration."+resource] = expression.Constant(strconv.FormatInt(amount, 10))
	}
	return variables
}

func (m *metrics) emit(node string, declared *spec.Metrics, when occasion, scope *expression.Scope) {
	emitted := events.MetricsEmitted{Node: node}
	for _, each := range declared.Prometheus {
		realtime := each.Gauge != nil && each.Gauge.Realtime
		if when != atEnd && realtime != (when == atStart) {
			continue
		}
		sample, err := metric.Sample(each, node == "", scope)
		switch {
		case errors.Is(err, metric.ErrNotWanted):
		case err != nil:
			emitted.Problem = cmp.Or(emitted.Problem, fmt.Sprintf("metric %s: %v", each.Name, err))
		case when == atStart:
			sample.Kind = events.GaugeRealtime
			fallthrough
		default:
			emitted.Samples = append(emitted.Samples, sample)
		}
	}
	if len(emitted.Samples) > 0 || emitted.Problem != "" {
		m.journal.Emit(emitted)
	}
}

func (m *metrics) stopGauges() { clear(m.gauges) }

func (m *metrics) stopGaugesOf(n *Node) { delete(m.gauges, n.Name) }
