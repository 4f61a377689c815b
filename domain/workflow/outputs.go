package workflow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// endWithOutputs finishes a Steps or DAG node, with the outputs that can be worked out. One that cannot spoils a
// success, and is only left out of a failure.
func (d *decision) endWithOutputs(n *Node, phase events.Phase, why reason) {
	parameters, parametersErr := d.passOnParameters(n)
	artifacts, artifactsErr := d.passOnArtifacts(n)
	if err := cmp.Or(parametersErr, artifactsErr); err != nil && phase == events.Succeeded {
		phase, why = events.Error, reason{cause: events.CauseOutputs, message: err.Error()}
	}
	end := why.endOf(n)
	end.Outputs = events.Outputs{Parameters: parameters, Artifacts: artifacts}
	d.end(phase, end)
}

// passOnParameters gives the output parameters of steps or a DAG, and the fault of the first that it leaves out.
func (d *decision) passOnParameters(n *Node) (outputs []events.Parameter, first error) {
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		scope := d.nodeScope(n, d.now, "outputs."+declared.Name, d.callsOf(n, nil))
		var value string
		var err error
		if declared.Value != nil {
			value, err = scope.Render(*declared.Value, expression.Arguments)
		} else {
			value, err = computedValue(declared.ValueFrom, scope)
		}
		if err != nil {
			first = cmp.Or(first, fmt.Errorf("outputs.parameters.%s: %w", declared.Name, err))
			continue
		}
		outputs = append(outputs, output(declared, value, scope))
	}
	return outputs, first
}

// missingOutput stands in for an output that a node has not produced: its default or, for a pod that has failed
// without a report, its value. It gives nil if there is neither.
func (s *State) missingOutput(n *Node, declared spec.Parameter) any {
	var written *string
	switch {
	case declared.ValueFrom != nil:
		written = declared.ValueFrom.Default
	case n.Phase.Unsuccessful() && n.routine != nil && n.routine.RunsPod():
		written = declared.Value
	}
	if written == nil {
		return nil
	}
	text := expression.Written(*written)
	if n.routine == nil {
		return text // It never ran, so it has no variables of its own.
	}
	text, err := s.nodeScope(n, n.StartedAt, "outputs."+declared.Name).Resolve(text, expression.Lenient)
	if err != nil {
		return nil
	}
	return text
}

func output(declared spec.Parameter, value string, scope *expression.Scope) events.Parameter {
	globalName, _ := scope.Render(declared.GlobalName, expression.Lenient)
	return events.Parameter{Name: declared.Name, Value: value, GlobalName: globalName}
}

// capturesResult reports whether anything reads the standard output of a pod's node.
func (n *Node) capturesResult() bool {
	r := n.routine
	return r.HTTP != nil || r.Data != nil || r.MetricsReadResult() || (n.call != nil && n.call.owner.routine.UsesResult(n.call.Call))
}

// mustReport reports whether a pod's outputs are missing if it leaves no report.
func (n *Node) mustReport() bool {
	return n.capturesResult() || len(n.routine.Outputs.Artifacts) > 0 ||
		slices.ContainsFunc(n.routine.Outputs.Parameters.Parameters, func(p spec.Parameter) bool { return p.ValueFrom != nil })
}

// podOutputs takes from a report what the template declares, and no more: the step could have written it.
func (s *State) podOutputs(n *Node, report podReport) (outputs events.Outputs, problem string) {
	problem = report.Problem
	if n.capturesResult() {
		outputs.Result = report.outputs.Result
	}
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		scope := s.nodeScope(n, n.StartedAt, "outputs."+declared.Name)
		value, produced := report.outputs.Parameters[declared.Name]
		if declared.Value != nil {
			rendered, err := scope.Render(*declared.Value, expression.Lenient)
			value, produced = rendered, err == nil
		}
		if produced {
			outputs.Parameters = append(outputs.Parameters, output(declared, value, scope))
		} else {
			problem = cmp.Or(problem, fmt.Sprintf("outputs.parameters.%s was not produced", declared.Name))
		}
	}
	var unsaved string
	outputs.Artifacts, unsaved = s.savedArtifacts(n, report.outputs.Artifacts)
	return outputs, cmp.Or(problem, unsaved)
}

// podReport is a shim's report. Its JSON leaves out the outputs, which the events that follow from it hold.
type podReport struct {
	outputs protocol.Report

	Progress string `json:"progress,omitzero"`
	Problem  string `json:"problem,omitzero"`
	Interim  bool   `json:"interim,omitzero"`
	Uploaded bool   `json:"uploaded,omitzero"`
	// Unreadable says why a termination message held no report.
	Unreadable string `json:"unreadable,omitzero"`
}

func newReport(report protocol.Report) podReport {
	return podReport{
		outputs: report, Progress: expression.Abbreviate(report.Progress), Problem: report.Problem,
		Interim: report.Interim, Uploaded: report.Uploaded,
	}
}

func readReport(terminationMessage string) *podReport {
	parsed, err := protocol.ParseMessage(terminationMessage)
	report := newReport(parsed)
	if err != nil {
		report.Unreadable = err.Error()
	}
	return &report
}

// outputsAtExit gives the outputs that a node's end should carry, and says what is missing.
func (d *decision) outputsAtExit(n *Node, report podReport) (events.Outputs, string) {
	d.noteProgress(events.ActorController, n, report.Progress)
	switch upload := n.Pod.Upload; {
	case upload != nil:
		return events.Outputs{}, upload.Problem
	case report.Unreadable != "" && n.mustReport():
		report.Problem = report.Unreadable
	case report.Uploaded:
		report.Problem = "the step's uploaded outputs are not in the history"
	}
	return d.podOutputs(n, report)
}

// Upload is a pod's progress, or a report that was too large for its termination message, of which the first counts.
type Upload struct {
	Pod    string
	Report protocol.Report
}

func (i Upload) decide(d *decision) { d.take(reportUploaded{i.Pod, newReport(i.Report)}) }

type reportUploaded struct {
	Pod    string    `json:"pod"`
	Report podReport `json:"report"`
}

func (i reportUploaded) decide(d *decision) {
	p, actor := d.pods[i.Pod], "pod/"+i.Pod
	if !d.livePods.has(p) || p.Upload != nil {
		return
	}
	d.noteProgress(actor, p.node, i.Report.Progress)
	if !i.Report.Interim {
		outputs, problem := d.podOutputs(p.node, i.Report)
		d.EmitAs(actor, events.OutputsReceived{Node: p.node.Name, Outputs: outputs, Problem: problem})
	}
}
