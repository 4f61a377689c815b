package spec

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// nameTag matches the tags that a name may hold: plain variables that are known when its template starts, so that
// reading a history gives the same names again.
var nameTag = regexp.MustCompile(`\{\{\s*((?:inputs|workflow)\.parameters\.[-\w]+|workflow\.(?:name|namespace|uid))\s*\}\}`)

func hasTaggedName(artifact Artifact) bool { return expression.HasTags(artifact.Name) }

// Named is the routine as one node runs it: with the tags in the names of its calls and output artifacts substituted.
func (r *Routine) Named(scope func() *expression.Scope) (*Routine, error) {
	if !r.taggedNames {
		return r, nil
	}
	var faults Faults
	variables := scope()
	named := r.renamed(func(tag string) string {
		value, err := variables.Render(tag, expression.Strict)
		faults.addError(nil, err)
		return value
	})
	calls, artifacts := nameSet{pattern: templateName}, nameSet{pattern: parameterName}
	for _, call := range named.Calls {
		calls.add(&faults, named.Path(nil, call).Child("name"), call.Name)
	}
	for i, artifact := range named.Outputs.Artifacts {
		artifacts.add(&faults, field.NewPath("outputs", "artifacts").Index(i).Child("name"), artifact.Name)
	}
	if len(faults) == 0 && named.DAG != nil {
		v := validator{}
		v.checkDAG(named, nil)
		faults = v.faults
	}
	return named, faults.Err()
}

// withStandInNames is the routine as validation sees it: each tag in a name is a word made of its variable.
func (r *Routine) withStandInNames() *Routine {
	if !r.taggedNames {
		return r
	}
	toWord := strings.NewReplacer(".", "-", "_", "-")
	return r.renamed(func(tag string) string { return toWord.Replace(nameTag.FindStringSubmatch(tag)[1]) })
}

func (r *Routine) renamed(valueOf func(tag string) string) *Routine {
	rename := func(name *string) { *name = nameTag.ReplaceAllStringFunc(*name, valueOf) }
	t := *r.Template
	t.Outputs.Artifacts, t.Steps = slices.Clone(t.Outputs.Artifacts), slices.Clone(t.Steps)
	for i := range t.Outputs.Artifacts {
		rename(&t.Outputs.Artifacts[i].Name)
	}
	for group := range t.Steps {
		t.Steps[group] = slices.Clone(t.Steps[group])
		for i := range t.Steps[group] {
			rename(&t.Steps[group][i].Name)
		}
	}
	if t.DAG == nil {
		return newRoutine(&t, r.Origin)
	}
	t.DAG = &DAG{Target: t.DAG.Target, FailFast: t.DAG.FailFast, Tasks: slices.Clone(t.DAG.Tasks)}
	for i := range t.DAG.Tasks {
		task := &t.DAG.Tasks[i]
		rename(&task.Name)
		rename(&task.Depends)
		task.Dependencies = slices.Clone(task.Dependencies)
		for j := range task.Dependencies {
			rename(&task.Dependencies[j])
		}
	}
	return newRoutine(&t, r.Origin)
}

// checkNameTags checks the variables that withStandInNames takes out of sight.
func (v *validator) checkNameTags(r *Routine, path *field.Path, caller *visibility) {
	check := func(path *field.Path, tag expression.Tag) {
		v.checkTag(path, tag, &visibility{routine: r, outer: caller})
	}
	for _, call := range r.Calls {
		expression.EachTag(call.Name, r.Path(path, call).Child("name"), check)
	}
	for i, artifact := range r.Outputs.Artifacts {
		expression.EachTag(artifact.Name, path.Child("outputs", "artifacts").Index(i).Child("name"), check)
	}
}
