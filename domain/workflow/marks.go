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

// marks are the ends of the steps that have been marked as done, and have not started again yet.
type marks struct{ byNode map[string]events.NodeEnd }

func (m *marks) apply(record events.Record) {
	switch e := record.Event.(type) {
	case events.NodeMarkedDone:
		if m.byNode == nil {
			m.byNode = map[string]events.NodeEnd{}
		}
		message := fmt.Sprintf("marked as done by %s: %s", record.Actor, e.Reason)
		m.byNode[e.Node] = events.NodeEnd{Node: e.Node, Message: message, Outputs: e.Outputs}
	case events.NodeSucceeded:
		delete(m.byNode, e.Node)
	case events.WorkflowRetried:
		if len(e.Parameters) > 0 || e.Redefinition != nil {
			m.byNode = nil // They may be other work now.
		}
	}
}

func (m *marks) has(n *Node) bool {
	_, isMarked := m.byNode[n.Name]
	return isMarked
}

// askedOfDone are the outputs that a person gives a step which they mark as done. The Value of each is its default.
func (ou *outputRules) askedOfDone(n *Node) (asked spec.Parameters) {
	for _, declared := range n.routine.Outputs.Parameters.Parameters {
		if declared.Value != nil {
			continue
		}
		question := spec.Parameter{Name: declared.Name, Description: declared.Description}
		if fallback := cmp.Or(declared.ValueFrom, &spec.ValueFrom{}).Default; fallback != nil {
			value, _ := ou.scopes.ofNode(n, n.StartedAt, "outputs."+declared.Name).Render(*fallback, expression.Lenient)
			question.Value = &value
		}
		asked.Parameters = append(asked.Parameters, question)
	}
	if n.routine.RunsPod() && n.capturesResult() && asked.Find(resultName) == nil {
		result := spec.Parameter{Name: resultName, Description: "What the step would have printed."}
		if n.call == nil || !n.call.owner.routine.UsesResult(n.call.Call) {
			result.Value = new("")
		}
		asked.Parameters = append(asked.Parameters, result)
	}
	return asked
}

// ofDone has the values that were asked for, and the artifacts that the failed step has saved.
func (ou *outputRules) ofDone(n *Node, values map[string]string) (outputs events.Outputs, problem string) {
	report := podReport{outputs: protocol.Report{Parameters: values}}
	if result, has := values[resultName]; has {
		report.outputs.Result = &result
	}
	outputs, problem = ou.declaredValues(n, report)
	last := cmp.Or(n.lastChild(), n)
	for _, declared := range n.routine.Outputs.Artifacts {
		at := slices.IndexFunc(n.Outputs.Artifacts, func(saved events.Artifact) bool { return saved.Name == declared.Name })
		isDeleted := slices.Contains(n.DeletedArtifacts, declared.Name) || slices.Contains(last.DeletedArtifacts, declared.Name)
		if at >= 0 && !isDeleted {
			outputs.Artifacts = append(outputs.Artifacts, n.Outputs.Artifacts[at])
		} else if !declared.Optional {
			problem = cmp.Or(problem, fmt.Sprintf("it has no artifact %q to pass on, and a person cannot give one", declared.Name))
		}
	}
	return outputs, problem
}
