package spec

import (
	"math/big"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// Routine is a template that is ready to run: its defaults merged in, and its calls indexed.
type Routine struct {
	*Template
	Origin events.Origin
	// Calls are the steps or the tasks, as declared. Groups has the steps again, group by group.
	Calls  []*Call
	Groups [][]*Call

	byName map[string]*Call
	// idle tells of the fields that were taken out of the template, since they do nothing.
	idle warnings
	// taggedNames is set if the name of a call or of an output artifact has tags.
	taggedNames bool
	// Both are worked out on first use, which reading a history never makes.
	mentions  map[string]bool
	ancestors []big.Int
}

// Call is a step or a task.
type Call struct {
	*Task
	Index int
	// Group and Position place a step in its template.
	Group, Position int
	// Condition is a task's `depends`, or what its `dependencies` amount to.
	Condition         expression.Depends
	Needs, Dependents []*Call
}

// Excuses reports whether continueOn lets what follows go on after phase.
func (c *Call) Excuses(phase events.Phase) bool {
	on := c.ContinueOn
	return on != nil && (phase == events.Failed && on.Failed || phase == events.Error && on.Error)
}

func callsOf(template *Template) []*Call {
	var calls []*Call
	if template.DAG != nil {
		for i := range template.DAG.Tasks {
			calls = append(calls, &Call{Task: &template.DAG.Tasks[i], Index: i})
		}
		return calls
	}
	for group, steps := range template.Steps {
		for position, step := range steps {
			calls = append(calls, &Call{Task: &Task{Step: step}, Index: len(calls), Group: group, Position: position})
		}
	}
	return calls
}

func newRoutine(template *Template, origin events.Origin) *Routine {
	r := &Routine{Template: template, Origin: origin, Calls: callsOf(template), byName: map[string]*Call{}}
	r.taggedNames = slices.ContainsFunc(template.Outputs.Artifacts, hasTaggedName)
	for _, call := range r.Calls {
		r.byName[call.Name], r.taggedNames = call, r.taggedNames || expression.HasTags(call.Name)
	}
	if template.DAG != nil {
		r.linkTasks()
		return r
	}
	r.Groups = make([][]*Call, len(template.Steps))
	for _, call := range r.Calls {
		r.Groups[call.Group] = append(r.Groups[call.Group], call)
	}
	return r
}

// linkTasks passes over what it cannot read or find: validation reports that.
func (r *Routine) linkTasks() {
	for _, call := range r.Calls {
		call.Condition, _ = expression.ParseDepends(r.dependsOf(call))
		for _, operand := range call.Condition.Operands {
			need := r.byName[operand.Task]
			if need != nil && (len(need.Dependents) == 0 || need.Dependents[len(need.Dependents)-1] != call) {
				call.Needs = append(call.Needs, need)
				need.Dependents = append(need.Dependents, call)
			}
		}
	}
}

func (r *Routine) dependsOf(call *Call) string {
	if len(call.Dependencies) == 0 {
		return call.Depends
	}
	terms := make([]string, len(call.Dependencies))
	for i, name := range call.Dependencies {
		terms[i] = name
		if need := r.byName[name]; need != nil && need.Excuses(events.Failed) {
			terms[i] += " || " + name + ".Failed"
		}
		if need := r.byName[name]; need != nil && need.Excuses(events.Error) {
			terms[i] += " || " + name + ".Errored"
		}
	}
	return "(" + strings.Join(terms, ") && (") + ")"
}

// Call finds a step or a task by name, or gives nil.
func (r *Routine) Call(name string) *Call { return r.byName[name] }

// Family is the first part of the names of the variables of the routine's calls.
func (r *Routine) Family() string {
	if r.DAG != nil {
		return "tasks"
	}
	return "steps"
}

// Path is where a call is declared, given where its template is.
func (r *Routine) Path(template *field.Path, call *Call) *field.Path {
	if r.DAG != nil {
		return template.Child("dag", "tasks").Index(call.Index)
	}
	return template.Child("steps").Index(call.Group).Index(call.Position)
}

// Sees reports whether other has finished by the time that call starts. A nil call stands for the
// routine's outputs, which see every call.
func (r *Routine) Sees(call, other *Call) bool {
	switch {
	case call == nil:
		return true
	case r.DAG == nil:
		return other.Group < call.Group
	}
	if r.ancestors == nil {
		r.ancestors = make([]big.Int, len(r.Calls))
		for _, task := range r.inDependencyOrder() {
			set := &r.ancestors[task.Index]
			for _, need := range task.Needs {
				set.Or(set, &r.ancestors[need.Index]).SetBit(set, need.Index, 1)
			}
		}
	}
	return r.ancestors[call.Index].Bit(other.Index) == 1
}

// inDependencyOrder leaves out the tasks that are in a cycle or behind one.
func (r *Routine) inDependencyOrder() []*Call {
	waiting := make([]int, len(r.Calls))
	var order []*Call
	for _, call := range r.Calls {
		waiting[call.Index] = len(call.Needs)
		if len(call.Needs) == 0 {
			order = append(order, call)
		}
	}
	for i := 0; i < len(order); i++ {
		for _, dependent := range order[i].Dependents {
			waiting[dependent.Index]--
			if waiting[dependent.Index] == 0 {
				order = append(order, dependent)
			}
		}
	}
	return order
}

// Leaves are the tasks that nothing depends on, in name order: a DAG's targets unless it names others.
func (r *Routine) Leaves() []*Call {
	leaves := slices.DeleteFunc(slices.Clone(r.Calls), func(call *Call) bool { return len(call.Dependents) > 0 })
	slices.SortFunc(leaves, func(a, b *Call) int { return strings.Compare(a.Name, b.Name) })
	return leaves
}

// UsesResult reports whether anything in the routine may read a call's result. Only then is the
// call's standard output captured.
func (r *Routine) UsesResult(call *Call) bool {
	if r.mentions == nil {
		r.mentions = map[string]bool{}
		eachVariable(r.Template, func(name string) { r.mentions[name] = true })
	}
	name := r.Family() + "." + call.Name
	return r.mentions[""] || r.mentions[r.Family()] || r.mentions[name] ||
		r.mentions[name+".outputs"] || r.mentions[name+".outputs.result"]
}

// MetricsReadResult reports whether the template's own metrics may read its result.
func (t *Template) MetricsReadResult() (reads bool) {
	expression.EachTag(t.Metrics, nil, func(_ *field.Path, tag expression.Tag) {
		reads = reads || slices.ContainsFunc(tag.Variables(), func(name string) bool {
			return expression.Covers(name, "outputs.result")
		})
	})
	return reads
}

func eachVariable(template *Template, visit func(name string)) {
	visitAll := func(names []string) {
		for _, name := range names {
			visit(name)
		}
	}
	visitTag := func(_ *field.Path, tag expression.Tag) { visitAll(tag.Variables()) }
	visitSources := func(values Parameters) {
		for _, parameter := range values.Parameters {
			if from := parameter.ValueFrom; from != nil {
				visitAll(expression.VariablesOf(from.Expression))
			}
		}
		for _, artifact := range values.Artifacts {
			visitAll(expression.VariablesOf(artifact.FromExpression))
		}
	}
	expression.EachTag(template, nil, visitTag)
	for _, call := range callsOf(template) {
		eachItemTag(call.WithItems, nil, visitTag)
		visitSources(call.Arguments)
		for _, hook := range call.Hooks {
			visitAll(expression.VariablesOf(hook.Expression))
			visitSources(hook.Arguments)
		}
	}
	visitSources(template.Outputs.Parameters)
}

func eachItemTag(items []Item, path *field.Path, visit func(*field.Path, expression.Tag)) {
	for i, item := range items {
		MapItemStrings(item, func(text string) string {
			expression.EachTag(text, path.Index(i), visit)
			return text
		})
	}
}
