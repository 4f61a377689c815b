package fromargo

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Inventory is what a migration has found, but for the runs.
type Inventory struct {
	Unreadable []UnreadableFile `json:"unreadable"`
	// PassedOver counts what is not Argo's, by its kind.
	PassedOver map[string]int `json:"passedOver"`
	Warnings   []string       `json:"warnings,omitempty"`

	// Objects are in the order that they were found.
	Objects []*Object `json:"-"`

	configs   []manifestfile.Manifest
	templates map[events.Origin][]*Object
	// defaults are the workflowDefaults among the configs, or nil.
	defaults *spec.Workflow
}

// UnreadableFile is a source that a migration had to leave out.
type UnreadableFile struct {
	Source string `json:"source"`
	Cause  string `json:"cause"`
}

// Object is a manifest of one of Argo's kinds. file is empty for a server's.
type Object struct {
	manifestfile.Manifest
	file, namespace string
	differences     []Finding
	faults          spec.Faults
	isChecked       bool
	// faultsAsRead are those of what could be read, once they have been needed.
	faultsAsRead *spec.Faults
}

// ObjectName says which object a line of a report is about.
type ObjectName struct {
	Kind      events.Kind `json:"kind"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name"`
	UID       string      `json:"uid,omitempty"`
	Source    string      `json:"source,omitempty"`
}

func (n ObjectName) String() string {
	text := fmt.Sprintf("%s %s", n.Kind, filepath.Join(n.Namespace, n.Name))
	if n.Source != "" {
		text += " (" + n.Source + ")"
	}
	return text
}

// NewInventory is empty.
func NewInventory() *Inventory {
	return &Inventory{
		Unreadable: []UnreadableFile{}, PassedOver: map[string]int{}, templates: map[events.Origin][]*Object{},
	}
}

func (v *Inventory) unreadable(source string, cause error) {
	v.Unreadable = append(v.Unreadable, UnreadableFile{source, cause.Error()})
}

// NewObject finds how a manifest differs in a namespace.
func NewObject(m manifestfile.Manifest, file, namespace string) *Object {
	if m.Kind == events.KindClusterTemplate {
		namespace = ""
	}
	return &Object{Manifest: m, file: file, namespace: namespace, differences: Differences(m.Value, namespace)}
}

func (o *Object) name() ObjectName {
	meta := o.Header.Metadata
	name := cmp.Or(meta.Name, meta.GenerateName)
	return ObjectName{Kind: o.Kind, Namespace: o.namespace, Name: name, UID: string(meta.UID), Source: o.Place}
}

// Add lets others find the object, if it is a template.
func (v *Inventory) Add(o *Object) {
	v.Objects = append(v.Objects, o)
	if o.Kind == events.KindTemplate || o.Kind == events.KindClusterTemplate {
		origin := events.Origin{Kind: o.Kind, Name: o.Header.Metadata.Name}
		v.templates[origin] = append(v.templates[origin], o)
	}
}

// resolve gives the template that an object means. Of several, it is the one that is saved nearest.
func (v *Inventory) resolve(origin events.Origin, from *Object) (best *Object) {
	bestScore := -1
	for _, candidate := range v.templates[origin] {
		score := 0
		sameFolder := filepath.Dir(candidate.file) == filepath.Dir(from.file)
		for _, near := range []bool{candidate.file == from.file, sameFolder, candidate.namespace == from.namespace} {
			score *= 2
			if near {
				score++
			}
		}
		// A manifest without a namespace goes wherever it is applied.
		apart := candidate.Header.Metadata.Namespace != "" && from.Header.Metadata.Namespace != "" &&
			candidate.namespace != from.namespace
		if score > bestScore && (!apart || origin.Kind == events.KindClusterTemplate) {
			best, bestScore = candidate, score
		}
	}
	return best
}

// Needs gives the templates that an object refers to, directly or not, and those that are not among the inputs.
func (v *Inventory) Needs(o *Object) (found []*Object, missing []events.Origin) {
	seen := map[events.Origin]bool{{Kind: o.Kind, Name: o.Header.Metadata.Name}: true}
	for wanted := o.References(); len(wanted) > 0; wanted = wanted[1:] {
		if seen[wanted[0]] {
			continue
		}
		seen[wanted[0]] = true
		if template := v.resolve(wanted[0], o); template == nil {
			missing = append(missing, wanted[0])
		} else {
			found, wanted = append(found, template), append(wanted, template.References()...)
		}
	}
	return found, missing
}

// OwnFaults are worked out once for a template, however many refer to it.
func (v *Inventory) OwnFaults(o *Object) spec.Faults {
	if !o.isChecked {
		o.faults, o.isChecked = o.Lint(v.LibraryOf(o)), true
	}
	return o.faults
}

// RefusalsOf gives an object those of the templates that it needs, too, since they would not be stored.
func (v *Inventory) RefusalsOf(o *Object) []Finding {
	refusals := findingsOf(v.notInherited(o, spec.Faults.Refusals), "")
	needs, _ := v.Needs(o)
	for _, template := range needs {
		refusals = append(refusals, findingsOf(v.OwnFaults(template).Refusals(), template.title())...)
	}
	return refusals
}

// notInherited gives some of an object's faults, without those that its check has found again in the templates that it calls.
func (v *Inventory) notInherited(o *Object, choose func(spec.Faults) spec.Faults) spec.Faults {
	own := choose(v.OwnFaults(o))
	needs, _ := v.Needs(o)
	for _, template := range needs {
		inherited := choose(v.OwnFaults(template))
		within := fmt.Sprintf("%s[%s].", template.Kind, template.Header.Metadata.Name)
		own = slices.DeleteFunc(own, func(fault spec.Fault) bool {
			isSame := func(other spec.Fault) bool { return other.Message == fault.Message }
			return strings.HasPrefix(fault.Path, within) && slices.ContainsFunc(inherited, isSame) ||
				o.takesSpecOf(template) && v.isFaultOfSpec(fault, template)
		})
	}
	return own
}

func (o *Object) takesSpecOf(template *Object) bool {
	origin := events.Origin{Kind: template.Kind, Name: template.Header.Metadata.Name}
	return o.Runs != nil && o.Runs.WorkflowTemplateRef != nil && o.Runs.WorkflowTemplateRef.Origin() == origin
}

// isFaultOfSpec is for a fault of an object that takes a template's spec for its own. It may be told more mildly there,
// or follow from a field of the template that could not be read.
func (v *Inventory) isFaultOfSpec(fault spec.Fault, template *Object) bool {
	if template.faultsAsRead == nil {
		asRead := spec.ManifestOf(template.Kind, template.Value).Validate(v.LibraryOf(template))
		template.faultsAsRead = &asRead
	}
	path := strings.Replace(fault.Path, "spec.workflowSpec.", "spec.", 1)
	return slices.ContainsFunc(*template.faultsAsRead, func(other spec.Fault) bool {
		return other.Path == path && strings.HasPrefix(fault.Message, other.Message) && (fault.Warning || !other.Warning)
	})
}

func findingsOf(faults spec.Faults, in string) (findings []Finding) {
	for _, fault := range faults {
		findings = append(findings, Finding{Path: fault.Path, Message: fault.Message, In: in})
	}
	return findings
}

func (o *Object) title() string { return fmt.Sprintf("%s %s", o.Kind, o.Header.Metadata.Name) }

// LibraryOf has the stored templates that an object needs, of those that have been found, and the defaults.
func (v *Inventory) LibraryOf(o *Object) spec.Library {
	library := spec.Library{}
	if v.defaults != nil {
		library[spec.Defaults] = &v.defaults.Spec
	}
	needs, _ := v.Needs(o)
	for _, template := range needs {
		library[events.Origin{Kind: template.Kind, Name: template.Header.Metadata.Name}] = template.Runs
	}
	return library
}
