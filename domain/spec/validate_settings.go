package spec

import (
	"maps"
	"math"
	"regexp"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

func (v *validator) checkSettings(s *WorkflowSpec, path *field.Path) {
	atLeast(&v.faults, path.Child("parallelism"), s.Parallelism, 1)
	atLeast(&v.faults, path.Child("activeDeadlineSeconds"), s.ActiveDeadlineSeconds, 0)
	if seconds := s.ActiveDeadlineSeconds; seconds != nil && *seconds > math.MaxInt32 {
		v.faults.add(path.Child("activeDeadlineSeconds"), "must be at most %d", math.MaxInt32)
	}
	v.faults.addChoice(path.Child("shutdown"), s.Shutdown, ShutdownStop, ShutdownTerminate)
	v.checkRetryStrategy(s.RetryStrategy, path)
	if ttl, path := s.TTLStrategy, path.Child("ttlStrategy"); ttl != nil {
		var faults Faults
		atLeast(&faults, path.Child("secondsAfterCompletion"), ttl.SecondsAfterCompletion, 0)
		atLeast(&faults, path.Child("secondsAfterSuccess"), ttl.SecondsAfterSuccess, 0)
		atLeast(&faults, path.Child("secondsAfterFailure"), ttl.SecondsAfterFailure, 0)
		v.warnings.addAll(faults, "the workflow is removed as soon as it ends")
	}
	if gc, path := s.PodGC, path.Child("podGC"); gc != nil {
		v.faults.addChoice(path.Child("strategy"), gc.Strategy, OnPodCompletion, OnPodSuccess, OnWorkflowCompletion,
			OnWorkflowSuccess)
		var faults Faults
		faults.addDuration(path.Child("deleteDelayDuration"), gc.DeleteDelayDuration)
		v.warnings.addAll(faults, "the default delay applies")
		checkSelector(&v.faults, gc.LabelSelector, path.Child("labelSelector"))
	}
	if budget, path := s.PodDisruptionBudget, path.Child("podDisruptionBudget"); budget != nil {
		if (budget.MinAvailable == nil) == (budget.MaxUnavailable == nil) {
			v.faults.add(path, "needs either minAvailable or maxUnavailable")
		}
		checkAmount(&v.faults, budget.MinAvailable, path.Child("minAvailable"))
		checkAmount(&v.faults, budget.MaxUnavailable, path.Child("maxUnavailable"))
		checkSelector(&v.faults, budget.Selector, path.Child("selector"))
	}
	v.checkPatchTags(s.PodSpecPatch, path)
}

// checkSharedSettings checks what the workflow has in common with others, or leaves behind for them.
func (v *validator) checkSharedSettings(s *WorkflowSpec, path *field.Path) {
	checkSynchronization(v.failures(), s.Synchronization, path.Child("synchronization"))
	v.checkMetrics(s.Metrics, path.Child("metrics"), true)
	checkWorkflowMetadata(&v.faults, s.WorkflowMetadata, path.Child("workflowMetadata"))
	checkDeadlines(&v.faults, s.PodMetadata, path.Child("podMetadata"))
	checkReuse(&v.faults, s.PodMetadata, path.Child("podMetadata"))
	refuseApproval(&v.faults, s.PodMetadata, path.Child("podMetadata"))
	checkClaims(&v.faults, s, path)
	checkExecutorPlugins(&v.faults, s.ExecutorPlugins, path.Child("executorPlugins"))
	if gc, path := s.ArtifactGC, path.Child("artifactGC"); gc != nil {
		checkArtifactGC(&v.faults, &gc.ArtifactGC, path)
		checkDeadlines(&v.faults, gc.PodMetadata, path.Child("podMetadata"))
		refuseReuse(&v.faults, gc.PodMetadata, path.Child("podMetadata"))
		v.checkPatchTags(gc.PodSpecPatch, path)
	}
	tagged := WorkflowSpec{
		WorkflowPodOptions:   s.WorkflowPodOptions,
		Synchronization:      s.Synchronization,
		Metrics:              s.Metrics,
		ArtifactGC:           s.ArtifactGC,
		WorkflowMetadata:     s.WorkflowMetadata,
		VolumeClaimTemplates: s.VolumeClaimTemplates,
		ExecutorPlugins:      s.ExecutorPlugins,
		Arguments:            Parameters{Artifacts: s.Arguments.Artifacts},
	}
	// A pod's options may also read the variables of whichever pod they end up in.
	var faults Faults
	expression.EachTag(tagged, path, func(path *field.Path, tag expression.Tag) {
		if expression.Covers("workflow", tag.Text) {
			faults.addError(path, v.resolveTag(tag, &visibility{}))
		}
	})
	v.warnings.addAll(faults, unresolvedLater)
}

// checkRetryStrategy refuses only a policy, since the rest is first read when an attempt has failed.
func (v *validator) checkRetryStrategy(strategy *RetryStrategy, owner *field.Path) {
	if strategy == nil {
		return
	}
	path, rest := owner.Child("retryStrategy"), *strategy
	_, faults := (&RetryStrategy{RetryPolicy: strategy.RetryPolicy}).Rules(path, true)
	v.faults.addFaults(faults)
	rest.RetryPolicy = ""
	_, faults = rest.Rules(path, true)
	v.warnings.addAll(faults, "a failure ends in Error, and is not retried")
}

func checkSelector(faults *Faults, selector *metav1.LabelSelector, path *field.Path) {
	var options metavalidation.LabelSelectorValidationOptions
	faults.addAll(metavalidation.ValidateLabelSelector(untagged(selector), options, path))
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

func checkAmount(faults *Faults, amount *intstr.IntOrString, path *field.Path) {
	if amount != nil && !expression.HasTags(amount.StrVal) {
		_, err := ScaleAmount(amount, 100)
		faults.addError(path, err)
	}
}

func checkSynchronization(failures *Faults, locks *Synchronization, path *field.Path) {
	if locks == nil {
		return
	}
	if count := len(locks.Mutexes) + len(locks.Semaphores); count > MaxLocks {
		failures.add(path, "names %d locks, and the limit is %d", count, MaxLocks)
		return
	}
	for i, mutex := range locks.Mutexes {
		path := path.Child("mutexes").Index(i)
		failures.addRequired(path.Child("name"), mutex.Name)
		failures.addDNSLabel(path.Child("namespace"), mutex.Namespace)
	}
	for i, semaphore := range locks.Semaphores {
		path := path.Child("semaphores").Index(i)
		failures.addDNSLabel(path.Child("namespace"), semaphore.Namespace)
		switch ref := semaphore.ConfigMapKeyRef; {
		case (ref == nil) == (semaphore.Database == nil):
			failures.add(path, "needs either configMapKeyRef or database")
		case ref == nil:
			failures.addRequired(path.Child("database", "key"), semaphore.Database.Key)
		default:
			failures.addRequired(path.Child("configMapKeyRef", "name"), ref.Name)
			failures.addRequired(path.Child("configMapKeyRef", "key"), ref.Key)
		}
	}
}

func (f *Faults) addDNSLabel(path *field.Path, name string) {
	if name != "" && !expression.HasTags(name) && len(validation.IsDNS1123Label(name)) > 0 {
		f.add(path, "%q must be at most 63 lower-case letters, digits and '-'", expression.Abbreviate(name))
	}
}

func checkMemoize(failures *Faults, memoize *Memoize, path *field.Path) {
	if memoize != nil {
		failures.addRequired(path.Child("key"), memoize.Key)
		failures.addRequired(path.Child("cache", "configMap", "name"), memoize.Cache.ConfigMap.Name)
		failures.addDuration(path.Child("maxAge"), memoize.MaxAge)
	}
}

func checkClaims(faults *Faults, s *WorkflowSpec, path *field.Path) {
	names := nameSet{pattern: anyName}
	for i, claim := range s.VolumeClaimTemplates {
		path := path.Child("volumeClaimTemplates").Index(i)
		names.add(faults, path.Child("metadata", "name"), claim.Name)
		faults.addDNSLabel(path.Child("metadata", "name"), claim.Name)
		if len(claim.Finalizers)+len(claim.OwnerReferences) > 0 {
			faults.add(path.Child("metadata"), "finalizers and ownerReferences are not supported by Wakeline")
		}
	}
	if gc := s.VolumeClaimGC; gc != nil {
		faults.addChoice(path.Child("volumeClaimGC", "strategy"), gc.Strategy, OnWorkflowCompletion, OnWorkflowSuccess)
	}
}

func checkWorkflowMetadata(faults *Faults, meta *WorkflowMetadata, path *field.Path) {
	if meta == nil {
		return
	}
	checkDeadlines(faults, meta.Metadata, path, AnnotationFinishWithin)
	refuseReuse(faults, meta.Metadata, path)
	refuseApproval(faults, meta.Metadata, path)
	plain := untagged(meta.Metadata)
	faults.addAll(metavalidation.ValidateLabels(plain.Labels, path.Child("labels")))
	faults.addAll(apivalidation.ValidateAnnotations(plain.Annotations, path.Child("annotations")))
	for _, name := range slices.Sorted(maps.Keys(meta.LabelsFrom)) {
		path := path.Child("labelsFrom").Key(name)
		faults.addAll(metavalidation.ValidateLabelName(untagged(name), path))
		faults.addRequired(path.Child("expression"), meta.LabelsFrom[name].Expression)
		faults.addExpression(path.Child("expression"), meta.LabelsFrom[name].Expression)
	}
}

var anyName = regexp.MustCompile(`.`)
