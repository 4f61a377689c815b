package spec

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// MaxName is the longest name of a workflow or a stored template: it must fit in a label.
const MaxName = 63

const maxDefaultedBytes = 32 << 20

// LongestName is MaxName, or for a cron what leaves room for the time in its runs' names.
func LongestName(kind events.Kind) int {
	if kind == events.KindCron {
		return MaxName - len("-1700000000")
	}
	return MaxName
}

// purpose says how complete a spec must be.
type purpose int

const (
	toRun purpose = iota
	// toLint only warns of arguments that a submitter is still to give.
	toLint
	// toStore also excuses the entrypoint, and whatever the workflow that uses the spec may bring.
	toStore
)

// ValidateWorkflow gives every fault that can be known before the workflow runs. References that the
// library has not looked up are taken on trust.
func ValidateWorkflow(manifest *Workflow, library Library) Faults {
	return validateManifest(manifest.Header, events.KindWorkflow, &manifest.Spec, library, toRun)
}

// LintWorkflow is ValidateWorkflow for a workflow whose arguments may yet be given.
func LintWorkflow(manifest *Workflow, library Library) Faults {
	return validateManifest(manifest.Header, events.KindWorkflow, &manifest.Spec, library, toLint)
}

// ValidateTemplate gives every fault of a WorkflowTemplate or a ClusterWorkflowTemplate.
func ValidateTemplate(manifest *WorkflowTemplate, kind events.Kind, library Library) Faults {
	return validateManifest(manifest.Header, kind, &manifest.Spec, library, toStore)
}

func validateManifest(header Header, kind events.Kind, s *WorkflowSpec, library Library, purpose purpose) Faults {
	return append(validateHeader(header, kind), validateSpec(s, field.NewPath("spec"), library, purpose)...).capped()
}

func (f *Faults) addAll(list field.ErrorList) {
	for _, err := range list {
		*f = append(*f, Fault{Path: err.Field, Message: expression.Abbreviate(err.ErrorBody())})
	}
}

// validator checks a spec, and the stored templates that it reaches.
type validator struct {
	// faults are refused. So are failures(), where a run surely gets to them.
	faults   Faults
	warnings warnings
	// conditional are the failures that a run may not get to, and unreached all that is wrong where none does.
	conditional, unreached Faults
	// reach is that of the place that is being checked.
	reach reach
	calls *callGraph

	program *Program
	purpose purpose
	path    *field.Path
	checked map[*Routine]bool
	// pending are the routines of stored specs that calls have reached.
	pending []*Routine

	parameters indexes[Parameter]
	artifacts  indexes[Artifact]
	required   map[*Routine]Parameters
}

func validateSpec(s *WorkflowSpec, path *field.Path, library Library, purpose purpose) Faults {
	v := &validator{
		purpose: purpose, path: path, reach: surelyReached,
		checked: map[*Routine]bool{}, required: map[*Routine]Parameters{},
	}
	if ref := s.WorkflowTemplateRef; ref != nil {
		if len(s.Templates) > 0 || purpose == toStore {
			v.faults.add(path.Child("workflowTemplateRef"), "cannot be used beside templates, or in a stored template")
		}
		if _, lookedUp := library[ref.Origin()]; !lookedUp || len(v.faults) > 0 {
			return v.faults
		}
	}
	merged, err := s.Merged(library)
	if err != nil {
		if s.WorkflowTemplateRef != nil {
			path = path.Child("workflowTemplateRef")
		}
		v.faults.addError(path, err)
		return v.faults
	}
	checkDefaultsSize(&v.faults, merged, path.Child("templateDefaults"))
	if len(v.faults) > 0 {
		return v.faults
	}
	v.program = NewProgram(merged, library)
	v.calls = newCallGraph(v.program, purpose)
	v.checkSettings(merged, path)
	v.checkSharedSettings(merged, path)
	v.checkArguments(merged.Arguments, path.Child("arguments"), nil)
	v.checkParameterCycles(merged.Arguments, path.Child("arguments"))
	v.checkEntrypoint()
	v.checkWorkflowHooks()

	names := nameSet{pattern: templateName}
	for i := range merged.Templates {
		path := path.Child("templates").Index(i)
		names.add(&v.faults, path.Child("name"), merged.Templates[i].Name)
		routine, err := v.program.routineOf(&merged.Templates[i], events.Origin{})
		v.faults.addError(path, err)
		if err == nil {
			v.checkRoutine(routine, path, nil)
		}
	}
	for i := 0; i < len(v.pending); i++ {
		routine := v.pending[i]
		origin := field.NewPath(string(routine.Origin.Kind)).Key(routine.Origin.Name)
		v.checkRoutine(routine, origin.Child("templates").Key(routine.Name), nil)
	}
	// These come first, since the bound on warnings may cut the others off.
	var all warnings
	all.addAll(v.conditional, "a run that gets here fails")
	all.addAll(v.unreached, "the entrypoint does not lead here")
	return slices.Concat(v.faults, Faults(all), Faults(v.warnings))
}

// failures is the list for what Argo takes, and then fails on when a run gets there.
func (v *validator) failures() *Faults {
	if v.reach == maybeReached {
		return &v.conditional
	}
	return &v.faults
}

// within runs the checks of a place. Nothing is refused where no run gets to.
func (v *validator) within(place reach, check func()) {
	outer := v.reach
	leavesTheRun := place == neverReached && outer != neverReached
	if leavesTheRun {
		v.faults, v.unreached = v.unreached, v.faults
	}
	v.reach = place
	check()
	v.reach = outer
	if leavesTheRun {
		v.faults, v.unreached = v.unreached, v.faults
	}
}

// awaitSubmitter takes faults that a submitter's arguments can mend.
func (v *validator) awaitSubmitter(faults Faults) {
	switch v.purpose {
	case toRun:
		v.faults = append(v.faults, faults...)
	case toLint:
		v.warnings.addAll(faults, "it must be given when the workflow is submitted")
	case toStore:
	}
}

// checkDefaultsSize bounds what templateDefaults come to, since each template gets a copy.
func checkDefaultsSize(faults *Faults, s *WorkflowSpec, path *field.Path) {
	if s.TemplateDefaults == nil {
		return
	}
	templates := 0
	s.eachTemplate(func([]*Call) { templates++ })
	if templates*len(compactJSON(s.TemplateDefaults)) > maxDefaultedBytes {
		faults.add(path, "comes to over %d MiB once copied into %d templates", maxDefaultedBytes>>20, templates)
	}
}

func (v *validator) checkEntrypoint() {
	s, path := v.program.Spec, v.path.Child("entrypoint")
	if s.Entrypoint == "" {
		if v.purpose != toStore {
			v.faults.add(path, "is required")
		}
		return
	}
	if expression.HasTags(s.Entrypoint) {
		return
	}
	routine, err := v.program.Routine(events.Origin{}, s.Entrypoint)
	if err != nil {
		v.faults.addError(path, err)
		return
	}
	v.awaitSubmitter(v.unsupplied(routine, s.Arguments, v.path.Child("arguments")))
	v.checkPatches(routine, s.Arguments, path)
	v.checkWindows(routine, Scheduling{}, path)
}

var (
	templateName  = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$`)
	parameterName = regexp.MustCompile(`^[-a-zA-Z0-9_]+$`)
)

// nameSet checks the names of one list.
type nameSet struct {
	pattern *regexp.Regexp
	seen    map[string]bool
}

func (n *nameSet) add(faults *Faults, path *field.Path, name string) {
	switch {
	case name == "":
		faults.add(path, "is required")
	case !n.pattern.MatchString(name):
		faults.add(path, "%q must match %s", expression.Abbreviate(name), strings.Trim(n.pattern.String(), "^$"))
	case n.seen[name]:
		faults.add(path, "%q is not unique", name)
	}
	if n.seen == nil {
		n.seen = map[string]bool{}
	}
	n.seen[name] = true
}
