package workflow

import (
	"cmp"
	"fmt"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// A pod is built from its template when it is created, which may be long after it was decided on, and the keys of
// its artifacts are needed again at its end. The variables that could change meanwhile are therefore recorded with
// the decision, and the node sees no others.

// foreseenPod is what a pod's tags come to when it is decided on.
type foreseenPod struct {
	globals events.Globals
	// unresolved says which of Argo's variables stay as text, and where.
	unresolved []string
}

// podTexts spares each item of a loop the search of its template for tags.
type podTexts map[*spec.Routine][]spec.PodText

func (known *podTexts) of(program *spec.Program, routine *spec.Routine) []spec.PodText {
	if *known == nil {
		*known = podTexts{}
	}
	if _, has := (*known)[routine]; !has {
		(*known)[routine] = program.PodTexts(routine)
	}
	return (*known)[routine]
}

// foreseePod gives nothing for a node that runs no pod.
func (d *decision) foreseePod(n *Node) foreseenPod {
	var foreseen foreseenPod
	if n.Pod == nil && n.plannedPod == nil {
		return foreseen
	}
	scope := d.nodeScope(n, n.StartedAt, "pod", func(name string) expression.Variables {
		foreseen.noteGlobals(d.State, name, n.StartedAt)
		return nil
	})
	for _, written := range d.podTexts.of(d.Program, n.routine) {
		// An error comes again when the pod is built, and ends the node then.
		text, _ := scope.Resolve(written.Text, expression.Lenient)
		if written.KeepsTags {
			foreseen.noteTags(written.Field, text.Tags())
		}
	}
	for _, input := range n.InputArtifacts {
		foreseen.noteTags("inputs.artifacts."+input.Name, input.Tags)
	}
	var inherited []spec.PodText
	if n.Boundary != nil {
		inherited = spec.TextsOf(n.Boundary.routine.Scheduling, nil)
	}
	if d.needsRepository(n.routine) {
		inherited = append(inherited, spec.TextsOf(d.Repository.KeyFormat, nil)...)
	}
	for _, written := range inherited {
		_, _ = scope.Resolve(written.Text, expression.Lenient) // Only what it reads matters.
	}
	return foreseen
}

// noteGlobals keeps the changing variables that go by a name. workflow.duration follows from the node's start.
func (f *foreseenPod) noteGlobals(s *State, name string, now time.Time) {
	if name == "workflow.duration" || (name != "workflow" && !isChanging(name)) {
		return
	}
	if f.globals == nil {
		f.globals = events.Globals{}
	}
	for variable, value := range s.changingGlobals(now) {
		if variable != "workflow.duration" && (expression.Covers(name, variable) || expression.Covers(variable, name)) {
			f.globals[variable] = fmt.Sprint(value())
		}
	}
}

func (f *foreseenPod) noteTags(field string, tags []string) {
	for _, tag := range tags {
		f.unresolved = append(f.unresolved, field+": "+expression.Abbreviate(tag))
	}
}

func (d *decision) warnOfTags(n *Node, foreseen foreseenPod) {
	for _, tag := range foreseen.unresolved {
		template := cmp.Or(n.Template, "inline")
		d.warn(n, fmt.Sprintf("template %q: %s cannot be resolved, and reaches the pod as text", template, tag))
	}
}

func (s *State) fixGlobals(n *Node, globals events.Globals) {
	n.globals = globals
	for _, value := range globals {
		s.valueBytes += len(value)
	}
}

// assumeGlobals is for a history that has no record of them. Its pod was built as it was created, so the keys that
// it writes to hold the global outputs of that time.
func (s *State) assumeGlobals(n *Node, createdAt time.Time) {
	if n.globals != nil || len(s.Outputs) == 0 || !s.needsRepository(n.routine) {
		return
	}
	var then foreseenPod
	then.noteGlobals(s, "workflow.outputs", createdAt)
	then.noteGlobals(s, "workflow.status", createdAt)
	n.globals = then.globals
}
