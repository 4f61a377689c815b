package cli

import (
	"cmp"
	"fmt"
	"path/filepath"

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
	if meta := &m.header.Metadata; meta.UID != "" {
		meta.Finalizers, meta.OwnerReferences = nil, nil // They tie it to the cluster that it was read from.
	}
	if m.kind == events.KindClusterTemplate {
		namespace = ""
	}
	return &foundObject{manifest: m, file: file, namespace: namespace, differences: fromargo.Differences(m.value, namespace)}
}

func (o *foundObject) name() objectName {
	meta := o.header.Metadata
	return objectName{Kind: o.kind, Namespace: o.namespace, Name: cmp.Or(meta.Name, meta.GenerateName), UID: string(meta.UID), Source: o.place}
}

func (v *inventory) add(o *foundObject) {
	if v.objects = append(v.objects, o); o.kind == events.KindTemplate || o.kind == events.KindClusterTemplate {
		origin := events.Origin{Kind: o.kind, Name: o.header.Metadata.Name}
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
		apart := candidate.header.Metadata.Namespace != "" && from.header.Metadata.Namespace != "" && candidate.namespace != from.namespace
		if score > bestScore && (!apart || origin.Kind == events.KindClusterTemplate) {
			best, bestScore = candidate, score
		}
	}
	return best
}

// needs gives the templates that an object refers to, directly or not, and those that are not among the inputs.
func (v *inventory) needs(o *foundObject) (found []*foundObject, missing []events.Origin) {
	seen := map[events.Origin]bool{{Kind: o.kind, Name: o.header.Metadata.Name}: true}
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
		needs, _ := v.needs(o)
		manifests := []manifest{o.manifest}
		for _, each := range needs {
			manifests = append(manifests, each.manifest)
		}
		o.faults, o.isChecked = o.check(libraryOf(manifests), spec.LintWorkflow).Refusals(), true
	}
	return o.faults
}
