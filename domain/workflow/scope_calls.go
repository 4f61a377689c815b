package workflow

import (
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
)

// callsOf offers the variables of those calls of a Steps or DAG node that viewer sees. It builds only
// the ones that are asked for.
func (sp *scopes) callsOf(owner *Node, viewer *call) expression.Source {
	return func(name string) expression.Variables {
		routine := owner.routine
		if !expression.Covers(routine.Family(), name) {
			return nil
		}
		asked := routine.Calls
		if parts := strings.SplitN(name, ".", 3); len(parts) > 1 {
			asked = []*spec.Call{routine.Call(parts[1])}
		}
		variables := expression.Variables{}
		for _, declared := range asked {
			if declared == nil || (viewer != nil && !routine.Sees(viewer.Call, declared)) {
				continue
			}
			if c := &owner.frame.calls[declared.Index]; c.summary() != nil {
				sp.addNodeVariables(variables, c, c.summary(), c.Loops())
			}
		}
		return variables
	}
}

// addNodeVariables describes a call by one of its nodes. It defines every output for every way of not
// running: a gathered list is empty, and anything else has its default or is absent.
func (sp *scopes) addNodeVariables(variables expression.Variables, c *call, n *Node, gathers bool) {
	set := func(member string, value expression.Value) {
		variables[c.owner.routine.Family()+"."+c.Name+"."+member] = value
	}
	set("id", expression.Constant(n.ID))
	set("status", expression.Constant(string(n.Phase)))
	set("startedAt", func() any { return n.StartedAt.UTC().Format(time.RFC3339) })
	set("finishedAt", func() any { return n.FinishedAt.UTC().Format(time.RFC3339) })
	set("hostNodeName", expression.Constant(n.Host))
	if n.Address != "" {
		set("ip", expression.Constant(n.Address))
	} else {
		set("ip", expression.Constant(nil))
	}
	set("exitCode", func() any {
		if n.ExitCode == nil {
			return nil
		}
		return strconv.Itoa(*n.ExitCode)
	})
	if gathers {
		gathered := []string{"result", "parameters"}
		for _, declared := range sp.declaredOutputs(c).Parameters {
			gathered = append(gathered, "parameters."+declared.Name)
		}
		for _, output := range gathered {
			set("outputs."+output, func() any { return c.gather(output) })
		}
		return
	}
	set("outputs.result", optional(n.Outputs.Result))
	declared := sp.declaredOutputs(c)
	for _, artifact := range declared.Artifacts {
		set("outputs.artifacts."+artifact.Name, expression.Constant(nil))
	}
	addArtifactVariables(variables, c.owner.routine.Family()+"."+c.Name+".outputs.artifacts.", n.Outputs.Artifacts)
	for _, declared := range declared.Parameters {
		set("outputs.parameters."+declared.Name, func() any { return sp.missingOutput(n, declared) })
	}
	for _, produced := range n.Outputs.Parameters {
		set("outputs.parameters."+produced.Name, expression.Constant(produced.Value))
	}
}

func optional(value *string) expression.Value {
	if value == nil {
		return expression.Constant(nil)
	}
	return expression.Constant(*value)
}

// summary is the node that speaks for a finished call. A loop in steps has none, so one is made up.
func (c *call) summary() *Node {
	if c.node != nil && (c.node.Finished() || c.node.Daemoned) {
		return c.node
	}
	if c.digest == nil && c.node == nil && len(c.runs) > 0 && c.runs[0].Parent.Finished() {
		group := c.runs[0].Parent
		c.digest = &Node{Node: &history.Node{ID: group.ID, Outcome: group.Outcome}}
		c.digest.Phase = loopPhase(c.runs)
	}
	return c.digest
}

// declaredOutputs are those of the template that the call ran, or would have.
func (sp *scopes) declaredOutputs(c *call) spec.Parameters {
	if !c.Dynamic() {
		if routine, err := sp.run.Program.Callee(c.owner.routine, c.Call, c.Target); err == nil {
			return routine.Outputs.Parameters
		}
	}
	for _, n := range append([]*Node{c.node}, c.runs...) {
		if n != nil && n.routine != nil {
			return n.routine.Outputs.Parameters
		}
	}
	return spec.Parameters{}
}

// missingOutput stands in for an output that a node has not produced: its default or, for a pod that has failed
// without a report, its value. It gives nil if there is neither.
func (sp *scopes) missingOutput(n *Node, declared spec.Parameter) any {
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
	text, err := sp.ofNode(n, n.StartedAt, "outputs."+declared.Name).Resolve(text, expression.Lenient)
	if err != nil {
		return nil
	}
	return text
}
