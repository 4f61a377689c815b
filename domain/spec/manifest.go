package spec

import (
	"maps"

	"github.com/wakeline/wakeline/events"
)

// Manifest is an object of one of Argo's kinds, or a Notifier. The service and the CLI check all of them through it, and so agree.
type Manifest struct {
	Kind events.Kind
	// Value is a *Workflow, a *CronWorkflow, a *WorkflowTemplate, a *WorkflowEventBinding or a *Notifier. Header and
	// Runs point into it, and Runs is nil for the last two.
	Value  any
	Header *Header
	Runs   *WorkflowSpec
	// DecodeFaults are what reading it found.
	DecodeFaults Faults
}

// ManifestOf takes a value of one of the types of Manifest.Value.
func ManifestOf(kind events.Kind, value any) Manifest {
	m := Manifest{Kind: kind, Value: value}
	switch value := value.(type) {
	case *Workflow:
		m.Header, m.Runs = &value.Header, &value.Spec
	case *CronWorkflow:
		m.Header, m.Runs = &value.Header, &value.Spec.WorkflowSpec
	case *WorkflowTemplate:
		m.Header, m.Runs = &value.Header, &value.Spec
	case *WorkflowEventBinding:
		m.Header = &value.Header
	case *Notifier:
		m.Header = &value.Header
	}
	return m
}

// ReadManifest gives a document the type of its kind, and reports whether Wakeline has that kind.
func ReadManifest(kind events.Kind, document Document) (Manifest, bool) {
	value := valueOfKind(kind)
	if value == nil {
		return Manifest{Kind: kind}, false
	}
	m := ManifestOf(kind, value)
	m.DecodeFaults = document.DecodeManifest(value)
	return m, true
}

// valueOfKind gives an empty manifest, or nil for another kind.
func valueOfKind(kind events.Kind) any {
	switch kind {
	case events.KindWorkflow:
		return &Workflow{}
	case events.KindCron:
		return &CronWorkflow{}
	case events.KindTemplate, events.KindClusterTemplate:
		return &WorkflowTemplate{}
	case events.KindBinding:
		return &WorkflowEventBinding{}
	case events.KindNotifier:
		return &Notifier{}
	}
	return nil
}

// Validate gives every refusal and warning. References that the library has not looked up are taken on trust.
func (m Manifest) Validate(library Library) Faults {
	var faults Faults
	switch value := m.Value.(type) {
	case *Workflow:
		faults = ValidateWorkflow(value, library)
	case *CronWorkflow:
		faults = ValidateCron(value, library)
	case *WorkflowTemplate:
		faults = ValidateTemplate(value, m.Kind, m.libraryOfTemplate(library))
	case *WorkflowEventBinding:
		faults = ValidateBinding(value)
	case *Notifier:
		faults = ValidateNotifier(value)
	}
	return m.DecodeFaults.With(faults)
}

// Lint is Validate, but only warns of the arguments that a workflow's submitter can yet give.
func (m Manifest) Lint(library Library) Faults {
	if workflow, isWorkflow := m.Value.(*Workflow); isWorkflow {
		return m.DecodeFaults.With(LintWorkflow(workflow, library))
	}
	return m.Validate(library)
}

// libraryOfTemplate has this version of the template itself, and nothing that is known only when a workflow runs: the
// defaults, and for a cluster's template what a namespace holds.
func (m Manifest) libraryOfTemplate(library Library) Library {
	own := Library{}
	maps.Copy(own, library)
	maps.DeleteFunc(own, func(origin events.Origin, _ *WorkflowSpec) bool {
		return origin == Defaults || m.Kind == events.KindClusterTemplate && origin.Kind == events.KindTemplate
	})
	own[events.Origin{Kind: m.Kind, Name: m.Header.Metadata.Name}] = m.Runs
	return own
}
