package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

// inventory is what a migration has found, but for the runs.
type inventory struct {
	Unreadable []unreadableFile `json:"unreadable"`
	// PassedOver counts what is not Argo's, by its kind.
	PassedOver map[string]int `json:"passedOver"`
	Warnings   []string       `json:"warnings,omitempty"`

	objects   []*foundObject
	configs   []manifest
	templates map[events.Origin][]*foundObject
	// defaults are the workflowDefaults among the configs, or nil.
	defaults *spec.Workflow
}

type unreadableFile struct {
	Source string `json:"source"`
	Cause  string `json:"cause"`
}

// foundObject is a manifest of one of Argo's kinds. file is empty for a server's.
type foundObject struct {
	manifest
	file, namespace string
	differences     []fromargo.Finding
	faults          spec.Faults
	isChecked       bool
}

// objectName says which object a line of a report is about.
type objectName struct {
	Kind      events.Kind `json:"kind"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name"`
	UID       string      `json:"uid,omitempty"`
	Source    string      `json:"source,omitempty"`
}

func (n objectName) String() string {
	text := fmt.Sprintf("%s %s", n.Kind, filepath.Join(n.Namespace, n.Name))
	if n.Source != "" {
		text += " (" + n.Source + ")"
	}
	return printable(text)
}

func newInventory() *inventory {
	return &inventory{Unreadable: []unreadableFile{}, PassedOver: map[string]int{}, templates: map[events.Origin][]*foundObject{}}
}

func (v *inventory) unreadable(source string, cause error) {
	v.Unreadable = append(v.Unreadable, unreadableFile{source, cause.Error()})
}

func newObject(m manifest, file, namespace string) *foundObject {
	if m.Kind == events.KindClusterTemplate {
		namespace = ""
	}
	return &foundObject{manifest: m, file: file, namespace: namespace, differences: fromargo.Differences(m.Value, namespace)}
}

func (o *foundObject) name() objectName {
	meta := o.Header.Metadata
	return objectName{Kind: o.Kind, Namespace: o.namespace, Name: cmp.Or(meta.Name, meta.GenerateName), UID: string(meta.UID), Source: o.place}
}

func (v *inventory) add(o *foundObject) {
	if v.objects = append(v.objects, o); o.Kind == events.KindTemplate || o.Kind == events.KindClusterTemplate {
		origin := events.Origin{Kind: o.Kind, Name: o.Header.Metadata.Name}
		v.templates[origin] = append(v.templates[origin], o)
	}
}

// resolve gives the template that an object means. Of several, it is the one that is saved nearest.
func (v *inventory) resolve(origin events.Origin, from *foundObject) (best *foundObject) {
	bestScore := -1
	for _, candidate := range v.templates[origin] {
		score := 0
		for _, near := range []bool{candidate.file == from.file, filepath.Dir(candidate.file) == filepath.Dir(from.file), candidate.namespace == from.namespace} {
			if score *= 2; near {
				score++
			}
		}
		// A manifest without a namespace goes wherever it is applied.
		apart := candidate.Header.Metadata.Namespace != "" && from.Header.Metadata.Namespace != "" && candidate.namespace != from.namespace
		if score > bestScore && (!apart || origin.Kind == events.KindClusterTemplate) {
			best, bestScore = candidate, score
		}
	}
	return best
}

// needs gives the templates that an object refers to, directly or not, and those that are not among the inputs.
func (v *inventory) needs(o *foundObject) (found []*foundObject, missing []events.Origin) {
	seen := map[events.Origin]bool{{Kind: o.Kind, Name: o.Header.Metadata.Name}: true}
	for wanted := o.references(); len(wanted) > 0; wanted = wanted[1:] {
		if seen[wanted[0]] {
			continue
		}
		seen[wanted[0]] = true
		if template := v.resolve(wanted[0], o); template == nil {
			missing = append(missing, wanted[0])
		} else {
			found, wanted = append(found, template), append(wanted, template.references()...)
		}
	}
	return found, missing
}

// ownFaults are worked out once for a template, however many refer to it.
func (v *inventory) ownFaults(o *foundObject) spec.Faults {
	if !o.isChecked {
		o.faults, o.isChecked = o.Lint(v.libraryOf(o)), true
	}
	return o.faults
}

// refusalsOf gives an object those of the templates that it needs, too, since they would not be stored.
func (v *inventory) refusalsOf(o *foundObject) []fromargo.Finding {
	own := v.ownFaults(o).Refusals()
	var inherited []fromargo.Finding
	needs, _ := v.needs(o)
	for _, template := range needs {
		refusals := v.ownFaults(template).Refusals()
		inherited = append(inherited, findingsOf(refusals, template.title())...)
		// The object's own check has found some of them again, in the templates that it calls.
		within := fmt.Sprintf("%s[%s].", template.Kind, template.Header.Metadata.Name)
		own = slices.DeleteFunc(own, func(fault spec.Fault) bool {
			isSame := func(refusal spec.Fault) bool { return refusal.Message == fault.Message }
			return strings.HasPrefix(fault.Path, within) && slices.ContainsFunc(refusals, isSame)
		})
	}
	return append(findingsOf(own, ""), inherited...)
}

func findingsOf(faults spec.Faults, in string) (findings []fromargo.Finding) {
	for _, fault := range faults {
		findings = append(findings, fromargo.Finding{Path: fault.Path, Message: fault.Message, In: in})
	}
	return findings
}

func (o *foundObject) title() string { return fmt.Sprintf("%s %s", o.Kind, o.Header.Metadata.Name) }
