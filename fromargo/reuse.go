package fromargo

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

const (
	// A template is worth a worker from that many steps, if they are so short that a pod's start counts.
	fewestToReuse = 3
	shortStep     = time.Minute
	// mostReuseAdvice is how many templates a report names.
	mostReuseAdvice = 10
)

// ReuseAdvice names a template whose steps would save their pods' starts with the annotation wakeline.io/reuse.
type ReuseAdvice struct {
	// Object has the template. For runs, its name is their generateName.
	Object   ObjectName `json:"object"`
	Template string     `json:"template"`
	// Calls counts the steps that the manifests spell out. Loops counts the loops whose length only a run shows.
	Calls int `json:"calls,omitempty"`
	Loops int `json:"loops,omitempty"`
	// ShortSteps counts its pods in the checked runs that took under a minute, and Seconds is their time in all.
	ShortSteps int   `json:"shortSteps,omitempty"`
	Seconds    int64 `json:"seconds,omitempty"`
}

// reuseTally gathers advice, by its Object and Template.
type reuseTally map[ReuseAdvice]*ReuseAdvice

// of gives nil unless an object's target is among the inputs and could share a pod.
func (t reuseTally) of(v *Inventory, from *Object, target spec.Target) *ReuseAdvice {
	holder, name := from, target.Template
	if ref := target.TemplateRef; ref != nil {
		holder, name = v.resolve(ref.Origin(), from), ref.Template
	} else if ref := from.Runs.WorkflowTemplateRef; ref != nil {
		holder = v.resolve(ref.Origin(), from)
	}
	if holder == nil || holder.Runs == nil {
		return nil
	}
	at := slices.IndexFunc(holder.Runs.Templates, func(template spec.Template) bool { return template.Name == name })
	if at < 0 {
		return nil
	}
	template := &holder.Runs.Templates[at]
	if !template.CouldReuse(from.Runs.PodMetadata) || !template.CouldReuse(holder.Runs.PodMetadata) {
		return nil
	}
	key := ReuseAdvice{Object: holder.name(), Template: name}
	if meta := holder.Header.Metadata; holder.Kind == events.KindWorkflow && meta.UID != "" {
		key.Object = ObjectName{Kind: holder.Kind, Namespace: holder.namespace, Name: cmp.Or(meta.GenerateName, meta.Name)}
	}
	if t[key] == nil {
		t[key] = new(key)
	}
	return t[key]
}

// addManifest counts the calls that a manifest's steps and DAGs make.
func (t reuseTally) addManifest(v *Inventory, o *Object) {
	if o.Runs == nil {
		return
	}
	for _, template := range o.Runs.Templates {
		steps := slices.Concat(template.Steps...)
		for _, task := range cmp.Or(template.DAG, &spec.DAG{}).Tasks {
			steps = append(steps, task.Step)
		}
		for _, step := range steps {
			advice := t.of(v, o, step.Target)
			switch calls, isKnown := callsOf(step); {
			case advice == nil:
			case isKnown:
				advice.Calls += calls
			default:
				advice.Loops++
			}
		}
	}
}

func callsOf(step spec.Step) (calls int, isKnown bool) {
	switch sequence := step.WithSequence; {
	case !step.Loops():
		return 1, true
	case sequence != nil && sequence.Count != nil:
		calls = sequence.Count.IntValue() // A tag gives 0.
	default:
		calls = len(step.WithItems)
	}
	return calls, calls > 0
}

// addRun counts the short pods of a run. One whose nodes cannot be read adds nothing.
func (t reuseTally) addRun(v *Inventory, o *Object, status workflow.ArgoStatus) {
	var nodes map[string]struct {
		Type                  events.NodeType
		TemplateName          string
		TemplateRef           *spec.TemplateRef
		StartedAt, FinishedAt time.Time
	}
	if o.Runs == nil || expandNodes(&status) != nil || json.Unmarshal(status.Nodes, &nodes) != nil {
		return
	}
	for _, node := range nodes {
		took := node.FinishedAt.Sub(node.StartedAt)
		if node.Type != events.NodePod || node.FinishedAt.IsZero() || took < 0 || took >= shortStep {
			continue
		}
		if advice := t.of(v, o, spec.Target{Template: node.TemplateName, TemplateRef: node.TemplateRef}); advice != nil {
			advice.ShortSteps++
			advice.Seconds += int64(took.Seconds())
		}
	}
}

// best puts what runs have shown before what manifests suggest.
func (t reuseTally) best() (best []ReuseAdvice) {
	for advice := range maps.Values(t) {
		if advice.ShortSteps >= fewestToReuse || advice.Calls >= fewestToReuse || advice.Loops > 0 {
			best = append(best, *advice)
		}
	}
	slices.SortFunc(best, func(a, b ReuseAdvice) int {
		return cmp.Or(cmp.Compare(b.ShortSteps, a.ShortSteps), cmp.Compare(b.Calls, a.Calls), cmp.Compare(b.Loops, a.Loops),
			cmp.Compare(a.Object.String(), b.Object.String()), cmp.Compare(a.Template, b.Template))
	})
	return best[:min(len(best), mostReuseAdvice)]
}
