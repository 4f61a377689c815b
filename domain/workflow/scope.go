package workflow

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// scopes says what the tags and expressions in each place can see.
type scopes struct {
	run     *facts
	control *control

	// globals are those of workflow.* that no longer change.
	globals expression.Variables
}

// ofWorkflow sees the workflow's own variables, behind those of the given sources.
func (sp *scopes) ofWorkflow(now time.Time, sources ...expression.Source) *expression.Scope {
	return &expression.Scope{Now: now, Seed: sp.run.seed, Sources: append(sources, sp.globalsAt(now))}
}

// ofNode is what a node's template sees. use keeps apart the random draws of its different fields.
func (sp *scopes) ofNode(n *Node, now time.Time, use string, sources ...expression.Source) *expression.Scope {
	return sp.under(sp.globalsOf(n, now), n, now, use, sources...)
}

// enclosing is what the template around a pod sees, in the fields that it hands down to that pod.
func (sp *scopes) enclosing(n *Node) *expression.Scope {
	outer := n.Boundary
	return sp.under(sp.globalsOf(n, outer.StartedAt), outer, outer.StartedAt, "scheduling")
}

func (sp *scopes) under(
	globals expression.Source, n *Node, now time.Time, use string, sources ...expression.Source,
) *expression.Scope {
	sources = append(append(sources, sp.sourcesOf(n)...), globals)
	return &expression.Scope{Now: now, Seed: sp.run.seed + "\x00" + n.Name + "\x00" + use, Sources: sources}
}

// ofCall is what a step's own fields see, for the node of that name.
func (sp *scopes) ofCall(c *call, item int, now time.Time, node string) *expression.Scope {
	scope := sp.ofNode(c.owner, now, node, itemSource(c, item), sp.callsOf(c.owner, c))
	// As in Argo, steps.name is the step's own name only if no step called the template that it is in.
	scope.Sources = append(scope.Sources, expression.Variables{c.owner.routine.Family() + ".name": expression.Constant(c.Name)}.Source)
	return scope
}

func (sp *scopes) sourcesOf(n *Node) []expression.Source {
	var own expression.Variables
	sources := []expression.Source{func(string) expression.Variables {
		if own == nil {
			own = sp.nodeVariables(n)
		}
		return own
	}}
	// An inline template also sees what the step that it is written in does.
	if c := n.call; c != nil && c.Inline != nil {
		return append(append(sources, itemSource(c, n.Item), sp.callsOf(c.owner, c)), sp.sourcesOf(c.owner)...)
	}
	return sources
}

func (sp *scopes) nodeVariables(n *Node) expression.Variables {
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
	sp.addPathVariables(variables, n)
	return variables
}

// addPathVariables gives the places of a pod's files. A path may hold tags itself, but none for another path.
func (sp *scopes) addPathVariables(variables expression.Variables, n *Node) {
	var scope *expression.Scope
	set := func(name, path string) {
		if scope == nil {
			sources := []expression.Source{maps.Clone(variables).Source, sp.globalsOf(n, n.StartedAt)}
			scope = &expression.Scope{Now: n.StartedAt, Seed: sp.run.seed, Sources: sources}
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

// apply drops what was built for the run before a retry.
func (sp *scopes) apply(event events.Event) {
	if _, isRetry := event.(events.WorkflowRetried); isRetry {
		sp.globals = nil
	}
}

// selects reports whether a selector matches the node's pod. No selector matches all, and one that
// cannot be read matches none.
func (sp *scopes) selects(declared *metav1.LabelSelector, n *Node) bool {
	if declared == nil {
		return true
	}
	declared, _ = expression.RenderFields(sp.ofWorkflow(sp.run.StartedAt), declared, nil, expression.Lenient)
	selector, err := metav1.LabelSelectorAsSelector(declared)
	return err == nil && selector.Matches(sp.podLabels(n))
}

// ofHook is what the owner's step sees, and the owner itself as it stands.
func (sp *scopes) ofHook(owner *Node, now time.Time, node string) *expression.Scope {
	if owner.call == nil {
		scope := sp.ofWorkflow(now)
		scope.Seed += node
		return scope
	}
	own := expression.Variables{}
	sp.addNodeVariables(own, owner.call, owner, owner.Type == events.NodeTaskGroup && owner.Finished())
	// A hook is there to report a failure, so an output that the owner did not produce must not stop it.
	for name, value := range own {
		if strings.Contains(name, ".outputs.") && owner.Type != events.NodeTaskGroup && value() == nil {
			own[name] = expression.Constant("")
		}
	}
	scope := sp.ofCall(owner.call, owner.Item, now, node)
	scope.Sources = slices.Insert(scope.Sources, 0, expression.Source(own.Source))
	return scope
}

// failuresVariable is workflow.failures: JSON, and then quoted, as in Argo.
func (sp *scopes) failuresVariable() any {
	type failed struct {
		DisplayName  string       `json:"displayName"`
		Message      string       `json:"message"`
		TemplateName string       `json:"templateName"`
		Phase        events.Phase `json:"phase"`
		PodName      string       `json:"podName"`
		FinishedAt   string       `json:"finishedAt"`
	}
	var failures []failed
	for _, n := range sp.run.Nodes {
		if n.Phase.Unsuccessful() {
			entry := failed{n.ShortName(), n.Message, n.Template, n.Phase, n.ID, n.FinishedAt.UTC().Format(time.RFC3339)}
			if n.Pod != nil {
				entry.PodName = n.Pod.Name
			}
			failures = append(failures, entry)
		}
	}
	return strconv.Quote(string(must(json.Marshal(failures))))
}

// stepContainers are those that do the step's own work.
func (sp *scopes) stepContainers(n *Node) []string {
	if members := sp.memberNames(n); members != nil {
		return members
	}
	return []string{spec.MainContainer}
}

func (sp *scopes) memberNames(n *Node) (names []string) {
	if set := n.routine.ContainerSet; set != nil {
		scope := sp.ofNode(n, n.StartedAt, "pod")
		for _, member := range set.Containers {
			name, _ := scope.Render(member.Name, expression.Lenient)
			names = append(names, name)
		}
	}
	return names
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

func (sp *scopes) podLabels(n *Node) labels.Set {
	sets := [2]spec.Metadata{sp.run.Program.Spec.PodMetadata, n.routine.Metadata}
	for i := range sets {
		sets[i], _ = expression.RenderFields(sp.ofNode(n, n.StartedAt, "labels"), sets[i], nil, expression.Lenient)
	}
	return pod.Labels(sp.run.Owner(), "", sets[0], sets[1])
}

// withParameters foresees the workflow's variables after a retry has changed parameters, and those written in terms of them.
func (sp *scopes) withParameters(changed map[string]string) *expression.Scope {
	values := maps.Clone(changed)
	foreseen := expression.Variables{}
	scope := sp.ofWorkflow(sp.run.StartedAt, foreseen.Source)
	declared := sp.run.Program.Spec.Arguments.Parameters
	for settled := 0; settled <= len(declared); settled++ {
		for name, value := range values {
			foreseen["workflow.parameters."+name] = expression.Constant(value)
		}
		for _, argument := range declared {
			_, isChanged := changed[argument.Name]
			if !isChanged && argument.Value != nil && !slices.Contains(sp.run.Literal, argument.Name) {
				values[argument.Name], _ = scope.Render(*argument.Value, expression.Lenient)
			}
		}
	}
	return scope
}

// ofArguments has the workflow's parameters as they are written, for what is read before they are fixed.
func (sp *scopes) ofArguments() *expression.Scope {
	written := expression.Variables{}
	for _, argument := range sp.run.Program.Spec.Arguments.Parameters {
		value := cmp.Or(argument.Value, argument.Default)
		if value == nil || !sp.run.StartedAt.IsZero() {
			continue
		}
		text := expression.Written(*value)
		if slices.Contains(sp.run.Literal, argument.Name) {
			text = expression.Data(*value)
		}
		written["workflow.parameters."+argument.Name] = expression.Constant(text)
	}
	return sp.ofWorkflow(sp.run.CreatedAt, written.Source)
}
