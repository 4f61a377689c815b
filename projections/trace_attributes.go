package projections

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
)

// TraceAttribute has a text or a number.
type TraceAttribute struct {
	Key    string `json:"key"`
	Text   string `json:"text,omitempty"`
	Number *int   `json:"number,omitempty"`
}

// TraceAttributes are a span's. They hold no input and no output.
type TraceAttributes []TraceAttribute

func (a *TraceAttributes) addText(key, text string) {
	if text != "" {
		*a = append(*a, TraceAttribute{Key: key, Text: abridged(text)})
	}
}

func (a *TraceAttributes) addNumber(key string, number *int) {
	if number != nil {
		*a = append(*a, TraceAttribute{Key: key, Number: number})
	}
}

// abridged is also valid UTF-8, without which a collector refuses the whole request.
func abridged(text string) string { return strings.ToValidUTF8(expression.Abbreviate(text), "\uFFFD") }

// seriesOf names what a workflow is one run of, since tracing systems group spans by their names.
func seriesOf(w *history.Workflow) string {
	var header spec.Header
	_ = json.Unmarshal(w.Definition.Manifest, &header) // The stream's name will do.
	stem := strings.TrimRight(header.Metadata.GenerateName, "-.")
	return cmp.Or(w.Definition.Labels[spec.LabelCron], w.Definition.MergedFrom().Name, stem, w.Stream.Name)
}

func attributesOfOutcome(w *history.Workflow, outcome history.Outcome) (a TraceAttributes) {
	a.addText("k8s.namespace.name", w.Stream.Namespace)
	a.addText("wakeline.workflow.name", w.Stream.Name)
	a.addText("wakeline.phase", string(outcome.Phase))
	a.addText("error.type", string(outcome.Cause))
	return a
}

func attributesOfRun(w *history.Workflow) TraceAttributes {
	a := attributesOfOutcome(w, w.Outcome)
	a.addText("wakeline.workflow.uid", w.Stream.UID)
	a.addNumber("wakeline.workflow.retries", new(w.Retries()))
	a.addText("wakeline.cron", w.Definition.Labels[spec.LabelCron])
	a.addText("wakeline.workflow_template", w.Definition.MergedFrom().Name)
	return a
}

func attributesOfNode(w *history.Workflow, n *history.Node) TraceAttributes {
	a := attributesOfOutcome(w, n.Outcome)
	a.addText("wakeline.node.id", n.ID)
	a.addText("wakeline.node.name", n.ShortName())
	a.addText("wakeline.node.type", string(n.Type))
	a.addText("wakeline.template", n.Template)
	a.addText("wakeline.hook", n.Hook)
	if n.IsAttempt() {
		a.addNumber("wakeline.attempt", new(n.Position))
	}
	if n.Pod != nil {
		a.addText("k8s.pod.name", cmp.Or(n.Pod.Worker, n.Pod.Name))
		a.addText("k8s.node.name", n.Host)
		a.addNumber("process.exit.code", n.ExitCode)
	}
	return a
}

func attributesOfWait(w *wait) (a TraceAttributes) {
	a.addText("wakeline.wait", string(w.activity))
	a.addText("wakeline.locks", strings.Join(w.locks, ", "))
	return a
}
