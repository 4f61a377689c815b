package workflow

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// scopes says what the tags and expressions in each place can see.
type scopes struct {
	run     *facts
	control *control
	sizer   *sizer
	costs   *costs

	// globals are those of workflow.* that no longer change.
	globals expression.Variables
}

// ofWorkflow sees the workflow's own variables, behind those of the given sources.
func (sp *scopes) ofWorkflow(now time.Time, sources ...expression.Source) *expression.Scope {
	return sp.newScope(now, sp.run.seed, append(sources, sp.globalsAt(now)))
}

func (sp *scopes) newScope(now time.Time, seed string, sources []expression.Source) *expression.Scope {
	return &expression.Scope{Now: now, Seed: seed, Sources: sources, Grows: sp.sizer.grow, Account: sp.costs.newAccount()}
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
	scope := sp.newScope(now, sp.run.seed+"\x00"+n.Name+"\x00"+use, sources)
	// Names are also worked out when a history is loaded, and must come out the same whatever else a move has cost.
	if use != "names" {
		scope.Account = sp.costs.accountOf(n)
	}
	return scope
}

// ofCall is what a step's own fields see, for the node of that name.
func (sp *scopes) ofCall(c *call, item int, now time.Time, node string) *expression.Scope {
	scope := sp.ofNode(c.owner, now, node, itemSource(c, item), sp.callsOf(c.owner, c))
	// As in Argo, steps.name is the step's own name only if no step called the template that it is in.
	ownName := expression.Variables{c.owner.routine.Family() + ".name": expression.Constant(c.Name)}
	scope.Sources = append(scope.Sources, ownName.Source)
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
			scope = sp.newScope(n.StartedAt, sp.run.seed, sources)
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
		variables := expression.Variables{
			"item": func() any { return expression.Marked(spec.ItemText(item), c.step.ItemTags) },
		}
		for key, value := range spec.ItemFields(item) {
			variables["item."+key] = func() any { return expression.Marked(spec.FieldText(value), c.step.ItemTags) }
		}
		return variables
	}
}

// apply drops what was built for the run before a retry.
func (sp *scopes) apply(event events.Event) {
	if _, isRetry := event.(events.WorkflowRetried); isRetry {
		sp.globals = nil
	}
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

// withParameters foresees the workflow's variables after a retry has changed parameters, and those written in terms
// of them.
func (sp *scopes) withParameters(changed map[string]string) *expression.Scope {
	values := maps.Clone(changed)
	foreseen := expression.Variables{}
	declared := sp.run.Program.Spec.Arguments.Parameters
	for settled := 0; settled <= len(declared); settled++ {
		scope := sp.ofWorkflow(sp.run.StartedAt, foreseen.Source)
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
	return sp.ofWorkflow(sp.run.StartedAt, foreseen.Source)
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

// renderLeniently substitutes the tags in a value's fields, and leaves as text those that the scope lacks.
func renderLeniently[T any](scope *expression.Scope, value T, path *field.Path) (T, error) {
	return expression.RenderFields(scope, value, path, expression.Lenient)
}

// renderStrictly takes a tag that the scope lacks for an error.
func renderStrictly[T any](scope *expression.Scope, value T, path *field.Path) (T, error) {
	return expression.RenderFields(scope, value, path, expression.Strict)
}
