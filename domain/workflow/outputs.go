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

// outputRules works out what nodes give: their outputs and their progress.
type outputRules struct {
	run       *facts
	journal   *journal
	sizer     *sizer
	scopes    *scopes
	pods      *podTracker
	artifacts *artifacts
}

// errOutputsTooLarge bounds what one node's declarations can make of other values.
var errOutputsTooLarge = fmt.Errorf("the output parameters are over %d MiB in all", expression.MaxScopeBytes>>20)

// checkRoom says why a node whose output parameters have that many bytes so far can have no further one.
func (ou *outputRules) checkRoom(bytes int) error {
	if bytes > expression.MaxScopeBytes {
		return errOutputsTooLarge
	}
	return ou.sizer.excess()
}

// passOnParameters gives the output parameters of steps or a DAG, and the fault of the first that it leaves out.
func (ou *outputRules) passOnParameters(n *Node) (outputs []events.Parameter, first error) {
	bytes := 0
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		if err := ou.checkRoom(bytes); err != nil {
			return nil, err
		}
		scope := ou.scopes.ofNode(n, ou.journal.now, "outputs."+declared.Name, ou.scopes.callsOf(n, nil))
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
		outputs, bytes = append(outputs, output(declared, value, scope)), bytes+len(value)
	}
	return outputs, first
}

func output(declared spec.Parameter, value string, scope *expression.Scope) events.Parameter {
	globalName, _ := scope.Render(declared.GlobalName, expression.Lenient)
	return events.Parameter{Name: declared.Name, Value: value, GlobalName: globalName}
}

// capturesResult reports whether anything reads the standard output of a pod's node.
func (n *Node) capturesResult() bool {
	r := n.routine
	return r.HTTP != nil || r.Data != nil || r.MetricsReadResult() ||
		(n.call != nil && n.call.owner.routine.UsesResult(n.call.Call))
}

// mustReport reports whether a pod's outputs are missing if it leaves no report.
func (n *Node) mustReport() bool {
	return n.capturesResult() || n.Type == events.NodePlugin || len(n.routine.Outputs.Artifacts) > 0 ||
		slices.ContainsFunc(n.routine.Outputs.Parameters.Parameters, func(p spec.Parameter) bool {
			return p.ValueFrom != nil
		})
}

// ofPod takes from a report what the template declares, and no more: the step could have written it.
func (ou *outputRules) ofPod(n *Node, report podReport) (outputs events.Outputs, problem string) {
	outputs, problem = ou.valuesOfPod(n, report)
	var unsaved string
	outputs.Artifacts, unsaved = ou.artifacts.savedArtifacts(n, report.outputs)
	return outputs, cmp.Or(report.Problem, problem, unsaved)
}

func (ou *outputRules) valuesOfPod(n *Node, report podReport) (outputs events.Outputs, problem string) {
	if n.Type == events.NodePlugin {
		return ou.valuesOfPlugin(n, report)
	}
	return ou.declaredValues(n, report)
}

func (ou *outputRules) declaredValues(n *Node, report podReport) (outputs events.Outputs, problem string) {
	if n.capturesResult() {
		if err := ou.checkRoom(0); err != nil {
			return events.Outputs{}, err.Error()
		}
		outputs.Result = report.outputs.Result
	}
	bytes := 0
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		if err := ou.checkRoom(bytes); err != nil {
			return events.Outputs{}, err.Error()
		}
		scope := ou.scopes.ofNode(n, n.StartedAt, "outputs."+declared.Name)
		value, produced := report.outputs.Parameters[declared.Name]
		if declared.Value != nil {
			rendered, err := scope.Render(*declared.Value, expression.Lenient)
			value, produced = rendered, err == nil
		}
		if produced {
			outputs.Parameters, bytes = append(outputs.Parameters, output(declared, value, scope)), bytes+len(value)
		} else {
			problem = cmp.Or(problem, fmt.Sprintf("outputs.parameters.%s was not produced", declared.Name))
		}
	}
	return outputs, problem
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

// atExit gives the outputs that a node's end should carry, and says what is missing.
func (ou *outputRules) atExit(n *Node, report podReport) (events.Outputs, string) {
	ou.noteProgress(events.ActorController, n, report.Progress)
	switch upload := n.Pod.Upload; {
	case upload != nil:
		return events.Outputs{}, upload.Problem
	case report.Unreadable != "" && n.mustReport():
		report.Problem = report.Unreadable
	case report.Uploaded:
		report.Problem = "the step's uploaded outputs are not in the history"
	}
	return ou.ofPod(n, report)
}

// Upload is a pod's progress, or a report that was too large for its termination message, of which the first counts.
type Upload struct {
	Pod    string
	Report protocol.Report
}

func (i Upload) decide(s *State) { s.take(reportUploaded{i.Pod, newReport(i.Report)}) }

type reportUploaded struct {
	Pod    string    `json:"pod"`
	Report podReport `json:"report"`
}

func (i reportUploaded) decide(s *State) { s.outputs.receiveUpload(i) }

func (ou *outputRules) receiveUpload(i reportUploaded) {
	p, actor := ou.pods.byName[i.Pod], "pod/"+i.Pod
	if !ou.pods.live.Has(p) || p.Upload != nil {
		return
	}
	ou.noteProgress(actor, p.node, i.Report.Progress)
	if !i.Report.Interim {
		outputs, problem := ou.ofPod(p.node, i.Report)
		ou.journal.EmitAs(actor, events.OutputsReceived{Node: p.node.Name, Outputs: outputs, Problem: problem})
	}
}

// ofSuspend gives what a Suspend node would end with, given these values too, and names one that has none.
func (ou *outputRules) ofSuspend(n *Node, supplied map[string]string) (outputs events.Outputs, missing error) {
	values, inputs := spec.Union(byName(n.Outputs.Parameters), supplied), byName(n.Inputs)
	bytes := 0
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		if err := ou.checkRoom(bytes); err != nil {
			return events.Outputs{}, refuse("%s: %v", n.Name, err)
		}
		scope := ou.scopes.ofNode(n, n.StartedAt, "outputs."+declared.Name)
		value, has := values[declared.Name]
		if own := cmp.Or(declared.Value, cmp.Or(declared.ValueFrom, &spec.ValueFrom{}).Default); !has && own != nil {
			rendered, err := scope.Render(*own, expression.Lenient)
			value, has = rendered, err == nil
		} else if !has {
			value, has = inputs[declared.Name]
		}
		if has {
			outputs.Parameters, bytes = append(outputs.Parameters, output(declared, value, scope)), bytes+len(value)
		} else if missing == nil {
			missing = refuse("output parameter %q of %s has not been supplied, and has no default", declared.Name, n.Name)
		}
	}
	return outputs, missing
}

func (ou *outputRules) waitingSuspends() []*Node {
	return slices.DeleteFunc(slices.Clone(ou.run.Nodes), func(n *Node) bool {
		return n.suspension == nil || n.Phase != events.Running
	})
}
