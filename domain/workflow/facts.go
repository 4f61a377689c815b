package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/trace"
	"github.com/wakeline/wakeline/events"
)

// facts are what every concern reads: the history, its nodes with their part of the index, and its manifest, decoded.
type facts struct {
	*history.Workflow
	// Nodes are the history's, each with its part of the index. made has those of every run, by their Serial.
	Nodes, made []*Node
	// Halted is the history's reason, or else why today's rules cannot go on from it.
	Halted string
	// Writable is the format level that the next decision may write. The caller sets it; it is not from the history.
	Writable events.Level
	// unusable says why the fold stopped early. It is found anew by each fold.
	unusable string
	// problem says why today's rules cannot use the manifest. A finished workflow does without it.
	problem string

	// Manifest is the history's, decoded. It is nil if that cannot be done, or would leave out what Wakeline refuses.
	Manifest *spec.Workflow
	Program  *spec.Program
	// Literal names the parameters that are data, and not read for tags.
	Literal []string

	// These are the operator's settings, as of the submission.
	queues        []string
	logBytes      int
	askRepository bool

	seed  string
	trace events.Trace
	// predatesGlobals is set on a history whose pods have no record of the variables that they read.
	predatesGlobals bool
}

func (f *facts) foldHistory(record events.Record) {
	f.Apply(record)
	f.Halted = cmp.Or(f.Workflow.Halted, f.unusable)
	if f.Fault != "" {
		f.markUnusable(f.Fault)
	}
}

func (f *facts) applyDefinition(event events.Event) {
	if f.Definition.Version == f.Version && f.Imported == nil {
		f.Manifest = decode[spec.Workflow](f.noteProblem, "the manifest", f.Definition.Manifest)
	}
	switch e := event.(type) {
	case events.WorkflowSubmitted:
		f.submit(e)
	case events.WorkflowImported:
		f.applyImported(e)
	case events.TemplateRead:
		f.Program.Library[e.Origin] = nil
		if e.Pinned != nil {
			pin(f.Program, *e.Pinned, f.noteProblem)
		}
	case events.WorkflowRetried:
		if e.Redefinition != nil {
			f.Program = programOf(f.Manifest, f.Definition.MergedSpec, e.Redefinition.Templates, f.noteProblem)
		} else if len(e.Parameters) > 0 {
			f.Program.Spec.Arguments = programOf(f.Manifest, f.Definition.MergedSpec, nil, f.noteProblem).Spec.Arguments
		}
		f.forgetMissingTemplates()
	case events.NodesRetried:
		f.forgetMissingTemplates()
	}
}

// forgetMissingTemplates has them looked for again.
func (f *facts) forgetMissingTemplates() {
	maps.DeleteFunc(f.Program.Library, func(_ events.Origin, stored *spec.WorkflowSpec) bool { return stored == nil })
}

func (f *facts) submit(e events.WorkflowSubmitted) {
	f.seed, f.Literal, f.queues, f.askRepository, f.logBytes = e.Seed, e.Literal, e.Queues, e.AskRepository, e.LogBytes
	f.predatesGlobals, f.trace = e.Outline == nil, e.Trace
	f.Program = programOf(f.Manifest, f.Definition.MergedSpec, e.Templates, f.noteProblem)
}

func (f *facts) hasWorkLeft() bool { return len(f.Nodes) == 0 || !f.Nodes[0].isOver() }

func (f *facts) markUnusable(reason string) {
	if f.unusable == "" {
		f.unusable, f.Halted = reason, reason
	}
}

// applyImported gives the index no node, pod, object or collectable artifact, so it never owes an effect.
func (f *facts) applyImported(e events.WorkflowImported) {
	manifest, merged, _ := readImported(e)
	f.Program = spec.NewProgram(cmp.Or(merged, &manifest.Spec), spec.Library{})
	if e.Unsupported == "" {
		f.Manifest = manifest // Half of one must not be resubmitted.
	}
}

func (f *facts) refOf(p *Pod) pod.Ref { return pod.Ref{Owner: f.Owner(), Name: p.Name, UID: p.UID} }

func (f *facts) noteProblem(problem string) { f.problem = cmp.Or(f.problem, problem) }

// routineOf gives the template that a node runs, before its names are substituted.
func routineOf(program *spec.Program, n *Node) (*spec.Routine, error) {
	if n.call != nil && n.call.Inline != nil {
		return program.Callee(n.call.owner.routine, n.call.Call, spec.Target{})
	}
	return program.Routine(n.Origin, n.Template)
}

func (f *facts) archivesLogs(routine *spec.Routine) bool {
	asked := cmp.Or(cmp.Or(routine.ArchiveLocation, &spec.Location{}).ArchiveLogs, f.Program.Spec.ArchiveLogs, new(false))
	return routine.RunsPod() && !routine.SendsRequest() && (*asked || f.Repository.ArchiveLogs)
}

// needsRepository reports whether a routine may borrow a location at a time when it can no longer wait for one.
func (f *facts) needsRepository(routine *spec.Routine) bool {
	return routine.Data != nil || f.archivesLogs(routine) ||
		slices.ContainsFunc(routine.Outputs.Artifacts, func(output spec.Artifact) bool {
			return routine.RunsPod() || output.Declared().InBucket()
		})
}

// History is what has happened, without the index.
func (f *facts) History() *history.Workflow { return f.Workflow }

// Owner is what the workflow's objects are labelled with.
func (f *facts) Owner() pod.Owner {
	return pod.Owner{Namespace: f.Stream.Namespace, Name: f.Stream.Name, UID: f.Stream.UID}
}

// traceVariables are for a node's pod, which is always of the latest run.
func (f *facts) traceVariables(n *Node) map[string]string {
	return trace.Run{Trace: f.trace, UID: f.Stream.UID, Retries: f.Retries()}.Variables(n.Name)
}

// Node finds a node by name, or gives nil.
func (f *facts) Node(name string) *Node { return f.indexed(f.Workflow.Node(name)) }

// indexed gives nil for nil, and for a node that no rule can move, as an imported one.
func (f *facts) indexed(n *history.Node) *Node {
	if n == nil || n.Serial >= len(f.made) {
		return nil
	}
	return f.made[n.Serial]
}

func (f *facts) allIndexed(nodes []*history.Node) []*Node {
	indexed := make([]*Node, 0, len(nodes))
	for _, n := range nodes {
		if found := f.indexed(n); found != nil {
			indexed = append(indexed, found)
		}
	}
	return indexed
}

// allNodes has those of earlier runs too.
func (f *facts) allNodes() []*Node { return slices.Concat(f.Nodes, f.allIndexed(f.EarlierNodes())) }

// dropNodes follows the history in what it has taken out of the tree.
func (f *facts) dropNodes() { f.Nodes = f.allIndexed(f.Workflow.Nodes) }

func (f *facts) keepNode(n *Node) { f.made, f.Nodes = append(f.made, n), append(f.Nodes, n) }

// decode gives nil for what today's types cannot hold, and notes that.
func decode[T any](noteProblem func(string), what string, encoded json.RawMessage) *T {
	decoded := new(T)
	if err := json.Unmarshal(encoded, decoded); err != nil {
		noteProblem(fmt.Sprintf("%s cannot be read: %v", what, err))
		return nil
	}
	return decoded
}
