package spec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// The annotations, in a template's metadata or in podMetadata, by which steps share pods.
const (
	// AnnotationReuse is a ReuseScope.
	AnnotationReuse = "wakeline.io/reuse"
	// AnnotationReuseMax is how many workers a pool may have.
	AnnotationReuseMax = AnnotationReuse + "-max"
	// AnnotationReuseIdle is how long a worker stays without a step.
	AnnotationReuseIdle = AnnotationReuse + "-idle"
)

// ReuseScope says among whose steps a pod is shared.
type ReuseScope string

// The scopes.
const (
	ReuseNever     ReuseScope = "never"
	ReuseWorkflow  ReuseScope = "workflow"
	ReuseNamespace ReuseScope = "namespace"
)

// IsValid reports whether it is one of the three.
func (s ReuseScope) IsValid() bool {
	return s == ReuseNever || s == ReuseWorkflow || s == ReuseNamespace
}

// Shares reports whether it asks for a worker, or holds a tag that may.
func (s ReuseScope) Shares() bool { return s != "" && s != ReuseNever }

const (
	mostWorkers = 1000
	longestIdle = 24 * time.Hour
)

// Reuse is what those annotations say. A field is zero if they leave it open.
type Reuse struct {
	Scope ReuseScope
	Max   int
	Idle  time.Duration
}

// AskedReuse is the scope that a template's manifest names for it, as it is written.
func (t *Template) AskedReuse(podMetadata Metadata) ReuseScope {
	return ReuseScope(cmp.Or(t.Metadata.Annotations[AnnotationReuse], podMetadata.Annotations[AnnotationReuse]))
}

// ReadReuse reads the annotations at a path. It passes over a value that has tags, if those are allowed.
func ReadReuse(annotations map[string]string, path *field.Path, allowTags bool) (reuse Reuse, faults Faults) {
	for _, key := range reuseKeys(annotations) {
		value := annotations[key]
		var isValid bool
		var wanted string
		switch key {
		case AnnotationReuse:
			reuse.Scope = ReuseScope(value)
			isValid, wanted = reuse.Scope.IsValid(), "one of workflow, namespace, never"
		case AnnotationReuseMax:
			reuse.Max, _ = strconv.Atoi(value) // What is no number gives 0.
			isValid, wanted = reuse.Max >= 1 && reuse.Max <= mostWorkers, "a whole number from 1 to "+strconv.Itoa(mostWorkers)
		case AnnotationReuseIdle:
			reuse.Idle, _ = ParseDuration(value) // Likewise.
			isValid, wanted = reuse.Idle >= time.Second && reuse.Idle <= longestIdle, "a duration from 1s to 24h, such as 30s or 5m"
		default:
			faults.add(path.Key(key), "is not one of %s, %s, %s", AnnotationReuse, AnnotationReuseMax, AnnotationReuseIdle)
			continue
		}
		isLeftForLater := allowTags && expression.HasTags(value)
		if !isValid && !isLeftForLater {
			faults.add(path.Key(key), "%q is not %s", expression.Abbreviate(value), wanted)
		}
	}
	return reuse, faults
}

func reuseKeys(values map[string]string) []string {
	isOther := func(key string) bool { return !strings.HasPrefix(key, AnnotationReuse) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(values)), isOther)
}

// NeedsOwnPod says why no worker can run the template, as far as that shows before its pod is built, or gives "".
func (t *Template) NeedsOwnPod() string {
	switch {
	case t.IsDaemon():
		return "it is a daemon, which outlasts its step"
	case t.ContainerSet != nil:
		return "it is a containerSet, and a worker has one container for its steps"
	case len(t.Sidecars) > 0:
		return "it has sidecars, which start and end with their pod"
	case len(t.InitContainers) > 0:
		return "it has initContainers, which run once for each pod"
	case t.Main() != nil && (t.Main().TTY || t.Main().Stdin):
		return "it has tty or stdin, which are a container's and not a process's"
	}
	return ""
}

// CouldReuse reports whether the template has a pod of its own only because its manifest does not ask for a worker.
func (t *Template) CouldReuse(podMetadata Metadata) bool {
	return t.Main() != nil && t.AskedReuse(podMetadata) == "" && t.NeedsOwnPod() == ""
}

// OwnPodWarning is what a step is told that asked for a worker in vain.
func OwnPodWarning(why string) string {
	return AnnotationReuse + ": the step has a pod of its own, since " + why
}

// checkReuse checks metadata that pods get.
func checkReuse(faults *Faults, meta Metadata, path *field.Path) {
	for _, key := range reuseKeys(meta.Labels) {
		faults.add(path.Child("labels").Key(key), "does nothing as a label; make it an annotation")
	}
	_, found := ReadReuse(meta.Annotations, path.Child("annotations"), true)
	for _, fault := range found {
		if len(*faults) <= maxFaults {
			*faults = append(*faults, fault)
		}
	}
}

// refuseReuse checks metadata that no step's pod gets.
func refuseReuse(faults *Faults, meta Metadata, path *field.Path) {
	const belongs = "does nothing here; it belongs in spec.podMetadata.annotations, or in a template's metadata.annotations"
	for _, key := range reuseKeys(meta.Labels) {
		faults.add(path.Child("labels").Key(key), belongs)
	}
	for _, key := range reuseKeys(meta.Annotations) {
		faults.add(path.Child("annotations").Key(key), belongs)
	}
}

func (v *validator) checkTemplateReuse(t *Template, path *field.Path) {
	refuseReuse(&v.faults, Metadata{Annotations: t.Annotations}, path)
	checkReuse(&v.faults, t.Metadata, path.Child("metadata"))
	if why := t.NeedsOwnPod(); why != "" && t.RunsPod() && t.AskedReuse(v.program.Spec.PodMetadata).Shares() {
		v.warnings.add(path, "%s", OwnPodWarning(why))
	}
}
