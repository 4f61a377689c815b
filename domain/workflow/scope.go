package workflow

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
)

// workflowScope sees the workflow's own variables, behind those of the given sources.
func (s *State) workflowScope(now time.Time, sources ...expression.Source) *expression.Scope {
	return &expression.Scope{Now: now, Seed: s.seed, Sources: append(sources, s.globalsAt(now))}
}

// nodeScope is what a node's template sees. use keeps apart the random draws of its different fields.
func (s *State) nodeScope(n *Node, now time.Time, use string, sources ...expression.Source) *expression.Scope {
	return s.scopeUnder(s.globalsOf(n, now), n, now, use, sources...)
}

// enclosingScope is what the template around a pod sees, in the fields that it hands down to that pod.
func (s *State) enclosingScope(n *Node) *expression.Scope {
	outer := n.Boundary
	return s.scopeUnder(s.globalsOf(n, outer.StartedAt), outer, outer.StartedAt, "scheduling")
}

func (s *State) scopeUnder(
	globals expression.Source, n *Node, now time.Time, use string, sources ...expression.Source,
) *expression.Scope {
	sources = append(append(sources, s.sourcesOf(n)...), globals)
	return &expression.Scope{Now: now, Seed: s.seed + "\x00" + n.Name + "\x00" + use, Sources: sources}
}

// callScope is what a step's own fields see, for the node of that name.
func (s *State) callScope(c *call, item int, now time.Time, node string) *expression.Scope {
	scope := s.nodeScope(c.owner, now, node, itemSource(c, item), s.callsOf(c.owner, c))
	// As in Argo, steps.name is the step's own name only if no step called the template that it is in.
	scope.Sources = append(scope.Sources, expression.Variables{c.owner.routine.Family() + ".name": expression.Constant(c.Name)}.Source)
	return scope
}

func (s *State) sourcesOf(n *Node) []expression.Source {
	var own expression.Variables
	sources := []expression.Source{func(string) expression.Variables {
		if own == nil {
			own = s.nodeVariables(n)
		}
		return own
	}}
	// An inline template also sees what the step that it is written in does.
	if c := n.call; c != nil && c.Inline != nil {
		return append(append(sources, itemSource(c, n.Item), s.callsOf(c.owner, c)), s.sourcesOf(c.owner)...)
	}
	return sources
}

func (s *State) nodeVariables(n *Node) expression.Variables {
	variables := expression.Variables{
		"inputs.parameters": func() any { return parametersJSON(n.Inputs, n.routine.Inputs.Parameters) },
	}
	for _, input := range n.Inputs {
		variables["inputs.parameters."+input.Name] = expression.Constant(textOf(input))
	}
	for variable, name := range n.namesAsTold() {
		variables[variable] = expression.Constant(name)
	}
	if n.IsAttempt() {
		addRetryVariables(variables, n.Position, n.Parent.Children[:n.Position])
	}
	p := cmp.Or(n.Pod, n.plannedPod)
	if p == nil {
		addArtifactVariables(variables, "inputs.artifacts.", n.InputArtifacts)
		return variables
	}
	variables["pod.name"] = expression.Constant(p.Name)
	s.addPathVariables(variables, n)
	return variables
}

// addPathVariables gives the places of a pod's files. A path may hold tags itself, but none for another path.
func (s *State) addPathVariables(variables expression.Variables, n *Node) {
	var scope *expression.Scope
	set := func(name, path string) {
		if scope == nil {
			sources := []expression.Source{maps.Clone(variables).Source, s.globalsOf(n, n.StartedAt)}
			scope = &expression.Scope{Now: n.StartedAt, Seed: s.seed, Sources: sources}
		}
		variables[name+".path"] = func() any {
			rendered, _ := scope.Resolve(expression.Written(path), expression.Lenient)
			return rendered
		}
	}
	for _, output := range n.routine.Outputs.Parameters.Parameters {
		if output.ValueFrom != nil {
			set("outputs.parameters."+output.Name, output.ValueFrom.Path)
		}
	}
	for _, output := range n.routine.Outputs.Artifacts {
		set("outputs.artifacts."+output.Name, output.Path)
	}
	for _, input := range n.routine.Inputs.Artifacts {
		set("inputs.artifacts."+input.Name, input.Path)
	}
}

// addRetryVariables describes the last of the given attempts.
func addRetryVariables(variables expression.Variables, retries int, finished []*Node) {
	exitCode, duration, status, message := "0", "0", "", ""
	if len(finished) > 0 {
		last := finished[len(finished)-1]
		exitCode, status, message = "-1", string(last.Phase), last.Message
		duration = strconv.Itoa(int(last.FinishedAt.Sub(last.StartedAt).Seconds()))
		if last.ExitCode != nil {
			exitCode = strconv.Itoa(*last.ExitCode)
		}
	}
	variables["retries"] = expression.Constant(strconv.Itoa(retries))
	variables["lastRetry.exitCode"] = expression.Constant(exitCode)
	variables["lastRetry.duration"] = expression.Constant(duration)
	variables["lastRetry.status"] = expression.Constant(status)
	variables["lastRetry.message"] = expression.Constant(message)
}

func itemSource(c *call, index int) expression.Source {
	return func(name string) expression.Variables {
		if index >= len(c.step.Items) || !expression.Covers("item", name) {
			return nil
		}
		item := c.step.Items[index]
		variables := expression.Variables{"item": func() any { return expression.Marked(spec.ItemText(item), c.step.ItemTags) }}
		for key, value := range spec.ItemFields(item) {
			variables["item."+key] = func() any { return expression.Marked(spec.FieldText(value), c.step.ItemTags) }
		}
		return variables
	}
}

// callsOf offers the variables of those calls of a Steps or DAG node that viewer sees. It builds only
// the ones that are asked for.
func (s *State) callsOf(owner *Node, viewer *call) expression.Source {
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
				s.addNodeVariables(variables, c, c.summary(), c.Loops())
			}
		}
		return variables
	}
}

// addNodeVariables describes a call by one of its nodes. It defines every output for every way of not
// running: a gathered list is empty, and anything else has its default or is absent.
func (s *State) addNodeVariables(variables expression.Variables, c *call, n *Node, gathers bool) {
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
		for _, declared := range s.declaredOutputs(c).Parameters {
			gathered = append(gathered, "parameters."+declared.Name)
		}
		for _, output := range gathered {
			set("outputs."+output, func() any { return c.gather(output) })
		}
		return
	}
	set("outputs.result", optional(n.Outputs.Result))
	declared := s.declaredOutputs(c)
	for _, artifact := range declared.Artifacts {
		set("outputs.artifacts."+artifact.Name, expression.Constant(nil))
	}
	addArtifactVariables(variables, c.owner.routine.Family()+"."+c.Name+".outputs.artifacts.", n.Outputs.Artifacts)
	for _, declared := range declared.Parameters {
		set("outputs.parameters."+declared.Name, func() any { return s.missingOutput(n, declared) })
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
func (s *State) declaredOutputs(c *call) spec.Parameters {
	if !c.Dynamic() {
		if routine, err := s.Program.Callee(c.owner.routine, c.Call, c.Target); err == nil {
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
