package legacy

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/events"
)

type manifest struct {
	Metadata struct{ Labels map[string]string }
	Spec     spec
}

type spec struct {
	handlers
	Suspend          bool
	Templates        []*template
	TemplateDefaults template
}

type template struct {
	Name  string
	Steps [][]*step
	DAG   *struct{ Tasks []*step }

	Container, Script        *container
	ContainerSet             *struct{ Containers []container }
	InitContainers, Sidecars []container
	Resource                 *struct{ SetOwnerReference bool }
}

type container struct {
	Name, Image  string
	Dependencies []string
}

type step struct {
	handlers
	Name, Template string
	TemplateRef    *events.TemplateRef
	Inline         *template
	ContinueOn     struct{ Failed, Error bool }
	Depends        string
	Dependencies   []string
}

type handlers struct {
	OnExit string
	Hooks  map[string]hook
}

func (h handlers) any(matches func(name string, h hook) bool) bool {
	for name, declared := range h.Hooks {
		isOutranked := name == events.ExitHook && h.OnExit != ""
		if !isOutranked && matches(name, declared) {
			return true
		}
	}
	return h.OnExit != "" && matches(events.ExitHook, hook{})
}

type hook struct{ readsItem bool }

var (
	itemInExpression = regexp.MustCompile(`(^|[^-.\w'"])item($|[^-\w])`)
	itemInTag        = regexp.MustCompile(`\{\{([^}]*[^-.\w'"}])?item[^-\w]`)
)

func (h *hook) UnmarshalJSON(encoded []byte) error {
	expression := read[struct{ Expression string }](encoded).Expression
	h.readsItem = itemInExpression.MatchString(expression) || itemInTag.Match(encoded)
	return nil
}

// read gives as much of a value as has the expected shape.
func read[T any](encoded json.RawMessage) (decoded T) {
	_ = json.Unmarshal(encoded, &decoded)
	return decoded
}

// library has the templates that a workflow can run.
type library struct {
	own       spec
	templates map[events.Origin]map[string]*template
	// shapes are those of the templates whose names and images have no tags.
	shapes map[*template]shape
}

func newLibrary() library {
	return library{templates: map[events.Origin]map[string]*template{}, shapes: map[*template]shape{}}
}

func (l *library) submit(e events.WorkflowSubmitted) *events.Outline {
	submitted := read[manifest](e.Manifest)
	l.own = submitted.Spec
	if e.MergedSpec != nil {
		l.own = read[spec](e.MergedSpec)
	}
	l.index(events.Origin{}, l.own)
	for _, pinned := range e.Templates {
		l.pin(pinned)
	}
	return &events.Outline{Labels: submitted.Metadata.Labels, Suspended: submitted.Spec.Suspend}
}

func (l *library) pin(pinned events.PinnedTemplate) {
	l.index(events.Origin{Kind: pinned.Kind, Name: pinned.Name}, read[spec](pinned.Spec))
}

func (l *library) index(origin events.Origin, source spec) {
	l.templates[origin] = map[string]*template{}
	for _, declared := range source.Templates {
		if declared != nil {
			l.templates[origin][declared.Name] = declared
		}
	}
}

// shape is a template as one node runs it.
type shape struct {
	plan     *events.Plan
	steps    map[string]*step
	anchored bool
}

var plainTag = regexp.MustCompile(`\{\{\s*([-.\w]+)\s*\}\}`)

func (l *library) shapeOf(t *template, valueOf func(name string) (string, bool)) shape {
	if known, has := l.shapes[t]; has || t == nil {
		return known
	}
	hasTags := false
	render := func(text string) string {
		return plainTag.ReplaceAllStringFunc(text, func(tag string) string {
			hasTags = true
			if value, has := valueOf(plainTag.FindStringSubmatch(tag)[1]); has {
				return value
			}
			return tag
		})
	}
	defaults := &l.own.TemplateDefaults
	made := shape{plan: &events.Plan{}, steps: map[string]*step{}}
	if t.Resource != nil {
		made.anchored = t.Resource.SetOwnerReference || (defaults.Resource != nil && defaults.Resource.SetOwnerReference)
	}
	for group, steps := range t.Steps {
		made.addSteps(steps, group, render)
	}
	switch {
	case t.DAG != nil && len(t.DAG.Tasks) == 0 && defaults.DAG != nil:
		made.addTasks(defaults.DAG.Tasks, render)
	case t.DAG != nil:
		made.addTasks(t.DAG.Tasks, render)
	case len(t.Steps) == 0:
		made.addContainers(t, defaults, render)
	}
	if !hasTags {
		l.shapes[t] = made
	}
	return made
}

func (s shape) addSteps(steps []*step, group int, render func(string) string) {
	for _, declared := range steps {
		declared = cmp.Or(declared, &step{})
		name := render(declared.Name)
		s.steps[name] = declared
		planned := events.PlannedStep{
			Name: name, Group: group, Template: declared.Template, TemplateRef: declared.TemplateRef,
		}
		if declared.ContinueOn.Failed {
			planned.Tolerates = append(planned.Tolerates, events.Failed)
		}
		if declared.ContinueOn.Error {
			planned.Tolerates = append(planned.Tolerates, events.Error)
		}
		s.plan.Steps = append(s.plan.Steps, planned)
	}
}

// taskInDepends matches a task's name, and the result that is asked of it.
var taskInDepends = regexp.MustCompile(`([a-zA-Z0-9][-a-zA-Z0-9]*)(?:\.\w*)?`)

func (s shape) addTasks(tasks []*step, render func(string) string) {
	s.addSteps(tasks, 0, render)
	planned, places := s.plan.Steps, map[string]int{}
	for place, task := range planned {
		places[task.Name] = place
	}
	// lastDependent counts from 1, so that 0 is a task which nothing needs.
	lastDependent := make([]int, len(planned))
	for place := range planned {
		task := s.steps[planned[place].Name]
		depends := render(cmp.Or(strings.Join(task.Dependencies, " "), task.Depends))
		for _, operand := range taskInDepends.FindAllStringSubmatch(depends, -1) {
			if need, isTask := places[operand[1]]; isTask && lastDependent[need] != place+1 {
				planned[place].Needs, lastDependent[need] = append(planned[place].Needs, need), place+1
			}
		}
	}
	for place := range planned {
		if lastDependent[place] == 0 {
			s.plan.Targets = append(s.plan.Targets, place)
		}
	}
	slices.SortFunc(s.plan.Targets, func(a, b int) int { return strings.Compare(planned[a].Name, planned[b].Name) })
}

func (s shape) addContainers(t, defaults *template, render func(string) string) {
	s.plan.Images = map[string]string{}
	for _, main := range [][2]*container{{t.Container, defaults.Container}, {t.Script, defaults.Script}} {
		if main[0] != nil {
			s.plan.Images["main"] = render(cmp.Or(main[0].Image, cmp.Or(main[1], main[0]).Image))
		}
	}
	var members []container
	if t.ContainerSet != nil {
		members = t.ContainerSet.Containers
	}
	if t.ContainerSet != nil && len(members) == 0 && defaults.ContainerSet != nil {
		members = defaults.ContainerSet.Containers
	}
	for _, member := range members {
		planned := events.Member{Name: render(member.Name)}
		for place, other := range members {
			if slices.Contains(member.Dependencies, other.Name) {
				planned.Needs = append(planned.Needs, place)
			}
		}
		s.plan.Members = append(s.plan.Members, planned)
	}
	for _, each := range slices.Concat(members, defaults.InitContainers, defaults.Sidecars, t.InitContainers, t.Sidecars) {
		s.plan.Images[each.Name] = render(cmp.Or(each.Image, s.plan.Images[each.Name]))
	}
}
