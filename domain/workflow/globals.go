package workflow

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
)

// strftimeLayouts are the suffixes of workflow.creationTimestamp, as Go layouts.
var strftimeLayouts = map[string]string{
	"B": "January", "b": "Jan", "m": "01", "A": "Monday", "a": "Mon", "d": "02", "H": "15", "I": "03",
	"M": "04", "S": "05", "Y": "2006", "y": "06", "p": "PM", "Z": "MST", "z": "-0700", "L": ".000",
	"RFC3339": time.RFC3339,
}

// globalsAt offers workflow.*. Most of it never changes once the workflow has started, and is built once.
func (sp *scopes) globalsAt(now time.Time) expression.Source {
	return sp.globalsWith(func() expression.Variables { return sp.changingGlobals(now) })
}

// globalsOf offers a pod workflow.* as it was when the pod was decided on.
func (sp *scopes) globalsOf(n *Node, now time.Time) expression.Source {
	recorded := n.globals
	if recorded == nil && n.assumedGlobals != nil && sp.run.needsRepository(n.routine) {
		recorded = n.assumedGlobals
	}
	if recorded == nil {
		return sp.globalsAt(now)
	}
	return sp.globalsWith(func() expression.Variables {
		variables := expression.Variables{"workflow.duration": sp.durationAt(now)}
		for name, value := range recorded {
			if isChanging(name) {
				variables[name] = expression.Constant(value)
			}
		}
		return variables
	})
}

// isChanging reports whether a variable of the workflow's may have another value later in its run.
func isChanging(name string) bool {
	rest, isGlobal := strings.CutPrefix(name, "workflow.")
	member, _, _ := strings.Cut(rest, ".")
	return isGlobal && (member == "duration" || member == "status" || member == "failures" || member == "outputs")
}

func (sp *scopes) globalsWith(changing func() expression.Variables) expression.Source {
	const outputs = "workflow.outputs.parameters."
	return func(name string) expression.Variables {
		switch {
		case !expression.Covers("workflow", name):
			return nil
		case strings.HasPrefix(name, outputs):
			variables := changing()
			variables[outputs] = expression.Constant(nil) // With a sibling, `??` can step in for one that is not set.
			return variables
		case isChanging(name):
			return changing()
		case name == "workflow":
			all := changing()
			maps.Copy(all, sp.fixedGlobals())
			return all
		}
		return sp.fixedGlobals()
	}
}

func (sp *scopes) durationAt(now time.Time) expression.Value {
	elapsed := now.Sub(cmp.Or(sp.run.StartedAt, now))
	return expression.Constant(strconv.FormatFloat(elapsed.Seconds(), 'f', 6, 64))
}

func (sp *scopes) changingGlobals(now time.Time) expression.Variables {
	variables := expression.Variables{
		"workflow.duration": sp.durationAt(now),
		"workflow.status":   expression.Constant(string(sp.run.Phase)),
		"workflow.failures": sp.failuresVariable,
	}
	if len(sp.run.Nodes) > 0 && sp.run.Nodes[0].Finished() {
		phase, _ := sp.control.outcome()
		variables["workflow.status"] = expression.Constant(string(phase))
	}
	for _, output := range sp.run.Outputs {
		variables["workflow.outputs.parameters."+output.Name] = expression.Constant(output.Value)
	}
	addArtifactVariables(variables, "workflow.outputs.artifacts.", sp.run.OutputArtifacts)
	return variables
}

func (sp *scopes) fixedGlobals() expression.Variables {
	if sp.globals != nil {
		return sp.globals
	}
	variables := expression.Variables{}
	set := func(name, value string) { variables["workflow."+name] = expression.Constant(value) }
	meta := &cmp.Or(sp.run.Manifest, &spec.Workflow{}).Metadata
	merged, created := sp.run.Program.Spec, sp.run.CreatedAt.UTC()
	set("name", sp.run.Stream.Name)
	set("namespace", sp.run.Stream.Namespace)
	set("uid", sp.run.Stream.UID)
	setWritten := func(name, text string) { variables["workflow."+name] = expression.Constant(expression.Written(text)) }
	setWritten("serviceAccountName", merged.ServiceAccountName)
	setWritten("mainEntrypoint", merged.Entrypoint)
	if merged.Priority != nil {
		set("priority", strconv.Itoa(int(*merged.Priority)))
	}
	if scheduled, has := meta.Annotations[spec.AnnotationScheduledTime]; has {
		set("scheduledTime", scheduled)
	}
	set("creationTimestamp", created.Format(time.RFC3339))
	set("creationTimestamp.s", strconv.FormatInt(created.Unix(), 10))
	for suffix, layout := range strftimeLayouts {
		set("creationTimestamp."+suffix, created.Format(layout))
	}
	set("labels.json", string(must(json.Marshal(spec.Union(meta.Labels)))))
	variables["workflow.labels"] = variables["workflow.labels.json"]
	for group, values := range map[string]map[string]string{"labels": meta.Labels, "annotations": meta.Annotations} {
		for key, value := range values {
			set(group+"."+key, value)
		}
	}
	// The spec's annotations are an author's. Any other may have been made from an event.
	authored := cmp.Or(merged.WorkflowMetadata, &spec.WorkflowMetadata{}).Annotations
	for key, text := range authored {
		if expression.HasTags(text) {
			setWritten("annotations."+key, text)
		}
	}
	variables["workflow.annotations"] = func() any { return annotationsJSON(meta.Annotations, authored) }
	variables["workflow.annotations.json"] = variables["workflow.annotations"]
	variables["workflow.parameters"] = func() any { return parametersJSON(sp.run.Parameters, merged.Arguments.Parameters) }
	variables["workflow.parameters.json"] = variables["workflow.parameters"]
	for _, parameter := range sp.run.Parameters {
		variables["workflow.parameters."+parameter.Name] = expression.Constant(textOf(parameter))
	}
	if !sp.run.StartedAt.IsZero() {
		sp.globals = variables
	}
	return variables
}

func annotationsJSON(all, authored map[string]string) expression.Text {
	var texts []expression.Text
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if _, isAuthored := authored[key]; isAuthored {
			texts = append(texts, expression.Written(all[key]))
		} else {
			texts = append(texts, expression.Data(all[key]))
		}
	}
	return expression.Marked(string(must(json.Marshal(spec.Union(all)))), expression.DistinctTags(texts...))
}
