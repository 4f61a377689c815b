package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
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

// foresee gives nothing for a node that runs no pod.
func (pb *podBuilder) foresee(n *Node) foreseenPod {
	var foreseen foreseenPod
	if n.Pod == nil && n.plannedPod == nil {
		return foreseen
	}
	scope := pb.scopes.ofNode(n, n.StartedAt, "pod", func(name string) expression.Variables {
		foreseen.noteGlobals(pb.scopes.changingGlobals, name, n.StartedAt)
		foreseen.noteNames(n, name)
		return nil
	})
	for _, written := range pb.podTexts.of(pb.run.Program, n.routine) {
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
	if pb.run.needsRepository(n.routine) {
		inherited = append(inherited, spec.TextsOf(pb.run.Repository.KeyFormat, nil)...)
	}
	for _, written := range inherited {
		_, _ = scope.Resolve(written.Text, expression.Lenient) // Only what it reads matters.
	}
	return foreseen
}

// noteGlobals keeps the changing variables that go by a name. workflow.duration follows from the node's start.
func (f *foreseenPod) noteGlobals(changing func(time.Time) expression.Variables, name string, now time.Time) {
	if name == "workflow.duration" || (name != "workflow" && !isChanging(name)) {
		return
	}
	f.keep(nil)
	for variable, value := range changing(now) {
		if variable != "workflow.duration" && (expression.Covers(name, variable) || expression.Covers(variable, name)) {
			f.globals[variable] = fmt.Sprint(value())
		}
	}
}

// noteNames keeps those of the node's names that go by a name, unless they are the plain ones.
func (f *foreseenPod) noteNames(n *Node, name string) {
	if root, _, _ := strings.Cut(name, "."); root != "node" && root != "steps" && root != "tasks" {
		return
	}
	plain := n.plainNames()
	for variable, value := range n.names() {
		if expression.Covers(name, variable) && value != plain[variable] {
			f.keep(events.Globals{variable: value})
		}
	}
}

// keep makes the record, even of nothing.
func (f *foreseenPod) keep(variables events.Globals) {
	if f.globals == nil {
		f.globals = events.Globals{}
	}
	maps.Copy(f.globals, variables)
}

func (f *foreseenPod) noteTags(field string, tags []string) {
	for _, tag := range tags {
		f.unresolved = append(f.unresolved, field+": "+expression.Abbreviate(tag))
	}
}

func (pb *podBuilder) warnOfTags(n *Node, foreseen foreseenPod) {
	for _, tag := range foreseen.unresolved {
		template := cmp.Or(n.Template, "inline")
		pb.warn(n, fmt.Sprintf("template %q: %s cannot be resolved, and reaches the pod as text", template, tag))
	}
}

// names gives node.name, and steps.name or tasks.name. As in Argo, attempts share their Retry node's, and each item
// of a loop has its own.
func (n *Node) names() map[string]string {
	run := n
	if n.IsAttempt() {
		run = n.Parent
	}
	names := map[string]string{"node.name": run.Name}
	if n.call != nil {
		names[n.call.owner.routine.Family()+".name"] = run.NameInBoundary()
	}
	return names
}

// plainNames are the node's own name and its step's.
func (n *Node) plainNames() map[string]string {
	names := map[string]string{"node.name": n.Name}
	if n.call != nil {
		names[n.call.owner.routine.Family()+".name"] = n.call.Name
	}
	return names
}

// namesAsTold goes by the record once the node's pod is decided on. Without one, the pod has the plain names.
func (n *Node) namesAsTold() map[string]string {
	if n.Pod == nil || n.Pod.node == nil {
		return n.names()
	}
	names := n.plainNames()
	for variable, plain := range names {
		names[variable] = cmp.Or(n.globals[variable], plain)
	}
	return names
}

// assumeGlobals is for a history that has no record of them. Its pod was built as it was created, so the keys that
// it writes to hold the global outputs of that time.
func (pb *podBuilder) assumeGlobals(n *Node, createdAt time.Time) {
	if !pb.run.predatesGlobals || n.globals != nil || len(pb.run.Outputs) == 0 {
		return
	}
	var then foreseenPod
	then.noteGlobals(pb.scopes.changingGlobals, "workflow.outputs", createdAt)
	then.noteGlobals(pb.scopes.changingGlobals, "workflow.status", createdAt)
	n.assumedGlobals = then.globals
}

func (pb *podBuilder) apply(event events.Event, at time.Time) {
	if created, is := event.(events.PodCreated); is {
		pb.assumeGlobals(pb.run.Node(created.Node), at)
	}
}
