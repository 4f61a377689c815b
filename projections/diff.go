package projections

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// Run is a workflow's history, as one side of a comparison.
type Run struct{ *history.Workflow }

// NewRun is a run before its first event.
func NewRun(stream events.Stream) *Run { return &Run{history.New(stream)} }

func (r *Run) seconds(from, to time.Time) float64 {
	if from.IsZero() {
		return 0
	}
	return cmp.Or(to, r.UpdatedAt).Sub(from).Round(time.Millisecond).Seconds()
}

// Diff is what differed between two runs.
type Diff struct {
	A RunSummary `json:"a"`
	B RunSummary `json:"b"`
	// Arguments are the workflows' parameters as they were resolved. Spec leaves their values out.
	Arguments []Change `json:"arguments,omitempty"`
	Spec      []Change `json:"spec,omitempty"`
	// Templates has the versions of the stored templates that were pinned, and what differs in them.
	Templates []Change `json:"templates,omitempty"`
	// Images are by template and container, for those that ran in both.
	Images  []Change `json:"images,omitempty"`
	Outputs []Change `json:"outputs,omitempty"`

	Nodes []NodeDiff `json:"nodes,omitempty"`
	Loops []LoopDiff `json:"loops,omitempty"`
	// Same counts the nodes that do not differ, and Omitted the differences that are not listed.
	Same    int `json:"same"`
	Omitted int `json:"omitted,omitempty"`
}

// RunSummary says which run a side of a Diff is, and how it went.
type RunSummary struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	UID       string       `json:"uid"`
	Version   int          `json:"version"`
	CreatedAt time.Time    `json:"createdAt"`
	Phase     events.Phase `json:"phase"`
	Message   string       `json:"message,omitempty"`
	Seconds   float64      `json:"seconds"`
	Retries   int          `json:"retries,omitempty"`
}

// mostListed bounds each list of a Diff.
const mostListed = 500

// DiffRuns compares two runs, in time that is proportional to their nodes.
func DiffRuns(a, b *Run) Diff {
	nodes := nodeComparison{a: a, b: b}
	nodes.compare(".", a.Root(), b.Root())
	diff := Diff{
		A: a.summary(), B: b.summary(), Same: nodes.same, Omitted: nodes.omitted,
		Arguments: changesOf(a.arguments(), b.arguments()),
		Spec:      DiffJSON(a.Definition.SpecLessValues(), b.Definition.SpecLessValues()),
		Templates: DiffJSON(a.templates(), b.templates()),
		Images: slices.DeleteFunc(
			changesOf(a.images(), b.images()), func(c Change) bool { return c.A == nil || c.B == nil },
		),
		Outputs: changesOf(a.outputValues(), b.outputValues()),
	}
	diff.Nodes, diff.Loops = bounded(nodes.differing, &diff.Omitted), bounded(nodes.loops, &diff.Omitted)
	for _, list := range []*[]Change{&diff.Arguments, &diff.Spec, &diff.Templates, &diff.Images, &diff.Outputs} {
		*list = bounded(*list, &diff.Omitted)
	}
	return diff
}

func bounded[T any](list []T, omitted *int) []T {
	*omitted += max(0, len(list)-mostListed)
	return list[:min(len(list), mostListed)]
}

func (r *Run) summary() RunSummary {
	return RunSummary{
		Namespace: r.Stream.Namespace, Name: r.Stream.Name, UID: r.Stream.UID, Version: r.Version, CreatedAt: r.CreatedAt,
		Phase: r.Phase, Message: cmp.Or(r.Halted, r.Message), Seconds: r.seconds(r.StartedAt, r.FinishedAt),
		Retries: r.Retries(),
	}
}

// arguments are as they were written until the workflow has started.
func (r *Run) arguments() values {
	arguments := values{}
	for _, argument := range slices.Concat(r.Definition.Arguments(), r.Parameters) {
		arguments[argument.Name] = argument.Value
	}
	return arguments
}

type pinSummary struct {
	UID     string          `json:"uid,omitempty"`
	Version int             `json:"version,omitempty"`
	Spec    json.RawMessage `json:"spec,omitempty"`
}

// templates leaves out the spec that workflowTemplateRef has merged into the workflow's own.
func (r *Run) templates() map[string]pinSummary {
	pins, merged := map[string]pinSummary{}, r.Definition.MergedFrom()
	for origin, pin := range r.Definition.Templates {
		summary := pinSummary{UID: pin.UID, Version: pin.Version, Spec: pin.Spec}
		if origin == merged {
			summary.Spec = nil
		}
		pins[strings.TrimSuffix(fmt.Sprintf("%s/%s", origin.Kind, origin.Name), "/")] = summary
	}
	return pins
}

func (r *Run) images() values {
	used := map[string]map[string]bool{}
	for _, n := range r.Nodes {
		for container, image := range n.Images() {
			path := strings.TrimPrefix(n.Origin.Name+"/"+cmp.Or(n.Template, n.StepName())+"."+container, "/")
			if used[path] == nil {
				used[path] = map[string]bool{}
			}
			used[path][image] = true
		}
	}
	images := values{}
	for path, set := range used {
		images[path] = strings.Join(slices.Sorted(maps.Keys(set)), ", ")
	}
	return images
}

func (r *Run) outputValues() values {
	outputs := values{}
	r.addValues(outputs, "", events.Outputs{Parameters: r.Outputs, Artifacts: r.OutputArtifacts})
	return outputs
}

// addValues shows an artifact by its location, unless that differs in every run because it has the run's name.
func (r *Run) addValues(to values, prefix string, from events.Outputs) {
	for _, parameter := range from.Parameters {
		to[prefix+"parameters."+parameter.Name] = parameter.Value
	}
	for _, artifact := range from.Artifacts {
		location := string(encode(artifact.Location))
		key := "/" + artifact.Key()
		if strings.Contains(key, "/"+r.Stream.Name+"/") || strings.Contains(key, r.Stream.UID) {
			location = "(in the run's own folder)"
		}
		to[prefix+"artifacts."+artifact.Name] = location
	}
	if from.Result != nil {
		to[prefix+"result"] = *from.Result
	}
}
