package spec

import (
	"cmp"
	"math"
	"regexp"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// MaxName is the longest name of a workflow or a stored template: it must fit in a label.
const MaxName = 63

const maxDefaultedBytes = 32 << 20

// LongestName is MaxName, or for a cron what leaves room for the time in its runs' names.
func LongestName(kind events.Kind) int {
	if kind == events.KindCron {
		return MaxName - len("-1700000000")
	}
	return MaxName
}

// purpose says how complete a spec must be.
type purpose int

const (
	toRun purpose = iota
	// toLint excuses arguments that a submitter is still to give.
	toLint
	// toStore also excuses the entrypoint, and whatever the workflow that uses the spec may bring.
	toStore
)

// ValidateWorkflow gives every fault that can be known before the workflow runs. References that the
// library has not looked up are taken on trust.
func ValidateWorkflow(manifest *Workflow, library Library) Faults {
	return validateManifest(manifest.Header, events.KindWorkflow, &manifest.Spec, library, toRun)
}

// LintWorkflow is ValidateWorkflow for a workflow whose arguments may yet be given.
func LintWorkflow(manifest *Workflow, library Library) Faults {
	return validateManifest(manifest.Header, events.KindWorkflow, &manifest.Spec, library, toLint)
}

// ValidateTemplate gives every fault of a WorkflowTemplate or a ClusterWorkflowTemplate.
func ValidateTemplate(manifest *WorkflowTemplate, kind events.Kind, library Library) Faults {
	return validateManifest(manifest.Header, kind, &manifest.Spec, library, toStore)
}

func validateManifest(header Header, kind events.Kind, s *WorkflowSpec, library Library, purpose purpose) Faults {
	return append(validateHeader(header, kind), validateSpec(s, field.NewPath("spec"), library, purpose)...).capped()
}

func validateHeader(header Header, kind events.Kind) (faults Faults) {
	longestName := LongestName(kind)
	faults.addChoice(field.NewPath("apiVersion"), header.APIVersion, APIVersion)
	faults.addChoice(field.NewPath("kind"), header.Kind, string(kind))
	meta, path := &header.Metadata, field.NewPath("metadata")
	name, namePath := meta.Name, path.Child("name")
	if name == "" && meta.GenerateName != "" {
		name, namePath = GeneratedName(meta.GenerateName, "xxxxx", longestName), path.Child("generateName")
	}
	switch {
	case name == "":
		faults.add(namePath, "name or generateName is required")
	case len(name) > longestName:
		faults.add(namePath, "must be at most %d characters", longestName)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		faults.add(namePath, "%q must be lower-case letters, digits, '-' and '.', and start and end with a letter or a digit",
			cmp.Or(meta.Name, meta.GenerateName))
	}
	if meta.Namespace != "" && len(validation.IsDNS1123Label(meta.Namespace)) > 0 {
		faults.add(path.Child("namespace"), "%q is not the name of a namespace", expression.Abbreviate(meta.Namespace))
	}
	return append(faults, validateMetadata(meta, path)...)
}

// GeneratedName joins generateName to its random suffix, cutting it as Kubernetes does.
func GeneratedName(prefix, suffix string, longest int) string {
	return prefix[:min(len(prefix), longest-len(suffix))] + suffix
}

func validateMetadata(meta *metav1.ObjectMeta, path *field.Path) (faults Faults) {
	faults.addAll(metavalidation.ValidateLabels(meta.Labels, path.Child("labels")))
	faults.addAll(apivalidation.ValidateAnnotations(meta.Annotations, path.Child("annotations")))
	if len(meta.Finalizers) > 0 {
		faults.add(path.Child("finalizers"), "not supported by Wakeline")
	}
	if len(meta.OwnerReferences) > 0 {
		faults.add(path.Child("ownerReferences"), "not supported by Wakeline")
	}
	return faults
}

func (f *Faults) addAll(list field.ErrorList) {
	for _, err := range list {
		*f = append(*f, Fault{Path: err.Field, Message: expression.Abbreviate(err.ErrorBody())})
	}
}

// validator checks a spec, and the stored templates that it reaches.
type validator struct {
	faults  Faults
	program *Program
	purpose purpose
	path    *field.Path
	checked map[*Routine]bool
	// pending are the routines of stored specs that calls have reached.
	pending []*Routine

	parameters indexes[Parameter]
	artifacts  indexes[Artifact]
	required   map[*Routine]Parameters
}

func validateSpec(s *WorkflowSpec, path *field.Path, library Library, purpose purpose) Faults {
	v := &validator{purpose: purpose, path: path, checked: map[*Routine]bool{}, required: map[*Routine]Parameters{}}
	if ref := s.WorkflowTemplateRef; ref != nil {
		if len(s.Templates) > 0 || purpose == toStore {
			v.faults.add(path.Child("workflowTemplateRef"), "cannot be used beside templates, or in a stored template")
		}
		if _, lookedUp := library[ref.Origin()]; !lookedUp || len(v.faults) > 0 {
			return v.faults
		}
	}
	merged, err := s.Merged(library)
	if err != nil {
		if s.WorkflowTemplateRef != nil {
			path = path.Child("workflowTemplateRef")
		}
		v.faults.addError(path, err)
		return v.faults
	}
	if v.checkDefaultsSize(merged, path.Child("templateDefaults")); len(v.faults) > 0 {
		return v.faults
	}
	v.program = NewProgram(merged, library)
	v.checkSettings(merged, path)
	v.checkSharedSettings(merged, path)
	v.checkArguments(merged.Arguments, path.Child("arguments"), nil)
	v.checkEntrypoint()
	v.checkWorkflowHooks()

	names := nameSet{pattern: templateName}
	for i := range merged.Templates {
		path := path.Child("templates").Index(i)
		names.add(&v.faults, path.Child("name"), merged.Templates[i].Name)
		routine, err := v.program.routineOf(&merged.Templates[i], events.Origin{})
		if v.faults.addError(path, err); err == nil {
			v.checkRoutine(routine, path, nil)
		}
	}
	for i := 0; i < len(v.pending); i++ {
		routine := v.pending[i]
		v.checkRoutine(routine, field.NewPath(string(routine.Origin.Kind)).Key(routine.Origin.Name).Child("templates").Key(routine.Name), nil)
	}
	return v.faults
}

// checkDefaultsSize bounds what templateDefaults come to, since each template gets a copy.
func (v *validator) checkDefaultsSize(s *WorkflowSpec, path *field.Path) {
	if s.TemplateDefaults == nil {
		return
	}
	templates := 0
	s.eachTemplate(func([]*Call) { templates++ })
	if templates*len(compactJSON(s.TemplateDefaults)) > maxDefaultedBytes {
		v.faults.add(path, "comes to over %d MiB once copied into %d templates", maxDefaultedBytes>>20, templates)
	}
}

func (v *validator) checkEntrypoint() {
	s, path := v.program.Spec, v.path.Child("entrypoint")
	if s.Entrypoint == "" {
		if v.purpose != toStore {
			v.faults.add(path, "is required")
		}
		return
	}
	if expression.HasTags(s.Entrypoint) {
		return
	}
	routine, err := v.program.Routine(events.Origin{}, s.Entrypoint)
	if v.faults.addError(path, err); err == nil && v.purpose == toRun {
		v.checkSupplied(routine, s.Arguments, v.path.Child("arguments"))
		v.checkPatches(routine, s.Arguments, path)
	}
}

func (v *validator) checkSettings(s *WorkflowSpec, path *field.Path) {
	atLeast(&v.faults, path.Child("parallelism"), s.Parallelism, 1)
	atLeast(&v.faults, path.Child("activeDeadlineSeconds"), s.ActiveDeadlineSeconds, 0)
	if seconds := s.ActiveDeadlineSeconds; seconds != nil && *seconds > math.MaxInt32 {
		v.faults.add(path.Child("activeDeadlineSeconds"), "must be at most %d", math.MaxInt32)
	}
	v.faults.addChoice(path.Child("shutdown"), s.Shutdown, ShutdownStop, ShutdownTerminate)
	v.checkRetryStrategy(s.RetryStrategy, path)
	if ttl, path := s.TTLStrategy, path.Child("ttlStrategy"); ttl != nil {
		atLeast(&v.faults, path.Child("secondsAfterCompletion"), ttl.SecondsAfterCompletion, 0)
		atLeast(&v.faults, path.Child("secondsAfterSuccess"), ttl.SecondsAfterSuccess, 0)
		atLeast(&v.faults, path.Child("secondsAfterFailure"), ttl.SecondsAfterFailure, 0)
	}
	if gc, path := s.PodGC, path.Child("podGC"); gc != nil {
		v.faults.addChoice(path.Child("strategy"), gc.Strategy, OnPodCompletion, OnPodSuccess, OnWorkflowCompletion, OnWorkflowSuccess)
		reader := textReader{}
		reader.duration(gc.DeleteDelayDuration, path.Child("deleteDelayDuration"))
		v.faults = append(v.faults, reader.faults...)
		v.checkSelector(gc.LabelSelector, path.Child("labelSelector"))
	}
	if budget, path := s.PodDisruptionBudget, path.Child("podDisruptionBudget"); budget != nil {
		if (budget.MinAvailable == nil) == (budget.MaxUnavailable == nil) {
			v.faults.add(path, "needs either minAvailable or maxUnavailable")
		}
		v.checkAmount(budget.MinAvailable, path.Child("minAvailable"))
		v.checkAmount(budget.MaxUnavailable, path.Child("maxUnavailable"))
		v.checkSelector(budget.Selector, path.Child("selector"))
	}
	v.checkPatchTags(s.PodSpecPatch, path)
}

// checkSharedSettings checks what the workflow has in common with others, or leaves behind for them.
func (v *validator) checkSharedSettings(s *WorkflowSpec, path *field.Path) {
	v.checkSynchronization(s.Synchronization, path.Child("synchronization"))
	v.checkMetrics(s.Metrics, path.Child("metrics"), "workflow.duration")
	v.checkWorkflowMetadata(s.WorkflowMetadata, path.Child("workflowMetadata"))
	v.checkClaims(s, path)
	if gc, path := s.ArtifactGC, path.Child("artifactGC"); gc != nil {
		v.checkArtifactGC(&gc.ArtifactGC, path)
		v.checkPatchTags(gc.PodSpecPatch, path)
	}
	tagged := WorkflowSpec{
		WorkflowPodOptions: s.WorkflowPodOptions, Synchronization: s.Synchronization, Metrics: s.Metrics, ArtifactGC: s.ArtifactGC,
		WorkflowMetadata: s.WorkflowMetadata, VolumeClaimTemplates: s.VolumeClaimTemplates, Arguments: Parameters{Artifacts: s.Arguments.Artifacts},
	}
	// A pod's options may also read the variables of whichever pod they end up in.
	expression.EachTag(tagged, path, func(path *field.Path, tag expression.Tag) {
		if expression.Covers("workflow", tag.Text) {
			v.checkTag(path, tag, &visibility{})
		}
	})
}

func (v *validator) checkRetryStrategy(strategy *RetryStrategy, owner *field.Path) {
	if strategy != nil {
		_, faults := strategy.Rules(owner.Child("retryStrategy"), true)
		v.faults = append(v.faults, faults...)
	}
}

func (v *validator) checkSelector(selector *metav1.LabelSelector, path *field.Path) {
	v.faults.addAll(metavalidation.ValidateLabelSelector(untagged(selector), metavalidation.LabelSelectorValidationOptions{}, path))
}

// untagged puts a word that is valid anywhere in the place of each string that has tags.
func untagged[T any](value T) T {
	return expression.MapStrings(value, nil, func(_ *field.Path, text string) string {
		if expression.HasTags(text) {
			return "tag"
		}
		return text
	})
}

func (v *validator) checkAmount(amount *intstr.IntOrString, path *field.Path) {
	if amount != nil && !expression.HasTags(amount.StrVal) {
		_, err := ScaleAmount(amount, 100)
		v.faults.addError(path, err)
	}
}

var (
	templateName  = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$`)
	parameterName = regexp.MustCompile(`^[-a-zA-Z0-9_]+$`)
)

// nameSet checks the names of one list.
type nameSet struct {
	pattern *regexp.Regexp
	seen    map[string]bool
}

func (n *nameSet) add(faults *Faults, path *field.Path, name string) {
	switch {
	case name == "":
		faults.add(path, "is required")
	case !n.pattern.MatchString(name):
		faults.add(path, "%q must match %s", expression.Abbreviate(name), strings.Trim(n.pattern.String(), "^$"))
	case n.seen[name]:
		faults.add(path, "%q is not unique", name)
	}
	if n.seen == nil {
		n.seen = map[string]bool{}
	}
	n.seen[name] = true
}
